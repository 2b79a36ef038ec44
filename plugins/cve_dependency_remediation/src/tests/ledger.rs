//! What the plugin makes of the ledger, and what it tells it.

use airlock_sdk::findings::{self, Finding, Update};

use super::*;

fn finding(state: findings::State, is_held: bool) -> Finding {
    Finding {
        id: 7,
        ecosystem: "npm".into(),
        package: "a".into(),
        versions: Vec::new(),
        advisories: vec!["GHSA-a".into(), "CVE-1".into()],
        severity: "high".into(),
        patched_version: None,
        urgency: 3,
        state,
        cause: "by ann".into(),
        is_held,
        pull_request: None,
    }
}

/// Runs with one finding in the ledger, and gives the report and each state that the ledger is told.
fn run_with(harness: Harness, finding: Finding) -> (Report, Vec<Option<findings::State>>) {
    let page = json!({ "findings": [finding], "more": false });
    let harness = harness.on("findings.read", move |_: Value| Ok(page.clone()));
    let (harness, updates) = spy::<Update>(harness, "findings.update", json!(1));
    let report = harness.run();
    let outcomes = updates.try_iter().flat_map(|update| update.outcomes);
    (report, outcomes.map(|outcome| outcome.state).collect())
}

fn about(cve: &str) -> Harness {
    let mut row = row("a", "1.0.0");
    row["cve_id"] = cve.into();
    harness(json!([row]), "success")
}

#[test]
fn the_ledger_hears_of_a_pull_request_before_its_watch_and_after() {
    use findings::State::{FixProposed, Open, Stuck};
    let harness = one_package("failure");
    let (_, told) = run_with(harness, finding(Open, false));
    assert_eq!(told, [FixProposed, Stuck, Stuck].map(Some));
}

#[test]
fn a_row_that_is_left_out_has_had_its_turn_too() {
    let mut closed = row("a", "0.5.0");
    closed["cve_id"] = "CVE-2".into();
    closed["alert_state"] = "fixed".into();
    let harness = harness(json!([closed, row("a", "1.0.0")]), "success");
    let (_, told) = run_with(harness, finding(findings::State::Open, false));
    assert!(told.contains(&None), "{told:?}");
}

#[test]
fn no_agent_is_paid_for_a_held_finding() {
    let (report, _) = run_with(about("cve-1"), finding(findings::State::Stuck, true));
    assert!(column(&report, "error")[0].contains("`airlock findings retry 7`"));
    assert_eq!(report.elapsed, Duration::ZERO);
}

#[test]
fn a_new_advisory_of_a_held_package_is_worth_an_agent() {
    let (report, _) = run_with(about("CVE-2"), finding(findings::State::Stuck, true));
    assert_eq!(column(&report, "fixed_by"), ["agent"]);
}

#[test]
fn an_accepted_finding_is_left_alone() {
    let leave_out = |request: AssessRequest| {
        let ignored = request.goals[0].ignored.clone();
        let mut assessment = assess(State::Clear)(request)?;
        assessment.standings[0].ignored = ignored;
        Ok(assessment)
    };
    let harness = about("CVE-1").on("dependencies.assess", leave_out);
    let (report, _) = run_with(harness, finding(findings::State::Accepted, false));
    assert_eq!(column(&report, "reason"), ["GHSA-a is accepted by ann"]);
}

#[test]
fn the_last_slot_goes_to_what_is_exploited_before_what_is_severe() {
    let mut exploited = rated("b", "low");
    exploited["is_exploited"] = true.into();
    let report = harness(json!([rated("a", "high"), exploited]), "success")
        .parameters(json!({ "max_open_prs": 1 }))
        .run();
    assert_eq!(column(&report, "skipped_as"), ["max_open_prs", "-"]);
}
