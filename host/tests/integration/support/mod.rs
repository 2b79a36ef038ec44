mod agent;
mod desk;
mod host;
mod inside;
mod openapi;
mod pages;
mod rest;
mod scene;

use serde_json::{Value, json};

pub use agent::{cve_report_name, write_report};
pub use airlock_testkit::model::{MODEL_KEY, ModelStandIn, Turn};
pub use airlock_testkit::{Scripted, Server, built_plugin, eventually};
pub use desk::{DESK_TOKEN, Desk};
pub use host::{AIRLOCK, Host};
pub use inside::new_postgres_database;
pub use rest::{Caller, jwt, request};
pub use scene::{
    BRANCH, REMEDIATION, Scene, UPGRADE, advisory, agent, assert_no_secret, checkout, command,
};

pub fn probe(action: &str, label: &str) -> Value {
    json!({ "probe": { "action": action, "label": label } })
}

/// A call whose effect lasts until `Host::open(label)`.
pub fn held(action: &str, label: &str) -> Value {
    json!({ "probe": { "action": action, "label": label, "until": label } })
}

/// A stored workflow of one activity in each stage.
pub fn workflow(name: &str, activities: &[Value]) -> Value {
    json!({
        "name": name,
        "stages": activities.iter().map(|activity| json!({ "activities": [activity] })).collect::<Vec<_>>(),
    })
}

pub fn rows(rows: Value) -> Value {
    json!({ "type": "rows", "output": "found", "parameters": { "rows": rows } })
}

pub fn scripted(output: &str, steps: Value) -> Value {
    json!({ "type": "scripted", "output": output, "parameters": { "steps": steps } })
}

pub fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

#[track_caller]
pub fn assert_denied(result: &Value, reason: &str) {
    assert_mentions(result, &["Denied", reason]);
}
