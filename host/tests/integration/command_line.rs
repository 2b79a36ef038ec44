use std::sync::LazyLock;

use airlock_testkit::forges::{ForgeStandIn, TestForge};
use airlock_testkit::free_port;
use serde_json::{Value, json};

use crate::support::*;

fn with_digest() -> Host {
    let host = Host::new().started();
    host.drop_in("severity_digest", &built_plugin("severity_digest"));
    host
}

/// The same host, for the tests that need not be the only ones to start a run.
static DIGEST_HOST: SharedHost = SharedHost::new(with_digest);

/// What `airlock run --json` printed for one row.
static PRINTED_RUN: LazyLock<Output> = LazyLock::new(|| {
    let host = DIGEST_HOST.get();
    host.write(
        "rows.json",
        r#"[{"details": {"repo": "a/b", "severity": "LOW"}}]"#,
    );
    host.airlock(&[
        "run",
        "severity_digest",
        "--rows",
        "rows.json",
        "--param",
        "pause_seconds=1",
        "--json",
    ])
});

#[test]
fn run_prints_its_data_on_stdout() {
    let run = &*PRINTED_RUN;
    let shown = run.json();
    assert_eq!(
        shown.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["workflow_id", "run_id", "status", "output", "error"]
    );
    assert_eq!(run.code, Some(0));
    assert_eq!(
        shown["output"],
        json!({ "total": 1, "by_severity": { "LOW": 1 }, "by_repo": { "a/b": 1 } })
    );
}

#[test]
fn run_prints_its_progress_on_stderr() {
    assert_mentions(&PRINTED_RUN.stderr, &["0/1 pausing for 1 s"]);
}

#[test]
fn runs_show_prints_what_run_printed() {
    let host = DIGEST_HOST.get();
    let shown = PRINTED_RUN.json();
    assert_eq!(
        host.json(&["runs", "show", shown["workflow_id"].as_str().unwrap()]),
        shown
    );
}

#[test]
fn rows_read_the_same_however_they_were_saved() {
    let host = DIGEST_HOST.get();
    let lines = "{\"severity\": \"LOW\", \"repo\": \"é/b\"}\r\n\r\n{\"details\": \
        {\"severity\": \"low\", \"repo\": \"é/b\"}}\r\n";
    let utf16: Vec<u8> = format!("\u{FEFF}{lines}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        lines.as_bytes(),
        format!("\u{FEFF}{lines}").as_bytes(),
        &utf16,
    ] {
        host.write("rows", saved);
        let output = host.json(&["run", "severity_digest", "--rows", "rows"])["output"].take();
        assert_eq!(
            output,
            json!({ "total": 2, "by_severity": { "LOW": 2 }, "by_repo": { "é/b": 2 } })
        );
    }
}

#[test]
fn bad_input_is_refused_by_name_before_a_run_starts() {
    let host = with_digest();
    host.write("good", "[]");
    host.write("empty", "\n");
    host.write("broken", "{}\n{\"a\": }\n");
    host.write("latin1", b"[{\"repo\": \"\xE9\"}]");
    host.write(
        "typo.yaml",
        "stages:\n  - activities:\n      - type: log\n        outptu: x\n",
    );
    for (arguments, expected) in [
        (
            "run severity_digest --rows good --param pause_seconds=soon",
            "parameter `pause_seconds`: \"soon\" is not of type \"integer\"",
        ),
        (
            "run severity_digest --rows good --param pause_seconds=-1",
            "parameter `pause_seconds`",
        ),
        (
            "run severity_digest --rows good --param pause",
            "must look like NAME=VALUE",
        ),
        ("run severity_digest", "needs rows"),
        ("run severity_digest --rows empty", "write [] for no rows"),
        ("run severity_digest --rows broken", "line 2"),
        ("run severity_digest --rows latin1", "save it as UTF-8"),
        ("run severity_digest --rows absent", "cannot read absent"),
        ("run --file typo.yaml", "line 4"),
        ("run", "required"),
        ("runs show nothing", "there is no run"),
        ("plugin approve nothing", "no activity type"),
        ("plugin inspect good", "not a WebAssembly file"),
    ] {
        assert_mentions(
            host.airlock(&arguments.split(' ').collect::<Vec<_>>())
                .refusal(),
            &[expected],
        );
    }
    assert_eq!(host.json(&["runs", "list"]), json!([]));
}

#[test]
fn plugin_list_prints_the_hosts_entries() {
    let host = DIGEST_HOST.get();
    let listed = host.json(&["plugin", "list"]);

    assert_eq!(listed[0]["name"], "severity_digest");
    assert_eq!(listed, json!(host.plugins()));
}

#[test]
fn inspect_needs_no_server() {
    let host = Host::new();
    host.write("lookup.wasm", built_plugin("graph_lookup"));

    assert_mentions(
        host.airlock(&["plugin", "inspect", "lookup.wasm"]).stdout,
        &["graph_lookup 0.", "cypher", "(required)", "query.read"],
    );
}

#[test]
fn dev_refuses_a_foreign_host_or_origin() {
    let host = DIGEST_HOST.get();
    for (headers, status) in [
        ("Host: 127.0.0.1:9", "200"),
        ("Host: LOCALHOST:9\r\nOrigin: http://localhost:9", "200"),
        ("Host: evil.example", "403"),
        ("Host: localhost.evil.example", "403"),
        ("Host: localhost:9\r\nOrigin: http://localhost:3000", "403"),
        ("Host: localhost:9\r\nOrigin: null", "403"),
    ] {
        let response = host.http(&format!("GET /healthz HTTP/1.1\r\n{headers}"), "");
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")),
            "{headers}: {response}"
        );
    }
}

