//! Moving in from Seizu.

use airlock_testkit::{SEIZU_TOKEN, SeizuStandIn};
use serde_json::{Value, json};

use crate::support::*;

fn hourly(name: &str) -> Value {
    with(
        workflow(name, &[rows(json!([]))]),
        "schedule",
        json!({ "type": "hourly", "interval_hours": 1 }),
    )
}

fn counts(summary: &Value) -> [usize; 3] {
    ["created", "updated", "unchanged"].map(|key| summary[key].as_array().unwrap().len())
}

#[test]
fn an_import_can_be_repeated_at_any_point_without_loss() {
    let broken = workflow(
        "broken",
        &[json!({ "type": "query", "output": "a", "parameters": { "cypher": "CREATE (n)" } })],
    );
    let seizu = SeizuStandIn::start(&json!({
        "workflows": [
            with(hourly("first"), "trigger_workflows", json!(["102"])),
            hourly("second"),
            broken,
        ],
    }));
    let report = |name: String, text: usize| {
        json!({
            "name": name,
            "rows": [{ "name": text.to_string(), "panels": [] }],
        })
    };
    for number in 0..101 {
        let first_version = report(format!("report {number}"), 0);
        seizu
            .contents()
            .save_report(&format!("5{number}"), "public", &first_version);
    }
    for text in 1..25 {
        let version = report("report 0".into(), text);
        seizu.contents().save_report("50", "public", &version);
    }
    seizu
        .contents()
        .save_report("6", "private", &report("private".into(), 0));
    seizu.contents().save(
        "roles",
        "9",
        &json!({ "role_id": "9", "name": "auditor", "permissions": ["reports:read"] }),
    );
    let host = Host::new().started();
    let import = ["import", "--from", &seizu.url];
    assert_mentions(host.airlock(&import).refusal(), &["401", "SEIZU_TOKEN"]);
    let host = host.set("SEIZU_TOKEN", SEIZU_TOKEN);
    assert_eq!(
        counts(&host.json(&[&import[..], &["--dry-run"]].concat())),
        [105, 0, 0]
    );
    assert_eq!(host.reports().len(), 0);

    seizu.contents().requests_left = Some(40);
    assert_mentions(
        host.airlock(&import).refusal(),
        &["502", "running it again"],
    );
    seizu.contents().requests_left = None;
    let resumed = host.json(&import);
    let [created, _, unchanged] = counts(&resumed);
    assert!(created + unchanged == 105, "{resumed}");
    assert!(unchanged > 20, "{resumed}");
    assert_mentions(&resumed["left_behind"], &["broken", "part of Seizu itself"]);
    let versions = host.api().get("/reports/50/versions")["versions"].take();
    assert_eq!(versions.as_array().unwrap().len(), 25);
    assert_eq!(versions[0]["config"]["rows"][0]["name"], "24");
    assert_mentions(&versions[24], &["2026-03-01T08:15:00", "From Seizu"]);
    assert_eq!(host.reports().len(), 101);
    assert_eq!(host.api().send("GET /reports/6", &Value::Null).0, 404);

    let listed = host.json(&["workflow", "list"]);
    let named = |name: &str| {
        listed
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["name"] == name)
            .unwrap()
    };
    assert_eq!(named("first")["enabled"], json!(false));
    assert_eq!(
        named("first")["trigger_workflows"][0],
        named("second")["workflow_id"]
    );
    host.json(&["workflow", "resume", "second"]);
    assert_eq!(host.api().await_last_status("second"), "success");

    seizu.contents().save(
        "workflows",
        "102",
        &with(hourly("renamed"), "workflow_id", json!("102")),
    );
    seizu
        .contents()
        .save_report("51", "public", &report("report 1".into(), 1));
    seizu
        .contents()
        .save_report("52", "private", &report("report 2".into(), 1));
    let again = host.json(&import);
    assert_eq!(counts(&again), [0, 2, 102]);
    assert_eq!(host.api().send("GET /reports/52", &Value::Null).0, 404);
    assert_mentions(&again["left_behind"], &["renamed", "its own version"]);
}

#[test]
fn a_workflow_that_was_seeded_paused_is_paused_only_once() {
    let host = Host::new().started();
    host.write(
        "seed.yaml",
        json!({ "workflows": [hourly("timed")] }).to_string(),
    );
    let seed = || counts(&host.json(&["seed", "seed.yaml", "--paused"]));
    assert_eq!(seed(), [1, 0, 0]);
    assert_eq!(seed(), [0, 0, 1]);
    assert_eq!(host.json(&["workflow", "list"])[0]["enabled"], json!(false));
    host.json(&["workflow", "resume", "timed"]);
    assert_eq!(seed(), [0, 0, 1]);
}

#[test]
fn doctor_names_the_settings_of_seizu_that_have_no_effect() {
    let host = Host::new();
    host.write(
        ".env",
        "CHAT_LLM_PLANNER_MODEL=x\nSANDBOX_ENABLED=true\n\
         CHAT_LLM_TEMPERATURE=1\nSANDBOX_AGENT_API_KEY_COMMAND=true\n",
    );
    let checks = host.json(&["doctor"]);
    let idle = checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["name"] == "seizu")
        .map(|check| check["detail"].as_str().unwrap().split(' ').next().unwrap());
    assert_eq!(
        idle.collect::<Vec<_>>(),
        ["CHAT_LLM_PLANNER_MODEL", "SANDBOX_ENABLED"]
    );
}
