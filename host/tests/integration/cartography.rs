//! A script takes the program's place here. `slow::cartography` runs the real one.

use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

/// Notes its start and its end in `ledger`. While the file `hold` is there, so is it, with a child.
const PROGRAM: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo release 9.9
module=$(echo "$*" | sed 's/.*--selected-modules=\([^ ]*\).*/\1/')
echo "start $module" >>"$HOME/ledger"
(while [ -e "$HOME/hold" ]; do echo >>"$HOME/alive"; sleep 0.1; done) &
wait
echo "$@"; env | sort
echo "end $module" >>"$HOME/ledger"
[ "$module" != ontology ]"#;

pub fn with_program(host: Host, program: &str) -> Host {
    host.write("cartography", program);
    std::fs::set_permissions(host.path("cartography"), PermissionsExt::from_mode(0o755)).unwrap();
    let [home, program] = ["", "cartography"].map(|name| host.path(name).display().to_string());
    host.set("HOME", home)
        .set("CARTOGRAPHY_BIN", program)
        .set("CARTOGRAPHY_NEO4J_URI", "bolt://graph")
        .set("CARTOGRAPHY_SYNC_RETRY_ATTEMPTS", 1)
}

fn request(runs: Value) -> Value {
    json!({ "type": "cartography_sync", "parameters": { "module_runs": runs } })
}

pub fn begin(host: &Host, runs: Value) -> String {
    workflow_id_of(&host.api().ok("POST /runs", &request(runs)))
}

pub fn results(host: &Host, id: &str) -> Vec<Value> {
    let run = host.wait(id);
    run["output"]["stages"]
        .as_array()
        .unwrap_or_else(|| panic!("{run}"))
        .iter()
        .map(|stage| stage["results"][0].clone())
        .collect()
}

fn await_stillness(host: &Host) {
    let size = || std::fs::metadata(host.path("alive")).unwrap().len();
    await_that("the program's child has ended", || {
        let before = size();
        std::thread::sleep(std::time::Duration::from_millis(700));
        size() == before
    });
}

fn run(module: &str, params: Value) -> Value {
    json!({ "module": module, "params": params })
}

/// A host with some of the shipped modules enabled, and one of the operator's own.
static CONFIGURED: SharedHost = SharedHost::new(|| {
    let host = with_program(Host::new(), PROGRAM)
        .set("AIRLOCK_CARTOGRAPHY_MODULES", "modules.yaml")
        .set("CARTOGRAPHY_ENABLED_MODULES", "GitLab, okta,syft,ontology");
    let own = "{selects: gitlab, secrets: {gitlab-token: OWN_TOKEN}, params: {verbose: {type: \
        boolean, default: true}}}";
    host.write(
        "modules.yaml",
        format!(
            "\u{feff}enabled: [own]\r\nfolder: {}\r\nhosts: {{gitlab: \
             [git.corp]}}\r\nmodules: {{own: {own}}}",
            host.path("data").display()
        ),
    );
    std::os::unix::fs::symlink("/etc", host.path("data/link")).unwrap();
    let host = host
        .set("CARTOGRAPHY_GITLAB_TOKEN", "planted-gitlab-token")
        .set("OWN_TOKEN", "planted-own-token")
        .set("CARTOGRAPHY_AWS_PROFILE", "other");
    host.bundling(&["cartography_sync"])
});

/// The results of one sync of seven modules, of which the first fails and four are refused.
static RESULTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let host = CONFIGURED.get();
    let runs = json!([
        run("ontology", json!({})),
        run("gitlab", json!({ "gitlab_url": "https://git.corp/", "gitlab_organization_id": 7 })),
        run("gitlab", json!({ "gitlab_url": "https://gitlab.com@evil.example" })),
        run("okta", json!({})),
        run("syft", json!({ "syft_source": "link" })),
        run("syft", json!({ "syft_source": "../data" })),
        { "module": "own" },
    ]);
    results(&host, &begin(&host, runs))
});

#[test]
fn a_module_that_fails_hides_no_other() {
    assert_eq!(RESULTS[0]["status"], "failed");
    assert_eq!(RESULTS[0]["exit_code"], 1);
    assert_eq!(
        CONFIGURED.get().effects().len(),
        6,
        "three modules start and end"
    );
}

#[test]
fn a_module_gets_only_its_own_settings() {
    let is_the_shells = |line: &str| {
        ["HOME=", "PWD=", "SHLVL=", "_="]
            .iter()
            .any(|own| line.starts_with(own))
    };
    let lines = RESULTS[1]["output_tail"].as_str().unwrap().lines();
    let printed: Vec<&str> = lines.filter(|line| !is_the_shells(line)).collect();
    let arguments = "--neo4j-uri=bolt://graph --selected-modules=gitlab \
        --gitlab-token-env-var=CARTOGRAPHY_GITLAB_TOKEN \
        --gitlab-commits-since-days=90 --gitlab-organization-id=7 --gitlab-url=https://git.corp/";
    assert_eq!(printed, [arguments, "CARTOGRAPHY_GITLAB_TOKEN=***"]);
}

#[test]
fn a_module_with_an_unsafe_or_missing_value_is_not_run() {
    let causes = [
        "`gitlab_url` would send",
        "CARTOGRAPHY_OKTA_API_KEY must be set",
        "leaves the allowed folder",
        "leaves the allowed folder",
    ];
    for (result, cause) in RESULTS[2..].iter().zip(causes) {
        assert_mentions(&result["error"], &[cause]);
    }
}

