//! When a group is skipped.

use airlock_sdk::github::{PullFilter, PullQuery};
use airlock_sdk::testing::Status;

use super::*;

#[test]
fn a_package_never_takes_anothers_pull_request_for_its_own() {
    // Both packages have this branch, and the key is that of `@acme/router`.
    let find_pulls = |query: PullQuery| {
        let shared_branch = format!("{BRANCH_PREFIX}npm-acme-router-1.0.0");
        if query.filter != PullFilter::FromBranch(shared_branch) {
            return Ok(Vec::new());
        }
        Ok(vec![Pull {
            body_tail: "Package key: aca0f634".into(),
            ..pull(PullState::Open)
        }])
    };
    for (package, status) in [("@acme/router", "skipped"), ("acme-router", "completed")] {
        let report = harness(json!([row(package, "1.0.0")]), "success")
            .on("github.find_pulls", find_pulls)
            .run();
        assert_eq!(column(&report, "status"), [status]);
    }
}

#[test]
fn a_failed_lookup_is_no_go_ahead() {
    let down = |_: Value| Err::<Vec<Pull>, _>(Error::Unavailable("down".into()));
    let report = one_package("success").on("github.find_pulls", down).run();
    assert_eq!(column(&report, "error"), ["guard phase: unavailable: down"]);
    assert_eq!(report.elapsed, Duration::ZERO);
}

#[test]
fn a_skip_is_no_error() {
    let closed = |_: Value| Ok([pull(PullState::Closed)]);
    let report = one_package("success").on("github.find_pulls", closed).run();
    let reason = "a person closed the pull request: https://git.example/7";
    assert_eq!(column(&report, "reason"), [reason]);
    assert_eq!(report.status, Status::Completed);
}

#[test]
fn a_repository_with_enough_open_pull_requests_gets_no_more() {
    let one_of_ours = |query: PullQuery| match query.filter {
        PullFilter::OpenWithPrefix(_) => Ok(vec![pull(PullState::Open)]),
        PullFilter::FromBranch(_) => Ok(Vec::new()),
    };
    for (limit, status) in [(1, "skipped"), (2, "completed")] {
        let report = one_package("success")
            .parameters(json!({ "max_open_prs": limit }))
            .on("github.find_pulls", one_of_ours)
            .run();
        assert_eq!(column(&report, "status"), [status]);
    }
}
