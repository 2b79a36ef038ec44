//! Permits, and the queue for them.

use airlock_sdk::{Result, Value, json, state, workflow};

use crate::{AGES, MOMENT, Run, describe};

pub fn children_with_one_permit_take_turns(run: &Run) -> Result<Value> {
    if run.is_launched() {
        let _permit = workflow::acquire("turns", 1)?;
        let count: u32 = state::get(run.key())?.unwrap_or(0);
        workflow::sleep(MOMENT)?;
        state::put(run.key(), &(count + 1))?;
        return Ok(Value::Null);
    }
    for child in [run.start_child(), run.start_child(), run.start_child()] {
        child.wait()?;
    }
    Ok(json!(state::get::<u32>(run.key())?))
}

pub fn a_caller_waits_while_all_permits_are_held(_: &Run) -> Result<Value> {
    let _first = workflow::acquire("slots", 2)?;
    let _second = workflow::acquire("slots", 2)?;
    let third = workflow::start_acquire("slots", 2);
    Ok(describe(third.wait_at_most(MOMENT)))
}

pub fn each_name_has_its_own_permits(_: &Run) -> Result<Value> {
    let _one = workflow::acquire("one", 1)?;
    Ok(describe(workflow::acquire("other", 1)))
}

pub fn a_waiter_that_gives_up_leaves_the_queue(_: &Run) -> Result<Value> {
    let holder = workflow::acquire("slots", 1)?;
    let quitter = workflow::start_acquire("slots", 1);
    let last = workflow::start_acquire("slots", 1);
    drop(quitter);
    drop(holder);
    Ok(describe(last.wait()))
}

pub fn the_end_of_a_run_gives_its_permits_back(run: &Run) -> Result<Value> {
    if run.is_launched() {
        std::mem::forget(workflow::acquire("slots", 1)?);
        return Ok(Value::Null);
    }
    run.start_child().wait()?;
    Ok(describe(workflow::acquire("slots", 1)))
}

pub fn a_malformed_request_is_refused(_: &Run) -> Result<Value> {
    let bad_name = workflow::acquire("Slots", 1);
    let no_permits = workflow::acquire("slots", 0);
    Ok(json!([describe(bad_name), describe(no_permits)]))
}

pub fn a_refused_request_takes_no_place_in_the_queue(_: &Run) -> Result<Value> {
    let _refused = workflow::start_acquire("slots", 0);
    let next = workflow::start_acquire("slots", 1);
    Ok(describe(next.wait_at_most(AGES)))
}
