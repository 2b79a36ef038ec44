//! Moving from one phase to another.

use airlock_sdk::{Result, Value, json, workflow};

use crate::{AGES, MOMENT, Run, describe, numbers};

pub fn only_a_listed_phase_may_follow(_: &Run) -> Result<Value> {
    let unlisted = workflow::enter("unreachable");
    let listed = workflow::enter("bare");
    let back = workflow::enter("first");
    Ok(json!([
        describe(unlisted),
        describe(listed),
        describe(back)
    ]))
}

pub fn an_outstanding_call_holds_the_phase(_: &Run) -> Result<Value> {
    let query = numbers(1).start();
    let while_outstanding = workflow::enter("bare");
    query.wait()?;
    let once_awaited = workflow::enter("bare");
    Ok(json!([describe(while_outstanding), describe(once_awaited)]))
}

pub fn a_call_that_has_ended_holds_the_phase_until_it_is_dropped(_: &Run) -> Result<Value> {
    let query = numbers(1).start();
    workflow::wait_any([query.call()]);
    let while_uncollected = workflow::enter("bare");
    drop(query);
    let once_dropped = workflow::enter("bare");
    Ok(json!([describe(while_uncollected), describe(once_dropped)]))
}

pub fn an_outstanding_child_holds_the_phase(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(Value::Null);
    }
    let _child = run.start_child();
    Ok(describe(workflow::enter("bare")))
}

pub fn a_timer_does_not_hold_the_phase(_: &Run) -> Result<Value> {
    let _timer = workflow::start_timer(AGES);
    Ok(describe(workflow::enter("bare")))
}

pub fn the_current_phase_may_always_be_entered(_: &Run) -> Result<Value> {
    let _query = numbers(1).start();
    workflow::sleep(MOMENT)?;
    Ok(describe(workflow::enter("first")))
}
