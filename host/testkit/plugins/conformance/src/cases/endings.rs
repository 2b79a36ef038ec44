//! How a run ends: with problems, with an error, or cancelled.

use airlock_sdk::workflow::{self, Level};
use airlock_sdk::{Error, Result, Value, json};

use crate::{AGES, Run, describe, numbers};

pub fn a_problem_shows_in_the_status(_: &Run) -> Result<Value> {
    workflow::report_problem("one");
    workflow::report_problem("two");
    Ok(json!("done"))
}

pub fn a_childs_problems_reach_its_parent(run: &Run) -> Result<Value> {
    if run.is_launched() {
        workflow::report_problem("of the child");
        return Ok(Value::Null);
    }
    workflow::report_problem("of the parent");
    Ok(json!(run.start_child().wait()?.problems))
}

pub fn an_error_fails_the_run(_: &Run) -> Result<Value> {
    workflow::report_problem("lost with the output");
    Err(Error::Unavailable("the service".into()))
}

pub fn a_run_cannot_cancel_itself(_: &Run) -> Result<Value> {
    Err(Error::Cancelled)
}

pub fn a_cancelled_run_makes_calls_only_to_clean_up(_: &Run) -> Result<Value> {
    // Asking early must not count.
    workflow::begin_cleanup();
    await_cancellation();
    log_answer("before cleanup", numbers(1).run());
    workflow::begin_cleanup();
    log_answer("in cleanup", numbers(1).run());
    Ok(json!("ignored"))
}

pub fn a_cancelled_run_cannot_continue_as_new(run: &Run) -> Result<Value> {
    await_cancellation();
    workflow::begin_cleanup();
    log_answer("continuation", run.continue_as_new());
    Ok(Value::Null)
}

pub fn a_cancellation_reaches_the_children(run: &Run) -> Result<Value> {
    if run.is_launched() {
        await_cancellation();
    } else {
        log_answer("child", run.start_child().wait());
    }
    Ok(Value::Null)
}

/// Sleeps until the test cancels the run, which it does once it has seen the first log line.
fn await_cancellation() {
    workflow::log(Level::Info, "waiting");
    log_answer("sleep", workflow::sleep(AGES));
    assert!(workflow::is_cancelled());
}

fn log_answer<T>(call: &str, answer: Result<T>) {
    workflow::log(Level::Info, format!("{call}: {}", describe(answer)));
}