#[test]
fn an_unreachable_temporal_is_named_with_its_address() {
    let address = format!("127.0.0.1:{}", free_port());
    let host = Host::new()
        .set("TEMPORAL_ADDRESS", &address)
        .set("AIRLOCK_TEMPORAL_WAIT_SECONDS", 0);

    assert_mentions(
        host.airlock(&["dev", "--port", "0"]).refusal(),
        &[
            &format!("cannot reach Temporal at {address}"),
            "TEMPORAL_ADDRESS",
        ],
    );
}

#[test]
fn an_unreachable_host_is_named_with_its_address() {
    let mut host = Host::new();
    host.url = format!("http://127.0.0.1:{}", free_port());

    assert_mentions(
        host.airlock(&["runs", "list"]).refusal(),
        &[&host.url, "airlock dev"],
    );
}

#[test]
fn a_missing_namespace_is_named() {
    assert_mentions(
        Host::new()
            .set("TEMPORAL_NAMESPACE", "absent")
            .set("AIRLOCK_TEMPORAL_WAIT_SECONDS", 0)
            .airlock(&["dev", "--port", "0"])
            .refusal(),
        &["namespace absent"],
    );
}

/// The checks of a `doctor` that has no token, and is given a folder with a broken policy.
static CHECKS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let server = PRODUCTION_HOST.get();
    let mut beside = Host::new();
    beside.url.clone_from(&server.url);
    beside.settings.clone_from(&server.settings);
    beside.settings.remove("AIRLOCK_TOKEN");
    beside.write("data/policy.yaml", "secrets: [");
    serde_json::from_value(beside.json(&["doctor", "--data", "data"])).unwrap()
});

fn check(name: &str) -> &'static Value {
    CHECKS.iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn doctor_finds_the_sandbox_in_order_with_no_agent() {
    let scene = Scene::upgrading().set("SANDBOX_AGENT_API_KEY", "");
    let checks: Vec<Value> = serde_json::from_value(scene.host.json(&["doctor"])).unwrap();
    let sandbox = checks.iter().find(|check| check["name"] == "sandbox");
    assert_mentions(sandbox.unwrap(), &["\"ok\"", "only package managers"]);
}

#[test]
fn doctor_needs_no_token() {
    assert_mentions(check("plugins"), &["unused", "token"]);
}

#[test]
fn doctor_reads_the_policy_of_the_folder_that_it_is_given() {
    assert_mentions(check("http"), &["failed", "policy.yaml"]);
}

#[test]
fn smoke_does_not_pass_with_nothing_to_prove() {
    assert_mentions(
        Host::new()
            .set("SMOKE_PROXY", 0)
            .airlock(&["smoke"])
            .refusal(),
        &["--repo"],
    );
}

#[test]
fn doctor_passes_when_every_service_answers() {
    let scene = Scene::upgrading();
    let gitlab = ForgeStandIn::gitlab();
    let doctor = crate::cartography::with_program(scene.host, "#!/bin/sh")
        .set("AIRLOCK_FORGE_LAB_KIND", gitlab.kind())
        .set("AIRLOCK_FORGE_LAB_URL", gitlab.url())
        .set("AIRLOCK_FORGE_LAB_TOKEN", gitlab.token())
        .with_graph()
        .started()
        .airlock(&["doctor", "--json"]);

    assert_eq!(doctor.code, Some(0));
    assert_eq!(
        doctor
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|check| &check["status"])
            .collect::<Vec<_>>(),
        ["ok"; 16]
    );
}

#[test]
fn one_data_folder_serves_one_host() {
    assert_mentions(
        DIGEST_HOST
            .get()
            .airlock(&["dev", "--data", "data", "--port", "0"])
            .refusal(),
        &["another `airlock dev`"],
    );
}

#[test]
fn a_host_without_a_worker_only_starts_runs() {
    let mut host = Host::new()
        .set("TEMPORAL_WORKER_ENABLED", "False")
        .scripted();
    let id = host.begin(json!([]));
    assert_eq!(host.history(&id).events.len(), 2);
    assert_eq!(host.stop("TERM"), Some(0));
    host.settings.remove("TEMPORAL_WORKER_ENABLED");
    host.start();

    assert_eq!(host.results_of(&id), json!([]));
}

#[test]
fn a_workflow_that_airlock_did_not_start_is_left_alone() {
    let host = Host::new().started();
    let queue = &host.settings["TEMPORAL_TASK_QUEUE"];
    host.temporal(&[
        "workflow",
        "start",
        "--type",
        "seizu_configured_workflow",
        "--task-queue",
        queue,
        "--workflow-id",
        queue,
        "--input",
        "{}",
    ]);
    host.await_log("cannot read the workflow's input as Airlock's");

    assert_mentions(
        host.airlock(&["runs", "cancel", queue]).refusal(),
        &["there is no run"],
    );
    assert!(
        !host
            .history(queue)
            .events
            .last()
            .unwrap()
            .is_final_wf_execution_event()
    );
}

#[test]
fn doctor_and_the_start_warn_of_a_dropped_dollar_and_of_a_misspelt_setting() {
    let host = Host::new();
    host.write(
        ".env",
        "AIRLOCK_METRICS_TOKEN=abc$de\nREMEDIATION_USE_FROK=true\n",
    );
    let host = host.started();
    let warnings = [
        "AIRLOCK_METRICS_TOKEN in .env has a `$`",
        "did you mean REMEDIATION_USE_FORK?",
    ];
    assert_mentions(host.log(), &warnings);
    assert_mentions(host.airlock(&["doctor"]).stdout, &warnings);
}
