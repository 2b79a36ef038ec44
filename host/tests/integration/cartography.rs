//! A script takes the program's place here. `slow::cartography` runs the real one.

use std::os::unix::fs::PermissionsExt;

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
    host.api().ok("POST /runs", &request(runs))["workflow_id"]
        .as_str()
        .unwrap()
        .to_owned()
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
    eventually("the program's child has ended", || {
        let before = size();
        std::thread::sleep(std::time::Duration::from_millis(700));
        (size() == before).then_some(())
    });
}

#[test]
fn a_module_gets_only_its_own_settings_and_one_that_fails_hides_no_other() {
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
    let host = host.bundling(&["cartography_sync"]);
    let run = |module: &str, params: Value| json!({ "module": module, "params": params });
    let runs = json!([
        run("ontology", json!({})),
        run("gitlab", json!({ "gitlab_url": "https://git.corp/", "gitlab_organization_id": 7 })),
        run("gitlab", json!({ "gitlab_url": "https://gitlab.com@evil.example" })),
        run("okta", json!({})),
        run("syft", json!({ "syft_source": "link" })),
        run("syft", json!({ "syft_source": "../data" })),
        { "module": "own" },
    ]);
    let results = results(&host, &begin(&host, runs));

    assert_eq!(results[0]["status"], "failed");
    assert_eq!(results[0]["exit_code"], 1);
    let printed: Vec<_> = results[1]["output_tail"]
        .as_str()
        .unwrap()
        .lines()
        .filter(|line| {
            !["HOME=", "PWD=", "SHLVL=", "_="]
                .iter()
                .any(|own| line.starts_with(own))
        })
        .collect();
    let arguments = "--neo4j-uri=bolt://graph --selected-modules=gitlab --gitlab-token-env-var=CARTOGRAPHY_GITLAB_TOKEN \
        --gitlab-commits-since-days=90 --gitlab-organization-id=7 --gitlab-url=https://git.corp/";
    assert_eq!(printed, [arguments, "CARTOGRAPHY_GITLAB_TOKEN=***"]);
    let causes = [
        "`gitlab_url` would send",
        "CARTOGRAPHY_OKTA_API_KEY must be set",
        "leaves the allowed folder",
        "leaves the allowed folder",
    ];
    results[2..]
        .iter()
        .zip(causes)
        .for_each(|(result, cause)| assert_mentions(&result["error"], &[cause]));
    assert_mentions(
        &results[6]["output_tail"],
        &[
            "--gitlab-token-env-var=OWN_TOKEN --verbose",
            "OWN_TOKEN=***",
        ],
    );
    assert_eq!(host.effects().len(), 6);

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
    let schema = &host.api().get("/config")["workflow_activity_definitions"]["cartography_sync"]["config_schema"];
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
    assert_mentions(
        host.airlock(&["doctor"]).stdout,
        &["release 9.9", "okta lacks CARTOGRAPHY_OKTA_API_KEY"],
    );
    std::fs::remove_file(host.path("cartography")).unwrap();
    assert_mentions(
        &self::results(&host, &begin(&host, json!([{ "module": "own" }])))[0]["error"],
        &["CARTOGRAPHY_BIN"],
    );
}

#[test]
fn a_timeout_or_a_cancellation_ends_the_whole_group() {
    let host = with_program(Host::new(), PROGRAM)
        .set("CARTOGRAPHY_MODULE_TIMEOUT_SECONDS", 1)
        .bundling(&["cartography_sync"]);
    host.write("hold", "");
    assert_mentions(
        &results(&host, &begin(&host, json!([{ "module": "analysis" }])))[0]["error"],
        &["timed out after 1 s"],
    );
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
    eventually("it has started", || {
        (host.effects().len() == 2).then_some(())
    });
    host.json(&["runs", "cancel", id.as_str().unwrap()]);
    assert_eq!(host.wait(id.as_str().unwrap())["status"], "cancelled");
    await_stillness(&host);
    assert_eq!(host.effects(), ["start analysis"; 2]);
}

#[test]
fn syncs_of_one_module_take_turns_across_workers_and_a_dead_one_gives_way() {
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

    let _others = [(); 2].map(|()| server.beside("worker"));
    let ids = ["analysis", "analysis", "create-indexes"]
        .map(|module| begin(&server, json!([{ "module": module }])));
    eventually("the lock is taken over", || {
        (server.effects().len() == 3).then_some(())
    });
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
