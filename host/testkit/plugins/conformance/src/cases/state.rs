//! The plugin's state. On the real host all cases share it, so each keeps to its own keys.

use airlock_sdk::{Result, Value, json, state};

use crate::{Run, describe};

pub fn a_value_stays_until_it_is_removed(run: &Run) -> Result<Value> {
    let key = run.key();
    let at_first: Option<Value> = state::get(key)?;
    state::put(key, &json!({ "n": 1 }))?;
    let once_put: Option<Value> = state::get(key)?;
    state::remove(key)?;
    let once_removed: Option<Value> = state::get(key)?;
    Ok(json!([at_first, once_put, once_removed]))
}

pub fn null_is_a_value(run: &Run) -> Result<Value> {
    state::put(run.key(), &Value::Null)?;
    Ok(json!(state::get::<Value>(run.key())?.is_some()))
}

pub fn a_missing_key_may_be_removed(run: &Run) -> Result<Value> {
    Ok(describe(state::remove(run.key())))
}

pub fn launched_runs_share_the_state(run: &Run) -> Result<Value> {
    let mut generations: Vec<u32> = state::get(run.key())?.unwrap_or_default();
    generations.push(run.generation);
    state::put(run.key(), &generations)?;
    match run.generation {
        0 => {
            run.start_child().wait()?;
            Ok(json!(state::get::<Value>(run.key())?))
        }
        1 => run.continue_as_new(),
        _ => Ok(Value::Null),
    }
}

pub fn a_key_is_one_line_of_limited_length(_: &Run) -> Result<Value> {
    Ok(json!({
        "longest": describe(state::put(&"k".repeat(512), &1)),
        "too_long": describe(state::put(&"k".repeat(513), &1)),
        "empty": describe(state::get::<Value>("")),
        "two_lines": describe(state::remove("a\nb")),
    }))
}

pub fn a_value_has_a_limited_size(run: &Run) -> Result<Value> {
    // Its two quotes count too.
    let largest = state::put(run.key(), &"v".repeat(16_382));
    let too_large = state::put(run.key(), &"v".repeat(16_383));
    Ok(json!([describe(largest), describe(too_large)]))
}

pub fn a_value_has_a_limited_depth(run: &Run) -> Result<Value> {
    let mut nested = Value::Null;
    for _ in 0..65 {
        nested = json!([nested]);
    }
    Ok(describe(state::put(run.key(), &nested)))
}
