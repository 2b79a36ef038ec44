//! What a child inherits, and what its parent learns of it.

use airlock_sdk::github::Repository;
use airlock_sdk::workflow::{self, Level};
use airlock_sdk::{Error, Result, Value, json};

use crate::{AGES, MOMENT, Run, describe, numbers};

pub fn a_child_gets_the_rows_of_its_launch(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(json!(run.input.rows));
    }
    let launch = run.launch().rows([json!({ "repo": "a/b", "score": 1 })])?;
    Ok(launch.start().wait()?.output)
}

pub fn a_child_may_start_in_a_following_phase(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(describe(numbers(1).run()));
    }
    Ok(run.launch().phase("bare").start().wait()?.output)
}

pub fn a_child_cannot_start_in_any_other_phase(run: &Run) -> Result<Value> {
    let child = run.launch().phase("unreachable").start::<Value>();
    Ok(describe(child.wait()))
}

pub fn a_child_loses_the_repositories_that_it_was_not_given(run: &Run) -> Result<Value> {
    if run.is_launched() {
        let opening = Repository("acme/api").open_pull("bot/x", "main", "Title", "Body");
        return Ok(describe(opening.wait()));
    }
    let launch = run.launch().phase("publish").repositories(["Acme/Shop"]);
    Ok(launch.start().wait()?.output)
}

pub fn a_child_cannot_be_given_more_repositories(run: &Run) -> Result<Value> {
    let child = run.launch().repositories(["acme/other"]).start::<Value>();
    Ok(describe(child.wait()))
}

pub fn children_nest_only_so_deep(run: &Run) -> Result<Value> {
    match run.start_child().wait() {
        Ok(child) => Ok(child.output),
        Err(error) => Ok(json!([run.generation, error.to_string()])),
    }
}

pub fn any_error_of_a_child_is_a_failure_for_its_parent(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Err(Error::NotFound("the thing".into()));
    }
    let error = run.start_child().wait().err();
    Ok(json!(format!("{error:?}")))
}

pub fn a_panic_of_a_child_is_a_crash_for_its_parent(run: &Run) -> Result<Value> {
    assert!(!run.is_launched(), "boom");
    // Only the real host adds a backtrace.
    let Err(Error::Failed(reason)) = run.start_child().wait() else {
        return Ok(json!(false));
    };
    Ok(json!(
        reason.starts_with("the plugin crashed") && reason.contains("boom")
    ))
}

pub fn a_dropped_child_cleans_up_before_its_parent_goes_on(run: &Run) -> Result<Value> {
    if run.is_launched() {
        let slept = workflow::sleep(AGES);
        workflow::begin_cleanup();
        workflow::sleep(MOMENT)?;
        workflow::log(Level::Info, format!("child: {slept:?}"));
        return Ok(Value::Null);
    }
    let child = run.start_child();
    workflow::sleep(MOMENT)?;
    drop(child);
    workflow::log(Level::Info, "parent");
    Ok(Value::Null)
}

pub fn a_child_that_is_dropped_at_once_never_runs(run: &Run) -> Result<Value> {
    workflow::log(Level::Info, format!("generation {}", run.generation));
    if !run.is_launched() {
        let child = run.start_child();
        drop(child);
    }
    Ok(Value::Null)
}

pub fn a_cancelled_child_ends_cancelled_even_if_it_crashes(run: &Run) -> Result<Value> {
    if run.is_launched() {
        workflow::sleep(AGES).expect("it is cancelled");
    }
    let child = run.start_child();
    workflow::sleep(MOMENT)?;
    child.cancel();
    Ok(describe(child.wait()))
}

pub fn the_end_of_a_run_cancels_its_children(run: &Run) -> Result<Value> {
    if run.is_launched() {
        let slept = workflow::sleep(AGES);
        workflow::log(Level::Info, format!("child: {slept:?}"));
        return Ok(Value::Null);
    }
    std::mem::forget(run.start_child());
    workflow::sleep(MOMENT)?;
    Ok(Value::Null)
}
