//! Hosts that talk to the scripted model.

use airlock_testkit::model::{Asked, MODEL_KEY, ModelStandIn, Turn};
use serde_json::{Value, json};

use super::Host;

impl Host {
    /// `provider` is `anthropic` or `openai`. The model costs a dollar for a million tokens.
    pub fn with_model(self, provider: &str, model: &ModelStandIn) -> Self {
        self.set("CHAT_LLM_PROVIDER", provider)
            .set("CHAT_LLM_MODEL", "scripted")
            .set("CHAT_LLM_BASE_URL", format!("{}/v1", model.url()))
            .set("CHAT_LLM_API_KEY", MODEL_KEY)
            .set("AIRLOCK_MODEL_PRICES", "scripted*=1/1")
    }

    /// Runs `agent_chat` on these rows, and gives its output. The run's status must agree with it.
    #[track_caller]
    pub fn chat_about(&self, parameters: Value, rows: Value) -> Value {
        let started = self.api().ok(
            "POST /runs",
            &json!({ "type": "agent_chat", "parameters": parameters, "rows": rows }),
        );
        let mut run = self.wait(started["workflow_id"].as_str().unwrap());
        assert_eq!(
            run["status"],
            if run["output"]["status"] == "success" {
                "completed"
            } else {
                "completed_with_errors"
            },
            "{run}"
        );
        super::with(
            run["output"].take(),
            "workflow_id",
            run["workflow_id"].take(),
        )
    }

    #[track_caller]
    pub fn chat(&self, prompt: &str) -> Value {
        self.chat_about(json!({ "prompt": prompt }), Value::Null)
    }

    /// Each report's name and version.
    pub fn reports(&self) -> Vec<(String, u64)> {
        let pair = |report: &Value| {
            (
                report["name"].as_str().unwrap().to_owned(),
                report["current_version"].as_u64().unwrap(),
            )
        };
        let mut reports: Vec<_> = self
            .json(&["reports", "list"])
            .as_array()
            .unwrap()
            .iter()
            .map(pair)
            .collect();
        reports.sort();
        reports
    }
}

/// The steps of a model that adds a version to a report, after `earlier` other tool calls.
pub fn write_report(asked: &Asked, earlier: usize, name: &str) -> Turn {
    let config = json!({
        "rows": [
            {
                "name": "Today",
                "panels": [{ "type": "markdown", "w": 12, "markdown": "Upgrade now." }],
            },
        ],
    });
    match (
        asked.results.len() - earlier,
        &asked.last_result()["report_id"],
    ) {
        (0, _) => Turn::call("reports__create", json!({ "name": name })),
        (1, id @ Value::String(_)) => Turn::call(
            "reports__create_version",
            json!({ "report_id": id, "config": config, "keep_rows": true }),
        ),
        _ => Turn::say(format!("Finished: {}", asked.last_result())),
    }
}

/// The report that a CVE skill asks for.
pub fn cve_report_name(asked: &Asked) -> &str {
    let from = &asked.prompt[asked.prompt.find("CVE Findings – ").unwrap()..];
    &from[..from.find(['"', '`']).unwrap()]
}
