//! The plugin's state. On the real host all cases share it, so each keeps to its own keys.

use airlock_sdk::state::{self, Swap};
use airlock_sdk::{Result, Value, json};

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

pub fn only_one_claim_on_a_key_is_applied(run: &Run) -> Result<Value> {
    let first = state::compare_and_set(run.key(), None, Some(&1))?;
    let second = state::compare_and_set(run.key(), None, Some(&2))?;
    let stored: Option<u32> = state::get(run.key())?;
    Ok(json!(format!("{first:?} {second:?} {stored:?}")))
}

pub fn a_swap_compares_json_and_not_text(run: &Run) -> Result<Value> {
    state::put(run.key(), &json!({ "a": 1, "b": 2 }))?;
    let reordered = json!({ "b": 2, "a": 1 });
    let swap = state::compare_and_set(run.key(), Some(&reordered), None)?;
    Ok(json!([
        swap == Swap::Applied,
        state::get::<Value>(run.key())?
    ]))
}

pub fn a_swap_does_not_take_an_absent_key_for_null(run: &Run) -> Result<Value> {
    let swap = state::compare_and_set(run.key(), Some(&Value::Null), Some(&json!(1)))?;
    Ok(json!(format!("{swap:?}")))
}

pub fn both_values_of_a_swap_have_a_limited_size(run: &Run) -> Result<Value> {
    let small = String::new();
    let large = "v".repeat(16_383);
    let large_value = state::compare_and_set(run.key(), Some(&small), Some(&large));
    let large_expected = state::compare_and_set(run.key(), Some(&large), Some(&small));
    Ok(json!([describe(large_value), describe(large_expected)]))
}

pub fn a_listing_has_the_keys_with_its_prefix_after_its_start(_: &Run) -> Result<Value> {
    for key in [
        "list%/b", "list%/é", "list%/B", "list%/a", "list%", "listed/c",
    ] {
        state::put(key, &0)?;
    }
    let all = state::list::<u32>("list%/", None)?;
    let rest = state::list::<u32>("list%/", Some("list%/a"))?;
    Ok(json!({ "all": all.values, "rest": rest.values, "next": all.next }))
}

pub fn a_page_ends_before_the_limit_on_a_result(_: &Run) -> Result<Value> {
    // A megabyte holds 62 of these.
    for number in 10..74 {
        state::put(&format!("page/{number}"), &"v".repeat(16_000))?;
    }
    let first = state::list::<String>("page/", None)?;
    let second = state::list::<String>("page/", first.next.as_deref())?;
    Ok(json!([
        first.values.len(),
        first.next,
        second.values.len(),
        second.next
    ]))
}

pub fn a_prefix_is_one_line(_: &Run) -> Result<Value> {
    Ok(describe(state::list::<Value>("a\nb", None)))
}
