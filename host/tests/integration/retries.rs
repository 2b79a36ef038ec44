//! `airlock runs retry`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::*;

#[test]
fn a_retry_starts_at_the_failed_stage_with_what_was_stored() {
    let host = Host::new().scripted();
    host.install("flaky", &Scripted::named("flaky").build());
    let flaky = json!({
        "type": "flaky",
        "input": "first",
        "output": "flaky",
        "parameters": { "steps": [{ "rows": null }] },
    });
    let first = scripted(
        "first",
        json!([held("open", "first"), { "output": [{ "details": { "details": { "n": 1 } } }] }]),
    );
    let stages = [
        vec![first],
        vec![
            flaky,
            scripted("sibling", json!([probe("read", "sibling")])),
        ],
        vec![scripted("last", json!([probe("read", "last")]))],
    ];
    host.write(
        "three.yaml",
        json!({ "stages": stages.map(|activities| json!({ "activities": activities })) })
            .to_string(),
    );
    let id = host.json(&["run", "--file", "three.yaml", "--no-wait"])["workflow_id"]
        .as_str()
        .unwrap()
        .to_owned();
    host.await_effect("open first");
    assert_mentions(
        host.airlock(&["runs", "retry", &id]).refusal(),
        &["has not ended"],
    );
    host.json(&["plugin", "disable", "flaky"]);
    host.open("first");
    assert_eq!(host.wait(&id)["status"], "failed");

    let too_soon = host.json(&["runs", "retry", &id]);
    assert_mentions(&too_soon["error"], &["flaky is disabled"]);
    host.json(&["plugin", "enable", "flaky"]);
    let again = host.json(&["runs", "retry", too_soon["workflow_id"].as_str().unwrap()]);
    assert_eq!(again["status"], "success", "{again}");
    assert_eq!(
        again["output"]["flaky"],
        json!([[{ "details": { "n": 1 } }]]),
        "{again}"
    );
    assert_eq!(host.effects(), ["open first", "read sibling", "read last"]);
    assert_mentions(
        host.airlock(&["runs", "retry", &id]).refusal(),
        &["was started before"],
    );
    assert_mentions(
        host.airlock(&["runs", "retry", again["workflow_id"].as_str().unwrap()])
            .refusal(),
        &["nothing in it failed"],
    );
}

#[test]
fn the_retry_of_a_remediation_repeats_only_its_failed_group() {
    let desk = Desk::start();
    let is_mended = Arc::new(AtomicBool::new(false));
    let mended = is_mended.clone();
    let scene = Scene::new(move |prompt| {
        if prompt.contains("left-pad") && !mended.load(Ordering::Relaxed) {
            "true"
        } else {
            UPGRADE
        }
        .into()
    });
    let scene = scene.set("AIRLOCK_WEBHOOK_PAGER", &desk.url).started();
    let found = rows(json!([
        advisory("acme-router", "3.1.12"),
        advisory("left-pad", "1.3.0"),
        advisory("acme-router", "3.1.4")
    ]));
    let fixing = workflow(
        "fixing",
        &[
            found,
            json!({ "type": REMEDIATION, "input": "found", "output": "fixes" }),
        ],
    );
    scene
        .host
        .api()
        .create(&with(fixing, "on_failure", json!({ "webhook": "pager" })));
    let first = scene.host.json(&["run", "--workflow", "fixing"]);
    assert_eq!(first["status"], "success_with_errors", "{first}");
    assert_eq!(scene.pulls().len(), 1, "{first}");

    is_mended.store(true, Ordering::Relaxed);
    let again = scene
        .host
        .json(&["runs", "retry", first["workflow_id"].as_str().unwrap()]);
    let calls = scene.host.audit(again["workflow_id"].as_str().unwrap());
    let count = |action: &str| calls.iter().filter(|line| line.contains(action)).count();
    assert_eq!(count("sandbox.agent"), 1, "{again}");
    assert_eq!(count("forge.find_obstacle"), 1, "{again}");
    assert_eq!(scene.pulls().len(), 2, "{again}");
    assert_eq!(scene.host.api().await_last_status("fixing"), "success");
    assert_eq!(desk.seen("body").len(), 1);
    assert_mentions(&desk.seen("body")[0], &["left-pad in acme/shop"]);
}

#[test]
fn a_plugin_that_was_run_by_itself_gets_only_its_failed_rows_again() {
    let model = ModelStandIn::start(|asked| match cve_report_name(asked) {
        name if name.ends_with("shop") => write_report(asked, 0, name),
        _ => Turn::say("No."),
    });
    let host = Host::new()
        .with_model("openai", &model)
        .bundling(&["cve_repo_report"]);
    let first = host.run_plugin(
        "cve_repo_report",
        json!({}),
        json!([{ "repo": "acme/shop" }, { "repo": "acme/api" }]),
    );
    let again = host.json(&["runs", "retry", first["workflow_id"].as_str().unwrap()]);
    assert_eq!(
        again["output"]["per_repo"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| &one["repo"])
            .collect::<Vec<_>>(),
        ["acme/api"]
    );
}

#[test]
fn rows_that_succeeded_reach_a_later_stage_that_had_failed() {
    let model = ModelStandIn::start(|asked| match cve_report_name(asked) {
        name if name.ends_with("shop") => write_report(asked, 0, name),
        _ => Turn::say("No."),
    });
    let host = Host::new()
        .with_model("openai", &model)
        .bundling(&["cve_repo_report"]);
    host.install("scripted", &Scripted::named("scripted").build());
    for failure in ["panic", "problem"] {
        let stages = [
            rows(json!([{ "repo": "acme/shop" }, { "repo": "acme/api" }])),
            json!({ "type": "cve_repo_report", "input": "found", "output": "reports" }),
            scripted("last", json!([{ failure: "not today" }])),
        ];
        host.api().create(&workflow(failure, &stages));
        let first = host.json(&["run", "--workflow", failure]);
        let asked = model.asked().len();
        let again = host.json(&["runs", "retry", first["workflow_id"].as_str().unwrap()]);
        assert_mentions(&again["error"], &["not today"]);
        assert_eq!(model.asked().len(), asked);
    }
}
