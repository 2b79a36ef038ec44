//! What the pull requests that a repository has, or had, mean for a group.

use airlock_sdk::forge::{Closing, PullFilter, PullQuery};
use airlock_sdk::testing::Status;

use super::*;

/// Makes an open pull request of ours, which raises `a` to a version.
fn ours(number: u64, version: &str) -> Pull {
    Pull {
        number,
        branch: format!("{BRANCH_PREFIX}npm-a-{version}"),
        body_tail: format!("Package key: {}", key()),
        ..pull(PullState::Open)
    }
}

fn key() -> String {
    crate::groups::hash("npm\na", crate::trailer::KEY_DIGITS)
}

/// Gives the repository these pull requests, newest first.
fn having(harness: Harness, pulls: Vec<Pull>) -> Harness {
    harness.on("forge.find_pulls", move |query: PullQuery| {
        let fits = |pull: &&Pull| match &query.filter {
            PullFilter::FromBranches(branches) => branches.contains(&pull.branch),
            PullFilter::OpenWithPrefixes(prefixes) => {
                let has_prefix = prefixes
                    .iter()
                    .any(|prefix| pull.branch.starts_with(prefix));
                has_prefix && pull.state == PullState::Open
            }
        };
        Ok(pulls.iter().filter(fits).cloned().collect::<Vec<_>>())
    })
}

/// Runs, and gives the number of each pull request that was closed, with its successor's.
fn closings(harness: Harness) -> Vec<(u64, Option<u64>)> {
    let (harness, closings) = spy::<Closing>(
        harness,
        "forge.close_pull",
        json!(pull(PullState::Withdrawn)),
    );
    harness.run();
    closings
        .try_iter()
        .map(|closing| (closing.pull.number, closing.successor))
        .collect()
}

#[test]
fn a_package_never_takes_anothers_pull_request_for_its_own() {
    // Both packages have this branch, and the key is that of `@acme/router`.
    let shared = Pull {
        branch: format!("{BRANCH_PREFIX}npm-acme-router-1.0.0"),
        body_tail: "Package key: aca0f634".into(),
        ..pull(PullState::Open)
    };
    for (package, status) in [("@acme/router", "skipped"), ("acme-router", "completed")] {
        let harness = harness(json!([row(package, "1.0.0")]), "success");
        let report = having(harness, vec![shared.clone()]).run();
        assert_eq!(column(&report, "status"), [status]);
    }
}

#[test]
fn a_failed_lookup_is_no_go_ahead() {
    let down = |_: Value| Err::<Vec<Pull>, _>(Error::Unavailable("down".into()));
    let report = one_package("success").on("forge.find_pulls", down).run();
    assert_eq!(column(&report, "error"), ["guard phase: unavailable: down"]);
    assert_eq!(report.elapsed, Duration::ZERO);
}

#[test]
fn a_declined_fix_is_no_error() {
    let closed = Pull {
        state: PullState::Closed,
        ..ours(1, "1.0.0")
    };
    let report = having(one_package("success"), vec![closed]).run();
    assert_eq!(column(&report, "skipped_as"), ["declined"]);
    assert_eq!(report.status, Status::Completed);
}

#[test]
fn a_repository_with_enough_open_pull_requests_gets_no_more() {
    let of_another = Pull {
        branch: format!("{BRANCH_PREFIX}npm-b-1.0.0"),
        ..pull(PullState::Open)
    };
    for (limit, status) in [(1, "skipped"), (2, "completed")] {
        let harness = one_package("success").parameters(json!({ "max_open_prs": limit }));
        let report = having(harness, vec![of_another.clone()]).run();
        assert_eq!(column(&report, "status"), [status]);
    }
}

#[test]
fn a_run_that_ended_between_two_steps_is_made_good_by_the_next() {
    let harness = having(
        one_package("success"),
        vec![ours(2, "1.0.0"), ours(1, "0.9.0")],
    );
    assert_eq!(closings(harness), [(1, Some(2))]);
}

#[test]
fn the_fix_for_the_higher_version_stays_whichever_came_first() {
    let harness = having(
        one_package("success"),
        vec![ours(2, "1.0.0"), ours(1, "1.10.0")],
    );
    assert_eq!(closings(harness), [(2, Some(1))]);
}

#[test]
fn a_run_that_opens_nothing_closes_nothing() {
    for parameter in ["dry_run", "plan_only"] {
        let harness = one_package("success").parameters(json!({ parameter: true }));
        assert_eq!(
            closings(having(harness, vec![ours(2, "1.0.0"), ours(1, "0.9.0")])),
            []
        );
    }
}

#[test]
fn rows_that_lag_behind_close_no_fix_for_a_later_advisory() {
    let later = Pull {
        body_tail: format!("Goal: `npm a 2.0.0`. Package key: {}", key()),
        ..ours(1, "2.0.0")
    };
    let only_the_rows_are_clear = |request: AssessRequest| {
        let mut assessment = assess(State::Affected)(request)?;
        assessment.standings[0].state = State::Clear;
        Ok(assessment)
    };
    let harness = one_package("success").on("dependencies.assess", only_the_rows_are_clear);
    assert_eq!(closings(having(harness, vec![later])), []);
}

