//! Rolling back, pausing everything, and handing a workflow over.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_rollback_withdraws_an_update_until_it_is_approved_again() {
    let mut host = Host::new().scripted();
    assert_mentions(
        host.airlock(&["plugin", "rollback", "scripted"]).refusal(),
        &["no earlier version"],
    );
    assert_eq!(
        host.drop_in(
            "scripted",
            &Scripted::named("scripted")
                .with("/version", json!("2"))
                .build()
        )["state"],
        "ready"
    );
    let harmful = host.begin(json!([held("open", "before"), probe("read", "after")]));
    host.await_effect("open before");
    assert_mentions(
        host.browser().get("/plugins/scripted").html,
        &["Roll back to"],
    );
    assert_mentions(
        &host.json(&["plugin", "rollback", "scripted"])[1],
        &["awaiting_approval", "rolled back"],
    );
    host.open("before");
    assert_denied(&host.results_of(&harmful)[1], "not approved");
    host.stop("TERM");
    host.start();
    assert_eq!(host.results(json!([{ "version": null }])), json!(["1"]));
    host.json(&["plugin", "approve", "scripted", "--yes"]);
    assert_eq!(host.results(json!([{ "version": null }])), json!(["2"]));
}

#[test]
fn while_all_schedules_are_paused_only_a_request_starts_a_run() {
    let host = Host::new().started();
    let api = host.api();
    host.json(&["schedules", "pause"]);
    let timed = api.create(&with(
        workflow("timed", &[rows(json!([]))]),
        "schedule",
        json!({ "type": "hourly", "interval_hours": 1 }),
    ));
    let next = api.create(&workflow("next", &[rows(json!([]))]));
    api.create(&with(
        workflow("asked", &[rows(json!([]))]),
        "trigger_workflows",
        json!(["next"]),
    ));
    assert_eq!(
        host.json(&["run", "--workflow", "asked"])["status"],
        "success"
    );
    api.await_runs(&next, &["skipped"]);
    api.await_runs(&timed, &[]);
    assert_mentions(host.browser().get("/").html, &["All schedules are paused"]);
    assert_eq!(
        host.browser()
            .post("/schedules/enabled", &[("enabled", "true")])
            .status,
        303
    );
    api.await_runs(&timed, &["completed"]);
}

#[test]
fn a_workflow_changes_hands_only_when_its_current_offer_is_accepted() {
    let host = Host::new().in_production("serve").started();
    let _worker = host.beside("worker");
    let [leaver, heir] =
        ["leaver", "heir"].map(|name| host.api_as(&jwt(name, "seizu-admin", json!({}))));
    let nightly = workflow("nightly", &[rows(json!([]))]);
    let heir_id = heir.get("/me")["user"]["user_id"].take();
    let id = leaver.create(&nightly);
    let accept = |by: &Caller, version: u64| {
        by.send(
            &format!("POST /workflows/{id}/accept"),
            &json!({ "version": version }),
        )
    };
    assert_eq!(accept(&heir, 1).0, 403);
    host.json(&["workflow", "offer", "nightly", "heir@example.com"]);
    leaver.ok(&format!("PUT /workflows/{id}"), &nightly);
    assert_eq!(
        [accept(&heir, 1).0, accept(&heir, 2).0, accept(&leaver, 2).0],
        [409, 409, 403]
    );

    host.json(&["user", "archive", "leaver@example.com"]);
    host.json(&["workflow", "offer", "nightly", "heir@example.com"]);
    let status = || -> Value { host.json(&["run", "--workflow", "nightly"])["status"].take() };
    assert_eq!(status(), "failed");
    assert_eq!(accept(&heir, 2).1["created_by"], heir_id);
    assert_eq!(status(), json!("success"));
}