#[test]
fn an_operators_own_module_gets_the_secret_that_it_names() {
    assert_mentions(
        &RESULTS[6]["output_tail"],
        &[
            "--gitlab-token-env-var=OWN_TOKEN --verbose",
            "OWN_TOKEN=***",
        ],
    );
}

#[test]
fn an_unknown_module_or_parameter_is_refused_before_a_run() {
    let host = CONFIGURED.get();

    for (run, cause) in [
        (run("aws", json!({})), "aws"),
        (run("gitlab", json!({ "neo4j_uri": "x" })), "neo4j_uri"),
        (run("syft", json!({ "syft_source": "--x" })), "syft_source"),
    ] {
        let (status, refusal) = host.api().send(
            "POST /runs",
            &request(json!([{ "module": "analysis" }, run])),
        );
        assert!(status == 400, "{refusal}");
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn only_the_enabled_modules_are_offered() {
    let config = CONFIGURED.get().api().get("/config");
    let schema = &config["workflow_activity_definitions"]["cartography_sync"]["config_schema"];
    let offered = json!([
        "analysis",
        "create-indexes",
        "gitlab",
        "okta",
        "ontology",
        "own",
        "syft"
    ]);
    assert_eq!(
        schema["properties"]["module_runs"]["items"]["properties"]["module"]["enum"],
        offered
    );
}

#[test]
fn doctor_names_what_a_module_lacks() {
    let host = CONFIGURED.get();
    assert_mentions(
        host.airlock(&["doctor"]).stdout,
        &["release 9.9", "okta lacks CARTOGRAPHY_OKTA_API_KEY"],
    );
}

/// Three syncs that cannot finish. The program's child has ended after each.
struct Interruptions {
    timed_out: Value,
    cancelled: Value,
    effects: Vec<String>,
    without_program: Value,
}

static INTERRUPTIONS: LazyLock<Interruptions> = LazyLock::new(|| {
    let host = with_program(Host::new(), PROGRAM)
        .set("CARTOGRAPHY_MODULE_TIMEOUT_SECONDS", 1)
        .bundling(&["cartography_sync"]);
    host.write("hold", "");
    let id = begin(&host, json!([{ "module": "analysis" }]));
    let timed_out = results(&host, &id).remove(0);
    await_stillness(&host);

    let id = host.json(&[
        "run",
        "cartography_sync",
        "--no-wait",
        "--param",
        r#"module_runs=[{"module":"analysis"}]"#,
        "--param",
        "timeout_minutes=9",
    ])["workflow_id"]
        .take();
    await_that("it has started", || host.effects().len() == 2);
    host.json(&["runs", "cancel", id.as_str().unwrap()]);
    let cancelled = host.wait(id.as_str().unwrap());
    await_stillness(&host);
    let effects = host.effects();

    std::fs::remove_file(host.path("cartography")).unwrap();
    let id = begin(&host, json!([{ "module": "analysis" }]));
    let without_program = results(&host, &id).remove(0);
    Interruptions {
        timed_out,
        cancelled,
        effects,
        without_program,
    }
});

#[test]
fn a_timeout_ends_the_whole_group() {
    assert_mentions(&INTERRUPTIONS.timed_out["error"], &["timed out after 1 s"]);
}

#[test]
fn a_cancellation_ends_the_whole_group() {
    assert_eq!(INTERRUPTIONS.cancelled["status"], "cancelled");
    assert_eq!(INTERRUPTIONS.effects, ["start analysis"; 2]);
}

#[test]
fn a_missing_program_is_named_by_its_setting() {
    assert_mentions(
        &INTERRUPTIONS.without_program["error"],
        &["CARTOGRAPHY_BIN"],
    );
}

#[test]
fn syncs_of_one_module_take_turns_even_after_a_worker_dies() {
    let mut server = with_program(Host::new(), PROGRAM)
        .in_production("serve")
        .bundling(&["cartography_sync"]);
    server
        .settings
        .insert("CARTOGRAPHY_BIN".into(), "/absent".into());
    let _without_credentials = server.beside("worker");
    server.settings.extend([
        ("AIRLOCK_WORKER_QUEUES".into(), "cartography".into()),
        (
            "CARTOGRAPHY_BIN".into(),
            server.path("cartography").display().to_string(),
        ),
    ]);
    let mut first = server.beside("worker");
    server.write("hold", "");
    let lost = begin(&server, json!([{ "module": "analysis" }]));
    server.await_effect("start analysis");
    first.stop("KILL");
    await_stillness(&server);

    let _others = [server.beside("worker"), server.beside("worker")];
    let ids = ["analysis", "analysis", "create-indexes"]
        .map(|module| begin(&server, json!([{ "module": module }])));
    await_that("the lock is taken over", || server.effects().len() == 3);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(
        server.effects(),
        ["start analysis", "start create-indexes", "start analysis"]
    );
    std::fs::remove_file(server.path("hold")).unwrap();
    assert!(
        ids.iter()
            .all(|id| results(&server, id)[0]["status"] == "completed")
    );
    let turns: Vec<_> = server
        .effects()
        .into_iter()
        .filter(|effect| effect.ends_with("analysis"))
        .collect();
    assert_eq!(
        turns[1..],
        [
            "start analysis",
            "end analysis",
            "start analysis",
            "end analysis"
        ]
    );
    assert_mentions(&results(&server, &lost)[0]["error"], &["interrupted"]);
}
