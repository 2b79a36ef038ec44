//! When the resolver is enough, and when an agent takes over.

use airlock_sdk::dependencies::{ResolveRequest, State, UpgradeResult};

use super::*;

fn beyond(package: &str) -> UpgradeResult {
    match package {
        "hard" => UpgradeResult::Beyond("its parent holds it".into()),
        _ => upgraded(),
    }
}

fn rows_of(packages: &[&str]) -> Value {
    packages
        .iter()
        .map(|package| row(package, "1.0.0"))
        .collect()
}

fn without_key(harness: Harness) -> Harness {
    harness.on("sandbox.terms", |_: Value| {
        Ok(Terms {
            obstacle: Some("the agent has no key".into()),
            ..terms(100.0)
        })
    })
}

#[test]
fn a_fix_by_the_resolver_makes_no_sandbox_for_an_agent() {
    let report = locked(rows_of(&["a"]), beyond).run();
    assert_eq!(column(&report, "fixed_by"), ["resolver"]);
    assert_eq!(report.output["summary"], "1 fixed by the resolver");
    assert_eq!(report.elapsed, 2 * MINUTE, "only the poll takes time");
}

#[test]
fn an_agent_starts_from_the_resolvers_work() {
    let (harness, applied) = spy::<Value>(
        locked(rows_of(&["hard"]), beyond),
        "sandbox.apply",
        json!(null),
    );
    assert_eq!(column(&harness.run(), "fixed_by"), ["agent"]);
    assert_eq!(applied.try_iter().count(), 1);
}

#[test]
fn the_strategy_can_rule_out_either() {
    for (strategy, makers) in [
        ("agent", ["agent", "agent"]),
        ("resolver", ["resolver", "-"]),
    ] {
        let harness =
            locked(rows_of(&["a", "hard"]), beyond).parameters(json!({ "strategy": strategy }));
        assert_eq!(column(&harness.run(), "fixed_by"), makers);
    }
}

#[test]
fn with_no_model_only_what_needs_one_fails() {
    let report = without_key(locked(rows_of(&["a", "hard"]), beyond)).run();
    let error = "its parent holds it; no agent can take over, as the agent has no key";
    assert_eq!(column(&report, "error"), ["-", error]);
}

#[test]
fn with_no_model_a_failed_check_is_only_reported() {
    let harness = without_key(locked(rows_of(&["a"]), beyond));
    let report = harness
        .on("forge.checks", |_: Value| poll("failure", "1".into()))
        .run();
    assert_eq!(column(&report, "ci_status"), ["ci_failed"]);
}

#[test]
fn what_no_agent_could_do_either_pays_none() {
    let outcome_of = |package: &str| match package {
        "down" => UpgradeResult::Unavailable("503".into()),
        "gone" => UpgradeResult::NoRelease("none".into()),
        _ => UpgradeResult::TooYoung("until Monday".into()),
    };
    let report = locked(rows_of(&["down", "gone", "young"]), outcome_of).run();
    assert_eq!(column(&report, "skipped_as"), ["-", "no_fix", "too_young"]);
    assert_eq!(column(&report, "error")[0], "resolve phase: 503");
    assert_eq!(report.elapsed, Duration::ZERO);
}

#[test]
fn a_base_that_is_fixed_has_no_fix_or_cannot_be_read_gets_no_work() {
    for (state, status) in [
        (State::Clear, "skipped"),
        (State::NoFix, "skipped"),
        (State::Unreadable, "failed"),
    ] {
        let report = one_package("success")
            .on("dependencies.assess", assess(state))
            .run();
        assert_eq!(column(&report, "status"), [status]);
        assert_eq!(report.elapsed, Duration::ZERO);
    }
}

#[test]
fn only_a_critical_fix_waits_less() {
    let rows = json!([rated("a", "CRITICAL"), rated("b", "high")]);
    let harness = locked(rows, beyond)
        .parameters(json!({ "critical_min_release_age_days": 1, "max_parallel": 1 }));
    let resolution = json!({ "patch": patch(), "results": [upgraded()], "blocked_hosts": [] });
    let (harness, requests) = spy::<ResolveRequest>(harness, "dependencies.resolve", resolution);
    harness.run();
    let days: Vec<u32> = requests
        .try_iter()
        .map(|request| request.upgrades[0].min_age_seconds / 86_400)
        .collect();
    assert_eq!(days, [1, 3]);
}

#[test]
fn one_pull_request_for_a_repository_leaves_out_by_name_what_fails() {
    let harness = without_key(locked(rows_of(&["a", "b", "hard"]), beyond))
        .parameters(json!({ "group_by": "repository" }));
    let (harness, proposals) = spy_on_proposals(harness);
    assert_eq!(
        column(&harness.run(), "status"),
        ["completed", "completed", "failed"]
    );
    let proposals: Vec<Proposal> = proposals.try_iter().collect();
    assert_eq!(proposals.len(), 1);
    assert_eq!(proposals[0].title, "Bump a and b");
    assert!(
        proposals[0].body.contains("### Left out\n\n- `hard`"),
        "{}",
        proposals[0].body
    );
}

#[test]
fn one_pull_request_for_a_repository_holds_the_resolvers_and_an_agents_work() {
    let harness =
        locked(rows_of(&["a", "hard"]), beyond).parameters(json!({ "group_by": "repository" }));
    let report = harness.run();
    assert_eq!(column(&report, "fixed_by"), ["resolver", "agent"]);
    assert_eq!(column(&report, "ci_status"), ["passed", "passed"]);
}
