//! Runs that `airlock plugin replay --export` wrote.

use airlock_sdk::{Error, Value, json, workflow};

use crate::query;

fn fixture(rows: Value, calls: Value) -> String {
    let fixture = json!({
        "parameters": {},
        "rows": rows,
        "settings": {},
        "phase": "read",
        "repositories": [],
        "state": null,
        "calls": calls,
    });
    fixture.to_string()
}

fn recorded_query(n: u32) -> Value {
    json!({ "action": "query.read", "result": { "Ok": { "rows": [{ "n": n }] } } })
}

#[test]
fn calls_get_their_recorded_answers_in_order() {
    let calls = json!([recorded_query(7), recorded_query(8)]);
    let report = harness!(|_| Ok(json!([query().run()?.rows, query().run()?.rows])))
        .fixture(&fixture(json!([]), calls))
        .run();
    assert_eq!(report.output, json!([[{ "n": 7 }], [{ "n": 8 }]]));
}

#[test]
fn a_call_beyond_the_recorded_ones_is_unavailable() {
    let report = harness!(|_| Ok(json!([query().run()?.rows, query().run()?.rows])))
        .fixture(&fixture(json!([]), json!([recorded_query(7)])))
        .run();
    let exhausted = Error::Unavailable("the fixture has no more calls of query.read".into());
    assert_eq!(report.error, Some(exhausted));
}

#[test]
fn recorded_calls_that_are_no_actions_are_passed_over() {
    let calls = json!([{ "action": "workflow.enter", "result": null }]);
    let report = harness!(|_| Ok(workflow::enter("report").is_ok().into()))
        .fixture(&fixture(json!([]), calls))
        .run();
    assert_eq!(report.output, true);
}

#[test]
fn recorded_rows_are_not_selected_a_second_time() {
    let rows = json!(vec![json!({ "details": { "n": 1 } }); 201]);
    let report = harness!(|input| Ok(json!(input.rows)))
        .fixture(&fixture(rows.clone(), json!([])))
        .run();
    assert_eq!(report.output, rows);
}
