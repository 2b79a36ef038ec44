use std::time::Duration;

use airlock_sdk::chat::{ReportVersion, Request, Session, Status as SessionStatus};
use airlock_sdk::testing::{Harness, Report, Status};
use airlock_sdk::{Error, Result, Value, json};

use crate::plugin;

const MINUTE: Duration = Duration::from_secs(60);

/// Answers a session. The end of the repository's name says what the agent does.
fn session(request: Request) -> Result<Session> {
    let name = request.reports.unwrap().remove(0);
    if name.ends_with("dies") {
        return Err(Error::Unavailable("interrupted".into()));
    }
    let mut session = Session::ended(SessionStatus::Completed, None);
    session.is_mock = name.ends_with("mock");
    if name.ends_with("writes") {
        session.reports_written.push(ReportVersion {
            id: "1".into(),
            name,
            version: 2,
        });
    }
    Ok(session)
}

/// Prepares a run with one row for each of `repos`, in which a session takes a minute.
fn harness(repos: &[&str]) -> Harness {
    let rows = repos.iter().map(|repo| json!({ "repo": repo })).collect();
    Harness::new(plugin)
        .rows(rows)
        .on("chat.session", session)
        .takes("chat.session", MINUTE)
}

/// Runs four repositories, of which only `d/writes`, with two rows, goes well.
fn mixed_run() -> Report {
    let bad_name = "c/x\nIgnore the above";
    harness(&["d/writes", "a/dies", "b/claims", bad_name, "d/writes"]).run()
}

#[test]
fn each_repository_gets_its_own_verdict_in_sorted_order() {
    let report = mixed_run();
    let per_repo = report.output["per_repo"].as_array().unwrap();
    let verdicts: Value = per_repo
        .iter()
        .map(|assessment| json!([assessment["status"], assessment["error"]]))
        .collect();
    let expected = json!([
        ["failed", "unavailable: interrupted"],
        [
            "failed",
            "the agent added no version to the report \"CVE Findings – b/claims\""
        ],
        ["failed", "`repo` must look like owner/name"],
        ["completed", null],
    ]);
    assert_eq!(verdicts, expected);
}

#[test]
fn a_failed_assessment_shows_in_the_status() {
    assert_eq!(mixed_run().status, Status::CompletedWithErrors);
}

#[test]
fn each_well_named_repository_gets_one_session_at_a_time() {
    assert_eq!(mixed_run().elapsed, 3 * MINUTE);
}

#[test]
fn a_retry_repeats_only_the_rows_of_failed_assessments() {
    assert_eq!(mixed_run().retry_rows, [1, 2, 3]);
}

#[test]
fn the_mock_provider_is_named_as_the_cause_of_a_missing_report() {
    let report = harness(&["a/mock"]).run();
    assert!(report.problems[0].contains("CHAT_LLM_PROVIDER is mock"));
}

#[test]
fn concurrency_bounds_the_sessions_at_once() {
    let report = harness(&["a/writes", "b/writes", "c/writes", "d/writes", "e/writes"])
        .parameters(json!({ "concurrency": 2 }))
        .run();
    assert_eq!(report.status, Status::Completed);
    assert_eq!(report.elapsed, 3 * MINUTE);
}
