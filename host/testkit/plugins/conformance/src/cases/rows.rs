//! Rows that are cut or malformed, in the input and in a query's result.

use airlock_sdk::{Error, Result, Value, json, workflow};

use crate::{Run, numbers};

/// Gives the rows that reached the plugin. Several entries of `cases.yaml` run this.
pub fn echo(run: &Run) -> Result<Value> {
    Ok(json!(run.input.rows))
}

pub fn only_the_sdk_checks_the_rows_of_a_launch(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return echo(run);
    }
    let rows = [json!({ "repo": "off the schema" }), json!({ "score": 1 })];
    Ok(run.launch().rows(rows)?.start().wait()?.output)
}

pub fn a_query_is_cut_at_its_own_cap(_: &Run) -> Result<Value> {
    let found = numbers(3).max_rows(2).run()?;
    Ok(json!([found.rows.len(), found.truncated]))
}

pub fn a_query_is_cut_at_the_hosts_cap(_: &Run) -> Result<Value> {
    let found = numbers(201).max_rows(500).run()?;
    Ok(json!([found.rows.len(), found.truncated]))
}

pub fn the_same_cut_is_reported_once(_: &Run) -> Result<Value> {
    numbers(2).max_rows(1).run()?;
    numbers(2).max_rows(1).run()?;
    Ok(Value::Null)
}

pub fn a_cut_that_nobody_reads_is_not_reported(_: &Run) -> Result<Value> {
    let query = numbers(2).max_rows(1).start();
    workflow::wait_any([query.call()]);
    Ok(Value::Null)
}

pub fn a_cut_in_a_child_counts_even_if_the_child_is_dropped(run: &Run) -> Result<Value> {
    if run.is_launched() {
        numbers(2).max_rows(1).run()?;
        return Ok(Value::Null);
    }
    let child = run.start_child();
    workflow::wait_any([child.call()]);
    Ok(Value::Null)
}

pub fn a_cut_in_a_child_that_fails_is_lost_with_it(run: &Run) -> Result<Value> {
    if run.is_launched() {
        numbers(2).max_rows(1).run()?;
        return Err(Error::failed("after the query"));
    }
    Ok(json!(run.start_child().wait().is_err()))
}
