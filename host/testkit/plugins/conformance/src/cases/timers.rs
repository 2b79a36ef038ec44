//! Sleeping, racing, and giving up on a call.

use std::time::Duration;

use airlock_sdk::{Result, Value, json, workflow};

use crate::{AGES, MOMENT, Run, describe, numbers};

pub fn the_clock_stands_still_between_waits(_: &Run) -> Result<Value> {
    let before = workflow::now();
    let _timer = workflow::start_timer(MOMENT);
    Ok(json!(workflow::now() == before))
}

pub fn a_sleep_moves_the_clock(_: &Run) -> Result<Value> {
    let before = workflow::now();
    workflow::sleep(MOMENT)?;
    Ok(json!(workflow::now() > before))
}

pub fn the_shorter_timer_wins(_: &Run) -> Result<Value> {
    let long = workflow::start_timer(AGES);
    let short = workflow::start_timer(MOMENT);
    Ok(json!(workflow::wait_any([long.call(), short.call()])))
}

pub fn of_two_ended_calls_the_earlier_wins(_: &Run) -> Result<Value> {
    let later = workflow::start_timer(Duration::from_secs(2));
    let earlier = workflow::start_timer(MOMENT);
    workflow::wait_any([later.call()]);
    Ok(json!(workflow::wait_any([later.call(), earlier.call()])))
}

pub fn a_call_that_ends_in_time_gives_its_reply(_: &Run) -> Result<Value> {
    let found = numbers(2).start().wait_at_most(AGES)?;
    Ok(json!(found.rows))
}

pub fn a_call_that_is_late_times_out(_: &Run) -> Result<Value> {
    Ok(describe(workflow::start_timer(AGES).wait_at_most(MOMENT)))
}

pub fn a_cancelled_timer_ends_cancelled(_: &Run) -> Result<Value> {
    let timer = workflow::start_timer(AGES);
    workflow::sleep(MOMENT)?;
    timer.cancel();
    Ok(describe(timer.wait()))
}

pub fn a_call_that_is_cancelled_at_once_ends_cancelled(_: &Run) -> Result<Value> {
    let query = numbers(1).start();
    query.cancel();
    Ok(describe(query.wait()))
}

pub fn a_call_that_has_ended_keeps_its_answer_when_cancelled(_: &Run) -> Result<Value> {
    let query = numbers(1).start();
    workflow::wait_any([query.call()]);
    query.cancel();
    Ok(describe(query.wait()))
}
