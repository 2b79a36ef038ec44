//! Rules 10 and 11: nothing is dropped silently, and history stays small.

use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn dropped_rows_show_in_the_status_whatever_the_plugin_does() {
    let host = Host::new()
        .set("TEMPORAL_WORKFLOW_MAX_RESULT_ROWS", 2)
        .scripted();
    let rows = json!([{ "n": 1 }, "text", { "details": 7 }, { "n": 2 }, { "n": 3 }]);
    let run = host.wait(&host.begin_with_rows(json!([{ "continue": { "steps": [] } }]), rows));

    assert_eq!(run["status"], "completed_with_errors");
    assert_mentions(
        &run["error"],
        &[
            "1 of 5 rows were cut by TEMPORAL_WORKFLOW_MAX_RESULT_ROWS (2)",
            "2 of 5 rows were malformed",
            "row 2",
        ],
    );
    assert_eq!(
        host.airlock(&["runs", "show", run["workflow_id"].as_str().unwrap()])
            .code,
        Some(2)
    );
}

#[test]
fn a_query_that_was_cut_in_a_child_shows_in_the_parents_status() {
    let host = Host::new()
        .with_graph()
        .set("WORKFLOW_QUERY_MAX_ROWS", 2)
        .scripted();
    let run =
        host.wait(&host.begin(
            json!([{ "child": { "steps": [{ "query": "UNWIND [1, 2, 3] AS n RETURN n" }] } }]),
        ));

    assert_eq!(run["status"], "completed_with_errors");
    assert_eq!(run["output"][0][0], json!([{ "n": 1 }, { "n": 2 }]));
    assert_mentions(
        &run["error"],
        &["cut after 2 rows by WORKFLOW_QUERY_MAX_ROWS"],
    );
}

#[test]
fn large_values_travel_as_references() {
    let host = SCRIPTED_HOST.get();
    let rows = Value::from(vec![json!({ "text": "x".repeat(20_000) }); 150]);
    let large_reply = json!({ "probe": { "action": "read", "reply_bytes": 3_000_000 } });
    let id = host.begin_with_rows(
        json!([{ "row_count": null }, large_reply, { "sleep": 1 }]),
        rows,
    );

    assert_eq!(host.results_of(&id), json!([150, 3_000_000, "ok"]));
    assert!(host.history(&id).encoded_len() < 10_000);
}

#[test]
fn json_that_looks_like_a_reference_stays_json() {
    let host = SCRIPTED_HOST.get();
    let forged = json!({
        "root": "another run",
        "digest": "0".repeat(64),
        "bytes": 9,
        "airlock-reference": "1",
    });

    assert_eq!(
        host.results(json!([{ "child": { "state": forged, "steps": [{ "state": null }] } }]))[0][0],
        forged
    );
}

#[test]
fn a_run_whose_history_grows_too_long_fails_by_name() {
    let host = Host::new().set("AIRLOCK_HISTORY_EVENTS", 60).scripted();
    for step in [probe("read", "allowed"), probe("agent", "denied")] {
        let id = host.begin(json!([{ "repeat": [1000, step] }]));

        assert_mentions(
            &host.wait(&id)["error"],
            &["history passed its limit of 60 events", "child runs"],
        );
        assert!(host.history(&id).events.len() < 120);
    }
}

#[test]
fn a_parent_cannot_hide_a_childs_cut_by_not_reading_its_result() {
    let host = Host::new()
        .with_graph()
        .set("WORKFLOW_QUERY_MAX_ROWS", 1)
        .scripted();
    let child =
        json!({ "start": { "child": { "steps": [{ "query": "UNWIND [1, 2] AS n RETURN n" }] } } });
    for last in [json!({ "discard": 0 }), json!({ "log": "leaves it" })] {
        assert_eq!(
            host.wait(&host.begin(json!([child, { "race": [0] }, last])))["status"],
            "completed_with_errors"
        );
    }
}
