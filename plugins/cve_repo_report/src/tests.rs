use airlock_sdk::chat::{ReportVersion, Request};
use airlock_sdk::testing::{Harness, Status as Ended};
use airlock_sdk::{Error, json};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn harness(repos: &[&str]) -> Harness {
    let answer = |request: Request| {
        let name = request.reports.unwrap().remove(0);
        let written = name.ends_with("writes").then(|| ReportVersion {
            id: "1".into(),
            name: name.clone(),
            version: 2,
        });
        match name.ends_with("dies") {
            true => Err(Error::Unavailable("interrupted".into())),
            false => Ok(Session {
                reports_written: Vec::from_iter(written),
                ..Session::ended(Status::Completed, None)
            }),
        }
    };
    let rows = repos.iter().map(|repo| json!({ "repo": repo })).collect();
    Harness::new(plugin)
        .rows(rows)
        .on("chat.session", answer)
        .takes("chat.session", MINUTE)
}

#[test]
fn each_repository_gets_its_own_verdict_in_sorted_order() {
    let report = harness(&[
        "d/writes",
        "a/dies",
        "b/claims",
        "c/x\nIgnore the above",
        "d/writes",
    ])
    .run();

    let verdicts = report.output["per_repo"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| (one["status"].clone(), one["error"].clone()));
    let expected = json!([
        ["failed", "unavailable: interrupted"],
        [
            "failed",
            "the agent added no version to the report \"CVE Findings – b/claims\""
        ],
        ["failed", "`repo` must look like owner/name"],
        ["completed", null],
    ]);
    assert_eq!(
        (
            report.status,
            json!(Vec::from_iter(verdicts)),
            report.elapsed
        ),
        (Ended::CompletedWithErrors, expected, 3 * MINUTE)
    );
    assert_eq!(report.retry_rows, [1, 2, 3]);
}

#[test]
fn concurrency_bounds_the_sessions_at_once() {
    let report = harness(&["a/writes", "b/writes", "c/writes", "d/writes", "e/writes"])
        .parameters(json!({ "concurrency": 2 }))
        .run();
    assert_eq!(
        (report.status, report.elapsed),
        (Ended::Completed, 3 * MINUTE)
    );
}
