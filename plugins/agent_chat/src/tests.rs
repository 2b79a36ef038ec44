use airlock_sdk::chat::Request;
use airlock_sdk::testing::{Harness, Report, Status as Ended};
use airlock_sdk::{Error, json};

use super::*;

/// Its summary is the request.
fn echoed(parameters: Value, rows: Value) -> (Request, Report) {
    let echo = |request: Value| {
        Ok(Session {
            summary: request.to_string(),
            ..Session::ended(Status::Completed, None)
        })
    };
    let report = Harness::new(plugin)
        .parameters(parameters)
        .rows(rows)
        .on("chat.session", echo)
        .run();
    (
        Request::deserialize(
            report.output["summary"]
                .as_str()
                .unwrap()
                .parse::<Value>()
                .unwrap(),
        )
        .unwrap(),
        report,
    )
}

#[test]
fn rows_go_in_as_evidence_and_never_into_the_prompt() {
    let (request, report) = echoed(
        json!({ "prompt": "Review", "skill": " ", "skill_evidence": "" }),
        json!([{ "details": { "user": "root" } }]),
    );

    assert_eq!(
        (
            request.title.as_str(),
            request.prompt.as_str(),
            request.timeout_seconds
        ),
        ("Workflow chat", "Review", 600)
    );
    assert_eq!(
        (request.evidence, request.skill),
        (Some(Evidence::Graph(r#"[{"user":"root"}]"#.into())), None)
    );
    assert_eq!(
        (
            report.status,
            &report.output["status"],
            report.output.get("rows")
        ),
        (Ended::Completed, &json!("success"), None)
    );
}

#[test]
fn rows_can_be_an_argument_of_the_skill_instead() {
    let parameters = json!({ "prompt": "Go", "skill": "a__b", "skill_arguments": { "n": 1 }, "skill_evidence": "rows", "timeout_minutes": 2 });
    let (request, _) = echoed(parameters, json!([{ "user": "root" }]));

    assert_eq!((request.evidence, request.timeout_seconds), (None, 120));
    assert_eq!(
        Vec::from_iter(
            request
                .skill
                .unwrap()
                .arguments
                .into_iter()
                .map(|(name, _)| name)
        ),
        ["n", "rows"]
    );
}

#[test]
fn a_denied_or_lost_session_is_a_named_result() {
    for (error, status) in [
        (Error::Denied("archived".into()), "blocked"),
        (Error::Unavailable("interrupted".into()), "failure"),
    ] {
        let refuse = move |_: Value| Err::<Session, _>(error.clone());
        let report = Harness::new(plugin)
            .parameters(json!({ "prompt": "Go" }))
            .on("chat.session", refuse)
            .run();
        assert_eq!(
            (report.status, &report.output["status"]),
            (Ended::CompletedWithErrors, &json!(status))
        );
    }
}
