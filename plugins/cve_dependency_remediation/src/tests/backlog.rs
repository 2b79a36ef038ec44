//! Who gets the slots and the budget, when there are more packages than either.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use airlock_sdk::dependencies::UpgradeResult;
use airlock_sdk::testing::Status;

use super::*;

const ROW_CAP: &str = "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS";

/// Makes 250 rows, of which the last 26 in the alphabet are critical.
fn backlog() -> Value {
    let row_of = |number| {
        rated(
            &format!("p{number:03}"),
            if number < 224 { "low" } else { "critical" },
        )
    };
    (0..250).map(row_of).collect()
}

fn count(report: &Report, severity: &str, status: &str) -> usize {
    let results = report.output["per_dependency"].as_array().unwrap().iter();
    results
        .filter(|result| result["severity"] == severity && result["status"] == status)
        .count()
}

/// Runs the backlog with a budget for 30 agents, and gives the number of sandboxes too.
fn on_a_short_budget(harness: Harness) -> (Report, u32) {
    let sessions = Arc::new(AtomicU32::new(0));
    let counted = sessions.clone();
    let spent = sessions.clone();
    let report = harness
        .parameters(json!({ "max_spend_usd": 15, "max_open_prs": 500 }))
        .setting(ROW_CAP, "250")
        .setting("REMEDIATION_CI_MAX_WAIT_SECONDS", "0")
        .on("sandbox.create", move |_: Value| {
            Ok(counted.fetch_add(1, Ordering::Relaxed))
        })
        .on("sandbox.terms", move |_: Value| {
            Ok(terms(15.0 - 0.5 * f64::from(spent.load(Ordering::Relaxed))))
        })
        .run();
    (report, sessions.load(Ordering::Relaxed))
}

#[test]
fn a_short_budget_fixes_every_critical_and_makes_no_sandbox_for_the_rest() {
    let (report, sandboxes) = on_a_short_budget(harness(backlog(), "success"));
    assert_eq!(count(&report, "critical", "completed"), 26);
    assert_eq!(count(&report, "low", "skipped"), 220);
    assert_eq!(sandboxes, 30);
}

#[test]
fn the_budget_waits_for_a_critical_that_is_still_with_the_resolver() {
    let harness = locked(backlog(), |_| UpgradeResult::Beyond(String::new()));
    let (report, _) = on_a_short_budget(harness.takes("dependencies.resolve", MINUTE));
    assert_eq!(count(&report, "critical", "completed"), 26);
}

#[test]
fn what_the_budget_defers_is_one_line_and_is_left_for_a_retry() {
    let (report, _) = on_a_short_budget(harness(backlog(), "success"));
    assert_eq!(
        report.problems,
        ["220 deferred, as the budget for agents is spent (`max_spend_usd`)"]
    );
    assert_eq!(report.retry_rows.len(), 220);
}

#[test]
fn slots_go_to_the_most_severe_and_a_critical_needs_none() {
    let rows = json!([rated("a", "low"), rated("b", "high"), rated("c", "medium")]);
    let report = locked(rows, |_| upgraded())
        .parameters(json!({ "max_open_prs": 2 }))
        .run();
    assert_eq!(column(&report, "skipped_as"), ["max_open_prs", "-", "-"]);

    let report = locked(backlog(), |_| upgraded())
        .setting(ROW_CAP, "250")
        .run();
    assert_eq!(
        report.output["summary"],
        "26 fixed by the resolver, 224 deferred by `max_open_prs`"
    );
    assert_eq!(report.status, Status::Completed);
}

#[test]
fn a_slot_that_a_failure_frees_goes_to_the_next() {
    let outcome_of = |package: &str| match package {
        "a" => UpgradeResult::Unavailable(String::new()),
        _ => upgraded(),
    };
    let rows = json!([rated("a", "high"), rated("b", "medium"), rated("c", "low")]);
    let report = locked(rows, outcome_of)
        .parameters(json!({ "max_open_prs": 1 }))
        .run();
    assert_eq!(
        column(&report, "status"),
        ["failed", "completed", "skipped"]
    );
}

#[test]
fn resolvers_work_side_by_side_up_to_their_limit() {
    let report = locked(many_rows(6), |_| upgraded())
        .parameters(json!({ "max_parallel": 3, "dry_run": true }))
        .takes("dependencies.resolve", MINUTE)
        .run();
    assert_eq!(report.elapsed, 2 * MINUTE);
}

#[test]
fn the_operator_can_let_agents_work_side_by_side() {
    let report = harness(many_rows(6), "success")
        .parameters(json!({ "dry_run": true }))
        .setting("AIRLOCK_MAX_PARALLEL_AGENTS", "3")
        .run();
    assert_eq!(report.elapsed, 20 * MINUTE);
}

#[test]
fn a_plan_shows_the_order_and_the_cost_and_does_nothing() {
    let rows = json!([rated("a", "low"), rated("b", "critical")]);
    let report = harness(rows, "success")
        .parameters(json!({ "plan_only": true }))
        .run();
    assert_eq!(column(&report, "package"), ["b", "a"]);
    assert_eq!(
        column(&report, "reason")[0],
        "number 1: an agent does it for at most $5.00"
    );
    assert!(
        report.output["summary"]
            .as_str()
            .unwrap()
            .contains("at most $10.00")
    );
    assert_eq!(report.phases, ["guard"]);
}
