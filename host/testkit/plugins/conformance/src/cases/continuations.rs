//! Continuing as new.

use airlock_sdk::{Result, Value, json, workflow};

use crate::{Run, describe, numbers};

pub fn a_continuation_stays_in_the_phase(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(describe(numbers(1).run()));
    }
    workflow::enter("bare")?;
    run.continue_as_new()
}

pub fn a_continuation_keeps_the_problems_so_far(run: &Run) -> Result<Value> {
    workflow::report_problem(format!("generation {}", run.generation));
    if run.generation < 2 {
        return run.continue_as_new();
    }
    Ok(Value::Null)
}

pub fn a_continuation_keeps_the_account_of_rows_left_out(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(json!(run.input.rows.len()));
    }
    run.continue_as_new()
}

pub fn continuations_do_not_count_as_depth(run: &Run) -> Result<Value> {
    match run.generation {
        0..5 => run.continue_as_new(),
        5 => Ok(run.start_child().wait()?.output),
        generation => Ok(json!(generation)),
    }
}

pub fn a_parent_gets_the_output_of_its_childs_continuation(run: &Run) -> Result<Value> {
    match run.generation {
        0 => Ok(run.start_child().wait()?.output),
        1 => run.continue_as_new(),
        generation => Ok(json!(generation)),
    }
}

pub fn an_outstanding_call_prevents_a_continuation(run: &Run) -> Result<Value> {
    let _query = numbers(1).start();
    Ok(describe(run.continue_as_new()))
}
