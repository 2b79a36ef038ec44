//! Starts runs over the REST API, and sees what they did.

use serde_json::{Value, json};

use super::{Host, await_that, eventually};

/// Gives the workflow ID of a run, as the API or the command line shows it.
#[track_caller]
pub fn workflow_id_of(run: &Value) -> String {
    let id = run["workflow_id"].as_str();
    id.unwrap_or_else(|| panic!("this is not a run: {run}"))
        .to_owned()
}

impl Host {
    /// Starts a plugin, and gives the workflow ID.
    pub fn begin_plugin(&self, name: &str, parameters: Value, rows: Value) -> String {
        let request = json!({ "type": name, "parameters": parameters, "rows": rows });
        workflow_id_of(&self.api().ok("POST /runs", &request))
    }

    /// Runs a plugin, and gives the run once it has ended.
    pub fn run_plugin(&self, name: &str, parameters: Value, rows: Value) -> Value {
        self.wait(&self.begin_plugin(name, parameters, rows))
    }

    /// Starts `scripted` with these steps and rows, and gives the workflow ID.
    pub fn begin_with_rows(&self, steps: Value, rows: Value) -> String {
        self.begin_plugin("scripted", json!({ "steps": steps }), rows)
    }

    /// Starts `scripted` with the targets `acme/shop` and `acme/api`, and gives the workflow ID.
    pub fn begin(&self, steps: Value) -> String {
        let rows = json!([{ "repo": "acme/shop" }, { "details": { "repo": "Acme/API" } }]);
        self.begin_with_rows(steps, rows)
    }

    /// Gives a run once it has ended. It waits out a child that has yet to start, and an outage of
    /// the store or of Temporal.
    pub fn wait(&self, id: &str) -> Value {
        let line = format!("GET /runs/{id}?wait_ms=1000");
        eventually(&format!("the run {id} has ended"), || {
            let (status, run) = self.api().send(&line, &Value::Null);
            match status {
                200 if run["status"] == "running" => None,
                200 => Some(run),
                404 | 500.. => None,
                _ => panic!("{line}: {status} {run}"),
            }
        })
    }

    /// Gives the result of each step of a run that must complete.
    #[track_caller]
    pub fn results_of(&self, id: &str) -> Value {
        let mut run = self.wait(id);
        assert_eq!(run["status"], "completed", "{run}");
        run["output"].take()
    }

    /// Runs `scripted`, which must complete, and gives the result of each step.
    #[track_caller]
    pub fn results(&self, steps: Value) -> Value {
        self.results_of(&self.begin(steps))
    }

    /// Gives the audit records of a run and its children.
    pub fn audit_records(&self, id: &str) -> Vec<Value> {
        serde_json::from_value(self.api().get(&format!("/runs/{id}/audit"))).unwrap()
    }

    /// Gives each audit record of a run as `phase action target outcome`.
    pub fn audit(&self, id: &str) -> Vec<String> {
        let line = |record: &Value| {
            let keys = ["phase", "action", "target", "outcome"];
            keys.map(|key| record[key].as_str().unwrap_or("-"))
                .join(" ")
        };
        self.audit_records(id).iter().map(line).collect()
    }

    /// Gives what the probe has really done, in order.
    pub fn effects(&self) -> Vec<String> {
        let ledger = std::fs::read_to_string(self.path("ledger")).unwrap_or_default();
        ledger.lines().map(str::to_owned).collect()
    }

    /// Waits until the probe has had this effect.
    pub fn await_effect(&self, effect: &str) {
        await_that(effect, || self.effects().iter().any(|line| line == effect));
    }

    /// Lets the calls that are `held` under this label end.
    pub fn open(&self, label: &str) {
        self.write(label, "");
    }
}