#[test]
fn without_a_lock_file_another_bots_title_says_what_it_fixes() {
    for (title, skipped_as) in [
        ("Bump a from 0.9.0 to 1.0.1 in /web", "other_pull_request"),
        (
            "Update dependency a to v1.0.0 [SECURITY]",
            "other_pull_request",
        ),
        ("Bump a from 0.9.0 to 0.9.1", "-"),
        ("Bump a-cli from 0.9.0 to 2.0.0", "-"),
    ] {
        let theirs = Pull {
            branch: "dependabot/npm_and_yarn/a".into(),
            title: title.into(),
            ..pull(PullState::Open)
        };
        let report = having(one_package("success"), vec![theirs]).run();
        assert_eq!(column(&report, "skipped_as"), [skipped_as], "{title}");
    }
}

/// Runs on a red pull request of which this much is remembered, and gives how its watch ends.
fn watch_remembering(field: &str, value: Value, polls: &'static str) -> Vec<String> {
    let mut memory = json!({
        "circumstances": "", "ci_status": "", "stands_until": 0, "fixes": 0, "agent_until": 0, "answered": "",
    });
    memory[field] = value;
    let harness = having(one_package(polls), vec![ours(7, "1.0.0")]);
    column(
        &harness.state("pull/acme/shop#7", memory).run(),
        "ci_status",
    )
}

#[test]
fn an_agent_is_not_asked_twice_about_the_same_failure() {
    assert_eq!(
        watch_remembering("answered", json!("1"), "failure|success"),
        ["failures_commented"]
    );
}

#[test]
fn a_failure_that_another_runs_agent_has_is_left_to_that() {
    assert_eq!(
        watch_remembering("agent_until", json!(u32::MAX), "failure|success"),
        ["passed"]
    );
}

#[test]
fn one_pull_request_gets_the_fixes_of_three_runs() {
    for (fixes, ci_status) in [(2, "fixed"), (3, "ci_failed")] {
        assert_eq!(
            watch_remembering("fixes", json!(fixes), "failure|success"),
            [ci_status]
        );
    }
}

#[test]
fn an_advisory_that_names_no_fix_has_nothing_done_again() {
    let one_is_left_at_the_head = |request: AssessRequest| {
        let is_base = request.pin.as_ref().is_some_and(|pin| pin.pull.is_none());
        let mut assessment = assess(State::Affected)(request)?;
        assessment.standings[0]
            .targets
            .extend(is_base.then(|| "1.0.0".to_owned()));
        Ok(assessment)
    };
    let harness = one_package("success").on("dependencies.assess", one_is_left_at_the_head);
    let report = having(harness, vec![ours(7, "1.0.0")]).run();
    assert_eq!(column(&report, "skipped_as"), ["pull_request"]);
}

#[test]
fn the_pull_request_into_another_base_is_not_this_ones() {
    for state in [PullState::Open, PullState::Closed] {
        let elsewhere = Pull {
            base: "release".into(),
            state,
            ..ours(1, "1.0.0")
        };
        let report = having(one_package("success"), vec![elsewhere]).run();
        assert_eq!(column(&report, "status"), ["completed"]);
        assert_eq!(
            column(&report, "branch_name"),
            [format!("npm-a-1.0.0-{}", key())]
        );
    }
}

#[test]
fn seizus_pull_request_is_superseded_but_not_that_of_a_longer_name() {
    let of_seizu = |number, label| Pull {
        body_tail: String::new(),
        ..ours(number, label)
    };
    let pulls = vec![of_seizu(2, "2-0.9.0"), of_seizu(1, "0.9.0")];
    assert_eq!(
        closings(having(one_package("success"), pulls)),
        [(1, Some(7))]
    );
}

#[test]
fn a_joint_pull_request_gives_way_to_none_that_lacks_its_fix() {
    let only_a_is_clear_there = |request: AssessRequest| {
        let is_head = request.pin.as_ref().is_some_and(|pin| pin.pull.is_some());
        let mut assessment = assess(State::Affected)(request)?;
        if is_head {
            assessment.standings[0].state = State::Clear;
        }
        Ok(assessment)
    };
    let outcome_of = |package: &str| match package {
        "a" => UpgradeResult::Unavailable("down".into()),
        _ => upgraded(),
    };
    let harness = locked(json!([row("a", "1.0.0"), row("b", "1.0.0")]), outcome_of)
        .parameters(json!({ "group_by": "repository" }))
        .on("dependencies.assess", only_a_is_clear_there);
    let joint = Pull {
        branch: format!("{BRANCH_PREFIX}all-12345678"),
        ..ours(1, "")
    };
    let report = having(harness, vec![joint]).run();
    assert!(
        column(&report, "error")[1].ends_with("would lack its fix of a"),
        "{report:?}"
    );
}

#[test]
fn a_template_with_an_unknown_name_is_refused_before_any_work() {
    let report = one_package("success")
        .parameters(json!({ "title_template": "{pakage}" }))
        .run();
    let error = report.error.unwrap().to_string();
    assert!(
        error.contains("`title_template` has {pakage}; it may have {summary}"),
        "{error}"
    );
}
