//! Hosts that talk to the scripted model.

use airlock_testkit::model::{Asked, MODEL_KEY, ModelStandIn, Turn};
use serde_json::{Value, json};

use super::{Host, with};

impl Host {
    /// Connects it to a model that costs a dollar for a million tokens. `provider` is `anthropic`
    /// or `openai`.
    pub fn with_model(self, provider: &str, model: &ModelStandIn) -> Self {
        self.set("CHAT_LLM_PROVIDER", provider)
            .set("CHAT_LLM_MODEL", "scripted")
            .set("CHAT_LLM_BASE_URL", format!("{}/v1", model.url()))
            .set("CHAT_LLM_API_KEY", MODEL_KEY)
            .set("AIRLOCK_MODEL_PRICES", "scripted*=1/1")
    }

    /// Runs `agent_chat` on these rows, and gives its output with the run's `workflow_id` added.
    /// The run's status must agree with the output's.
    #[track_caller]
    pub fn chat_about(&self, parameters: Value, rows: Value) -> Value {
        let mut run = self.run_plugin("agent_chat", parameters, rows);
        let expected_status = match run["output"]["status"].as_str() {
            Some("success") => "completed",
            _ => "completed_with_errors",
        };
        assert_eq!(run["status"], expected_status, "{run}");
        with(
            run["output"].take(),
            "workflow_id",
            run["workflow_id"].take(),
        )
    }

    /// Runs `agent_chat` with no rows.
    #[track_caller]
    pub fn chat(&self, prompt: &str) -> Value {
        self.chat_about(json!({ "prompt": prompt }), Value::Null)
    }

    /// Gives each report's name and version, in the order of their names.
    pub fn reports(&self) -> Vec<(String, u64)> {
        let mut reports = Vec::new();
        for report in self.json(&["reports", "list"]).as_array().unwrap() {
            let name = report["name"].as_str().unwrap().to_owned();
            let version = report["current_version"].as_u64().unwrap();
            reports.push((name, version));
        }
        reports.sort();
        reports
    }
}

/// Gives the next turn of a model that adds a version to a report, after `earlier` other tool
/// calls.
pub fn write_report(asked: &Asked, earlier: usize, name: &str) -> Turn {
    let own_calls = asked.results.len() - earlier;
    if own_calls == 0 {
        return Turn::call("reports__create", json!({ "name": name }));
    }
    let last_result = asked.last_result();
    let report_id = &last_result["report_id"];
    if own_calls > 1 || !report_id.is_string() {
        return Turn::say(format!("Finished: {last_result}"));
    }
    let panel = json!({ "type": "markdown", "w": 12, "markdown": "Upgrade now." });
    let config = json!({ "rows": [{ "name": "Today", "panels": [panel] }] });
    let version = json!({ "report_id": report_id, "config": config, "keep_rows": true });
    Turn::call("reports__create_version", version)
}

/// Finds the name of the report that a CVE skill asks for.
pub fn cve_report_name(asked: &Asked) -> &str {
    let start = asked.prompt.find("CVE Findings – ").unwrap();
    let rest = &asked.prompt[start..];
    let end = rest.find(['"', '`']).unwrap();
    &rest[..end]
}
