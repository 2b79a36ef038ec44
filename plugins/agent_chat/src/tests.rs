use std::sync::mpsc;

use airlock_sdk::chat::{Evidence, Request, Session, Status as SessionStatus};
use airlock_sdk::testing::{Harness, Report, Status};
use airlock_sdk::{Error, Result, Value, json};

use crate::plugin;

fn completed() -> Session {
    Session::ended(SessionStatus::Completed, None)
}

/// Gives the session that the plugin asks for, with one input row.
fn request_for(parameters: Value) -> Request {
    let (sender, requests) = mpsc::channel();
    Harness::new(plugin)
        .parameters(parameters)
        .rows(json!([{ "details": { "user": "root" } }]))
        .on("chat.session", move |request: Request| {
            sender.send(request).unwrap();
            Ok(completed())
        })
        .run();
    requests.try_recv().unwrap()
}

/// Runs the plugin with a session that ends in this way.
fn report_for(parameters: Value, answer: Result<Session>) -> Report {
    Harness::new(plugin)
        .parameters(parameters)
        .on("chat.session", move |_: Request| answer.clone())
        .run()
}

fn with_blank_skill() -> Value {
    json!({ "prompt": "Review", "skill": " ", "skill_evidence": "" })
}

#[test]
fn rows_go_in_as_evidence_and_never_into_the_prompt() {
    let request = request_for(with_blank_skill());
    let rows = r#"[{"user":"root"}]"#.to_owned();
    assert_eq!(request.evidence, Some(Evidence::Graph(rows)));
    assert_eq!(request.prompt, "Review");
}

#[test]
fn rows_can_be_an_argument_of_the_skill_instead() {
    let request = request_for(json!({
        "prompt": "Go",
        "skill": "a__b",
        "skill_arguments": { "n": 1 },
        "skill_evidence": "rows",
    }));
    let arguments = request.skill.unwrap().arguments;
    let names: Vec<_> = arguments.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["n", "rows"]);
    assert_eq!(request.evidence, None);
}

#[test]
fn a_blank_skill_is_no_skill() {
    assert_eq!(request_for(with_blank_skill()).skill, None);
}

#[test]
fn a_blank_field_of_the_skill_is_no_problem() {
    let report = report_for(with_blank_skill(), Ok(completed()));
    assert_eq!(report.status, Status::Completed);
}

#[test]
fn arguments_without_a_skill_are_a_problem() {
    let parameters = json!({ "prompt": "Go", "skill_arguments": { "n": 1 } });
    let report = report_for(parameters, Ok(completed()));
    assert!(report.problems[0].contains("there is no `skill`"));
}

#[test]
fn the_title_has_a_default() {
    assert_eq!(
        request_for(json!({ "prompt": "Go" })).title,
        "Workflow chat"
    );
}

#[test]
fn the_timeout_is_the_operators_unless_a_parameter_gives_one() {
    for (minutes, seconds) in [(Value::Null, 600), (json!(2), 120)] {
        let request = request_for(json!({ "prompt": "Go", "timeout_minutes": minutes }));
        assert_eq!(request.timeout_seconds, seconds);
    }
}

#[test]
fn a_completed_session_is_a_success() {
    let report = report_for(json!({ "prompt": "Go" }), Ok(completed()));
    assert_eq!(report.output["status"], "success");
}

#[test]
fn the_output_has_rows_only_with_a_schema() {
    let session = Session {
        rows: vec![r#"{"n":1}"#.into()],
        ..completed()
    };
    for (schema, rows) in [(Value::Null, None), (json!({}), Some(json!([{ "n": 1 }])))] {
        let parameters = json!({ "prompt": "Go", "output_schema": schema });
        let report = report_for(parameters, Ok(session.clone()));
        assert_eq!(report.output.get("rows"), rows.as_ref());
    }
}

#[test]
fn a_denied_or_lost_session_is_a_named_result() {
    for (error, status) in [
        (Error::Denied("archived".into()), "blocked"),
        (Error::Unavailable("interrupted".into()), "failure"),
    ] {
        let report = report_for(json!({ "prompt": "Go" }), Err(error));
        assert_eq!(report.status, Status::CompletedWithErrors);
        assert_eq!(report.output["status"], status);
    }
}
