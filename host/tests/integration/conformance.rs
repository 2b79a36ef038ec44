//! The cases that the SDK's harness runs too, on the real driver.

#[path = "../../testkit/plugins/conformance/src/expectations.rs"]
mod expectations;

use std::collections::BTreeMap;

use airlock_testkit::forges::ForgeStandIn;
use serde_json::{Value, json};

use crate::support::*;
use expectations::{Case, Ending, Expectations};

#[test]
fn every_case_ends_as_expected_on_the_real_driver() {
    let expectations = Expectations::read();
    // The gate denies every call to GitHub. One that slipped through would go here.
    let github = ForgeStandIn::github();
    let mut host = Host::new()
        .with_graph()
        .set("AIRLOCK_GITHUB_URL", github.api_url())
        .set("CHAT_LLM_PROVIDER", "mock");
    for (name, value) in &expectations.settings {
        host = host.set(name, value);
    }
    let host = host.started();
    host.install("conformance", &built_plugin("conformance"));
    let api = host.api();

    let mut ids = BTreeMap::new();
    for (name, case) in &expectations.cases {
        ids.insert(name.as_str(), start(&api, name, case));
    }
    expectations.assert_all(|name, case| {
        let id = &ids[name];
        if case.cancel {
            cancel_once_waiting(&api, id);
        }
        await_ending(&api, id)
    });
}

/// Starts a case, and gives its workflow ID.
fn start(api: &Caller, name: &str, case: &Case) -> String {
    let request = json!({
        "type": "conformance",
        "parameters": case.parameters(name),
        "rows": case.rows,
    });
    let started = api.ok("POST /runs", &request);
    started["workflow_id"].as_str().unwrap().to_owned()
}

fn cancel_once_waiting(api: &Caller, id: &str) {
    eventually("the run has logged that it waits", || logs(api, id).pop());
    api.ok(&format!("POST /runs/{id}/cancel"), &Value::Null);
}

fn await_ending(api: &Caller, id: &str) -> Ending {
    let run = eventually(&format!("{id} has ended"), || {
        let run = api.get(&format!("/runs/{id}?wait_ms=5000"));
        (run["status"] != "running").then_some(run)
    });
    let errors = run["error"].as_str().unwrap_or_default();
    Ending {
        status: run["status"].as_str().unwrap().to_owned(),
        output: run["output"].clone(),
        errors: errors.lines().map(str::to_owned).collect(),
        logs: logs(api, id),
    }
}

fn logs(api: &Caller, id: &str) -> Vec<String> {
    let page = api.get(&format!("/runs/{id}/events"));
    let events = page["events"].as_array().unwrap();
    events
        .iter()
        .filter(|event| event["kind"] == "log")
        .map(|event| event["message"].as_str().unwrap().to_owned())
        .collect()
}
