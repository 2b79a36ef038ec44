//! `serve` and `worker`, and what keeps a long-lived installation sound.

use airlock_runs::{Temporal, TemporalSettings};
use serde_json::{Value, json};

use crate::support::*;

fn get(host: &Host, path: &str) -> (u16, Value) {
    request(&format!("GET {}{path}", host.url), &[], None)
}

#[test]
fn any_server_and_any_worker_will_do() {
    let first = Host::new().in_production("serve").scripted();
    let second = first.beside("serve");
    let mut doomed = first.beside("worker");
    let id = second.begin(json!([probe("open", "before"), { "sleep": 3000 }, { "version": null }]));
    doomed.await_effect("open before");
    assert_eq!(doomed.stop("TERM"), Some(0));
    let worker = first.beside("worker");
    assert_eq!(first.results_of(&id)[2], "1");

    assert_eq!(
        [&first, &worker].map(|host| [get(host, "/healthz").0, get(host, "/readyz").0]),
        [[200, 200]; 2]
    );
    assert_mentions(
        get(&worker, "/metrics").1.as_str().unwrap(),
        &[r#"airlock_runs_total{type="scripted",status="completed"} 1"#],
    );
    assert_eq!(get(&worker, "/api/v1/me").0, 404);
    assert!(
        first
            .log()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
    assert!(first.log().contains("the plugin is ready"));
}

#[test]
fn outside_dev_an_update_inherits_approval_only_if_the_operator_allows_that() {
    let mut host = Host::new().in_production("serve").scripted();
    let update = host.drop_in(
        "scripted",
        &Scripted::named("scripted")
            .with("/version", json!("2"))
            .build(),
    );
    assert_mentions(&update, &["awaiting_approval", "AIRLOCK_UPDATABLE_PLUGINS"]);
    host.stop("TERM");

    let plugins = host
        .set("AIRLOCK_UPDATABLE_PLUGINS", "scripted")
        .started()
        .plugins();
    assert_eq!(plugins.len(), 1);
    assert_eq!(plugins[0]["version"], "2");
    assert_eq!(plugins[0]["state"], "ready");
}

#[test]
fn a_queue_that_another_system_polls_is_given_up_and_refused() {
    use temporalio_client::tonic::IntoRequest;
    use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
    use temporalio_common::protos::temporal::api::workflowservice::v1::PollWorkflowTaskQueueRequest;

    let mut host = Host::new().started();
    let address = host.settings["TEMPORAL_ADDRESS"].clone();
    let name = host.settings["TEMPORAL_TASK_QUEUE"].clone();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let settings = TemporalSettings {
        address,
        namespace: "default".into(),
        task_queue: name.clone(),
        api_key: None,
        tls: None,
    };
    let temporal = runtime.block_on(Temporal::connect(settings)).unwrap();
    let task_queue = Some(TaskQueue {
        name,
        ..Default::default()
    });
    let poll = PollWorkflowTaskQueueRequest {
        namespace: "default".into(),
        task_queue,
        identity: "7@seizu-worker".into(),
        ..Default::default()
    };
    // Many polls, as a real worker makes: a queue has several partitions, and only the root's
    // pollers are listed.
    for _ in 0..32 {
        let mut service = temporal.service();
        let poll = poll.clone();
        runtime.spawn(async move { service.poll_workflow_task_queue(poll.into_request()).await });
    }
    eventually("Temporal knows the poller", || {
        runtime.block_on(temporal.check_queue_is_ours()).err()
    });

    host.await_log("7@seizu-worker");
    assert_eq!(host.stop("0"), Some(1));
    assert_mentions(
        host.airlock(&["worker"]).refusal(),
        &["7@seizu-worker", "TEMPORAL_TASK_QUEUE"],
    );
}

#[test]
fn saving_works_while_temporal_is_down_and_the_schedule_follows() {
    let port = airlock_testkit::free_port();
    let folder = tempfile::tempdir().unwrap();
    let temporal = Server::own_temporal(port, folder.path());
    let host = Host::new()
        .set("TEMPORAL_ADDRESS", temporal.address())
        .set("TEMPORAL_WORKER_ENABLED", false)
        .set("WORKFLOW_RECONCILE_SECONDS", 1)
        .started();
    drop(temporal);
    let api = host.api();
    let saved = api.ok(
        "POST /workflows",
        &with(
            workflow("timed", &[rows(json!([]))]),
            "schedule",
            json!({ "type": "cron", "cron": "@yearly" }),
        ),
    );
    let path = format!("/workflows/{}", saved["workflow_id"].as_str().unwrap());
    assert_ne!(saved["schedule_sync_status"], "synced");
    assert_eq!(
        [
            api.send(&format!("DELETE {path}"), &Value::Null).0,
            get(&host, "/readyz").0
        ],
        [503, 503]
    );

    let _temporal = Server::own_temporal(port, folder.path());
    eventually("the schedule is made", || {
        (api.get(&path)["schedule_sync_status"] == "synced").then_some(())
    });
}

#[test]
fn retention_removes_old_data_but_nothing_that_an_open_run_needs() {
    let mut host = Host::new().scripted();
    let large = || json!([{ "text": "x".repeat(9000) }]);
    let ended = host.begin_with_rows(json!([probe("read", "ended"), { "rows": null }]), large());
    let open = host.begin_with_rows(json!([held("open", "work"), { "rows": null }]), large());
    host.results_of(&ended);
    host.await_effect("open work");
    host.sql("UPDATE blobs SET stored_at = 0");
    host.sql(&format!(
        "UPDATE run_events SET stored_at = 0 WHERE root = '{ended}'"
    ));
    host.sql("UPDATE audit SET recorded_at = 0");
    host.open("work");
    host.results_of(&open);
    let sleeping = host.begin_with_rows(
        json!([probe("read", "asleep"), { "sleep": 3_600_000 }]),
        large(),
    );
    host.await_effect("read asleep");
    host.stop("TERM");
    host.sql(&format!(
        "UPDATE blobs SET stored_at = 0 WHERE root = '{sleeping}'"
    ));
    host.sql("UPDATE audit SET recorded_at = 0");
    host.start();

    eventually("the old records are gone", || {
        (host.audit(&ended).is_empty() && host.audit(&open).is_empty()).then_some(())
    });
    assert_mentions(&host.wait(&ended)["error"], &["AIRLOCK_KEEP_VALUES_DAYS"]);
    assert_eq!(host.results_of(&open)[1].clone(), large());
    assert_eq!(host.audit(&sleeping).len(), 1);
    host.airlock(&["runs", "cancel", &sleeping]);
    assert_eq!(host.wait(&sleeping)["status"], "cancelled");
}
