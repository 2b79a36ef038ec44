use std::time::Duration;

use airlock_sdk::chat::{self, Chat, Evidence, Session, Skill, Status};
use airlock_sdk::{Input, Phase, Result, Row, Value, plugin, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const TIMEOUT_SETTING: &str = "TEMPORAL_CHAT_ACTIVITY_TIMEOUT_SECONDS";

plugin! {
    run: converse,
    phases: [Phase::new("chat").grant(chat::grant(["*"]))],
    settings: [TIMEOUT_SETTING],
    rows_required: false,
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// What the agent is to do
    #[schemars(length(min = 1, max = 32_000), regex(pattern = r"\S"))]
    prompt: String,
    /// The start of the transcript's title [default: Workflow chat]
    session_title: Option<String>,
    /// A stored skill to add to the prompt, as `skillset__skill`
    #[schemars(regex(pattern = r"^\s*$|__"))]
    skill: Option<String>,
    /// The skill's arguments, by name
    #[serde(default)]
    skill_arguments: Row,
    /// The argument of the skill that takes the input rows, as evidence
    skill_evidence: Option<String>,
    /// How long the session may take [default: TEMPORAL_CHAT_ACTIVITY_TIMEOUT_SECONDS]
    #[schemars(range(min = 1, max = 120))]
    timeout_minutes: Option<u64>,
    /// The JSON Schema of one row. The agent must then hand in such rows, which feed the next stage
    output_schema: Option<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// `success`, `partial`, `budget_exhausted`, `blocked` or `failure`
    status: &'static str,
    thread_id: String,
    summary: String,
    error: Option<String>,
    budget: Value,
    /// Only with `output_schema`
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Vec<Value>>,
}

fn converse(input: Input<Parameters, Row>) -> Result<Output> {
    let default_seconds = input
        .setting(TIMEOUT_SETTING)
        .and_then(|seconds| seconds.parse().ok())
        .unwrap_or(600);
    let Parameters {
        prompt,
        session_title,
        skill,
        skill_arguments,
        skill_evidence,
        timeout_minutes,
        output_schema,
    } = input.parameters;
    let mut chat = Chat::new(filled(session_title).unwrap_or("Workflow chat".into()))
        .prompt(prompt)
        .timeout(Duration::from_secs(
            timeout_minutes.map_or(default_seconds, |minutes| minutes * 60),
        ));

    let mut evidence = (!input.rows.is_empty())
        .then(|| Evidence::graph(&input.rows))
        .transpose()?;
    if let Some(name) = filled(skill) {
        let mut skill = skill_arguments
            .into_iter()
            .fold(Skill::new(name), |skill, (name, value)| {
                skill.argument(name, value)
            });
        if let Some(argument) = filled(skill_evidence) {
            skill = skill.evidence(
                argument,
                evidence.take().unwrap_or(Evidence::Graph("[]".into())),
            );
        }
        chat = chat.skill(skill);
    } else if !skill_arguments.is_empty() || filled(skill_evidence).is_some() {
        workflow::report_problem(
            "`skill_arguments` and `skill_evidence` were not used, as there is no `skill`",
        );
    }
    if let Some(evidence) = evidence {
        chat = chat.evidence(evidence);
    }
    if let Some(schema) = &output_schema {
        chat = chat.row_schema(&schema.clone().into());
    }

    let Session {
        status,
        thread_id,
        summary,
        error,
        budget,
        rows,
        ..
    } = Session::or_failed(chat.run())?;
    let status = match status {
        Status::Completed => "success",
        Status::Failed => "failure",
        other => other.name(),
    };
    if let Some(error) = &error {
        workflow::report_problem(format!("{status}: {error}"));
    }
    let rows = output_schema
        .map(|_| rows.iter().map(|row| row.parse()).collect())
        .transpose()?;
    Ok(Output {
        status,
        thread_id,
        summary,
        error,
        budget: budget.parse()?,
        rows,
    })
}

/// A form leaves an unused field empty.
fn filled(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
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
}
