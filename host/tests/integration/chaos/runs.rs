//! The kinds of run in the mix, and how each must end.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::faults::Fault;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Query,
    Family,
    /// An agent of the probe's, and then a write.
    Costly,
    Chat,
    Remediation,
}

pub struct Started {
    pub id: String,
    kind: Kind,
}

impl Cluster {
    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("label-{}-", self.labels)
    }

    pub fn begin(&mut self, request: Value) -> String {
        let server = [&self.scene.host, &self.second_server][self.dice.below(2)];
        server.api().ok("POST /runs", &request)["workflow_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn begin_steps(&mut self, plugin: &str, steps: Value) -> String {
        self.begin(json!({ "type": plugin, "parameters": { "steps": steps } }))
    }

    /// Gives its label too. A slow one waits for its model's first reply, and has begun to by now.
    pub fn begin_chat(&mut self, manner: &str) -> (String, String) {
        let label = self.label();
        let id = self.begin(json!({
            "type": "agent_chat",
            "parameters": { "prompt": format!("Write {label} {manner}") },
        }));
        await_that("the model is asked", || {
            manner.is_empty()
                || self
                    .model
                    .asked()
                    .iter()
                    .any(|asked| asked.prompt.contains(&label))
        });
        self.sensitive_runs.push(id.clone());
        (id, label)
    }

    pub fn begin_remediation(&mut self) -> String {
        let row = advisory(&self.label(), "1.0.0");
        let id = self.begin(
            json!({ "type": REMEDIATION, "parameters": { "max_open_prs": 1000 }, "rows": [row] }),
        );
        self.sensitive_runs.push(id.clone());
        id
    }

    /// The last of them are still in flight when it returns.
    pub fn begin_batch(&mut self, count: usize) -> Vec<Started> {
        let begin = |_| {
            let label = self.label();
            let pause = json!({ "sleep": self.dice.below(3000) });
            let (kind, id) = match self.dice.below(100) {
                0..2 => (Kind::Remediation, self.begin_remediation()),
                2..8 => (Kind::Chat, self.begin_chat("").0),
                8..25 => (
                    Kind::Costly,
                    self.begin_steps(
                        "scripted",
                        json!([
                            { "enter": "agent" },
                            pause,
                            probe("agent", &label),
                            { "enter": "push" },
                            probe("publish", &label),
                        ]),
                    ),
                ),
                25..35 => {
                    let child = json!({
                        "child": { "steps": [{ "acquire": 1 }, pause, probe("open", &label)] },
                    });
                    (
                        Kind::Family,
                        self.begin(json!({
                            "definition": workflow(
                                "family",
                                &[rows(json!([])), scripted("done", json!([child]))],
                            ),
                        })),
                    )
                }
                _ => (
                    Kind::Query,
                    self.begin_steps(
                        "scripted",
                        json!([
                            probe("read", &label),
                            pause,
                            { "query": "RETURN 1 AS n" },
                        ]),
                    ),
                ),
            };
            Started { id, kind }
        };
        (0..count).map(begin).collect()
    }

    pub fn ended(&self, id: &str) -> Value {
        eventually(&format!("{id} has ended"), || {
            let (status, run) = self
                .second_server
                .api()
                .send(&format!("GET /runs/{id}?wait_ms=5000"), &Value::Null);
            (status == 200 && run["status"] != "running").then_some(run)
        })
    }

    /// It must have succeeded, unless the fault can touch its kind and its result names that.
    pub fn judge(&self, Started { id, kind }: &Started, fault: &Fault) {
        let run = self.ended(id);
        let is_clean = match kind {
            Kind::Query => run["output"] == json!(["ok", "ok", [{ "n": 1 }]]),
            Kind::Costly => run["output"] == json!(["ok", "ok", "ok", "ok", "ok"]),
            Kind::Family => run["output"]["done"][0][2] == json!({ "handle": 0 }),
            Kind::Chat => run["status"] == "completed",
            Kind::Remediation => {
                run["output"]["per_dependency"][0]["ci_status"] == "failures_commented"
            }
        };
        let is_named = fault.touches.contains(kind)
            && fault
                .causes
                .iter()
                .any(|cause| run.to_string().contains(cause));
        assert!(is_clean || is_named, "after {}: {run}", fault.name);
    }
}
