//! The harness's own `state`.

use airlock_sdk::{Error, Value, json, state};

#[test]
fn a_test_can_seed_it() {
    let report = harness!(|_| Ok(json!(state::get::<u32>("runs")?)))
        .state("runs", json!(7))
        .run();
    assert_eq!(report.output, 7);
}

#[test]
fn the_report_has_what_the_run_left_in_it() {
    let harness = harness!(|_| {
        state::put("added", &[1])?;
        state::remove("removed")?;
        Ok(Value::Null)
    });
    let report = harness
        .state("kept", json!(0))
        .state("removed", json!(0))
        .run();
    assert_eq!(json!(report.state), json!({ "added": [1], "kept": 0 }));
}

#[test]
fn a_write_outlasts_the_failure_of_its_run() {
    let report = harness!(|_| {
        state::put("written", &true)?;
        Err(Error::failed("afterwards"))
    })
    .run();
    assert_eq!(report.state["written"], true);
}

#[test]
fn a_stub_takes_precedence() {
    let report = harness!(|_| Ok(json!(state::get::<u32>("runs")?)))
        .state("runs", json!(7))
        .on("state.read", |_: String| Ok(Some("8")))
        .run();
    assert_eq!(report.output, 8);
}

#[test]
#[should_panic(expected = "a key must be one line")]
fn a_seed_must_keep_to_the_hosts_limits() {
    let _harness = harness!(|_| Ok(Value::Null)).state("two\nlines", json!(0));
}

#[test]
fn a_full_state_takes_no_new_key() {
    let mut harness = harness!(|_| {
        state::put("0", &"a known key still changes")?;
        state::put("one more", &0)?;
        Ok(Value::Null)
    });
    for number in 0..50_000 {
        harness = harness.state(&number.to_string(), json!(0));
    }
    let report = harness.run();
    let full = Error::Invalid("sample has 50000 keys already; remove some".into());
    assert_eq!(report.error, Some(full));
    assert_eq!(report.state["0"], "a known key still changes");
}

#[test]
fn a_page_has_at_most_a_thousand_keys() {
    let mut harness = harness!(|_| Ok(json!(state::list::<u32>("", None)?.next)));
    for number in 1000..=2000 {
        harness = harness.state(&number.to_string(), json!(0));
    }
    assert_eq!(harness.run().output, "1999");
}
