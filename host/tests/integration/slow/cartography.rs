//! The real program.

use airlock_testkit::{BOLT_PASSWORD, BOLT_USER, repository};
use serde_json::{Map, Value, json};

use crate::cartography::{begin, results, with_program};
use crate::support::*;

fn with_folder(host: Host) -> Host {
    for name in ["aibom", "docker-scout", "syft", "trivy"] {
        std::fs::create_dir_all(host.path(&format!("files/reports/{name}"))).unwrap();
    }
    host.write(
        "modules.yaml",
        format!("folder: {}", host.path("files").display()),
    );
    host.set("AIRLOCK_CARTOGRAPHY_MODULES", "modules.yaml")
}

#[test]
#[ignore = "slow"]
fn one_definition_fills_the_graph_and_reads_it_and_a_watch_fires() {
    let graph = Server::own_bolt();
    let host = with_folder(Host::new())
        .with_graph_at(&graph)
        .set(
            "CARTOGRAPHY_BIN",
            repository()
                .join(".tools/cartography/bin/cartography")
                .display(),
        )
        .set(
            "CARTOGRAPHY_NEO4J_URI",
            format!("bolt://{}", graph.address()),
        )
        .set("CARTOGRAPHY_NEO4J_USER", BOLT_USER)
        .set("CARTOGRAPHY_NEO4J_PASSWORD", BOLT_PASSWORD)
        .set("WORKFLOW_WATCH_POLL_SECONDS", 1)
        .bundling(&["cartography_sync", "row_count"]);
    host.write(
        "files/reports/syft/image.json",
        r#"{"artifacts": [{"id": "a", "name": "left-pad", "version": "1.3.0", "type": "npm"}]}"#,
    );
    host.api().create(&with(
        workflow("watcher", &[rows(json!([]))]),
        "watch_scans",
        json!([{}]),
    ));
    let stages = [
        json!({
            "type": "cartography_sync",
            "output": "synced",
            "parameters": { "module_runs": [{ "module": "create-indexes" }, { "module": "syft" }] },
        }),
        json!({
            "type": "query",
            "output": "found",
            "parameters": { "cypher": "MATCH (p:SyftPackage) RETURN p.id AS id" },
        }),
        json!({ "type": "row_count", "input": "found", "output": "counted" }),
    ];
    let run = host.run_definition(&workflow("fill", &stages)).json();

    assert_eq!(
        [
            &run["status"],
            &run["output"]["found"],
            &run["output"]["counted"]
        ],
        [
            &json!("success"),
            &json!([{ "id": "npm|left-pad|1.3.0" }]),
            &json!(1)
        ],
        "{run}"
    );
    // Modules that read files write no sync record, so this is Cartography's own code for one.
    let record = "import sys, time, neo4j, cartography.util as util
session = neo4j.GraphDatabase.driver(sys.argv[1], auth=(sys.argv[2], sys.argv[3])).session()
util.merge_module_sync_metadata(session, 'Files', 'local', 'SyftPackage', int(time.time()), util.get_stats_client('test'))";
    let login = [&host.settings["NEO4J_URI"], BOLT_USER, BOLT_PASSWORD];
    let wrote = std::process::Command::new(repository().join(".tools/cartography/bin/python"))
        .args(["-c", record])
        .args(login)
        .output()
        .unwrap();
    assert!(wrote.status.success(), "{wrote:?}");
    assert_eq!(host.api().await_last_status("watcher"), "success");
}

/// Parses its arguments as the program does, and runs nothing.
const PARSER: &str = "import sys, typer, cartography.cli as cli, cartography.sync as sync
typer.main.get_command(cli.CLI()._build_app(cli._parse_selected_modules_from_argv(sys.argv))).make_context('cartography', sys.argv[1:])
assert next(flag for flag in sys.argv if flag.startswith('--selected')).split('=')[1] in sync.TOP_LEVEL_MODULES";

#[test]
#[ignore = "slow"]
fn the_real_parser_takes_every_flag_of_every_module() {
    let python = repository().join(".tools/cartography/bin/python");
    let mut host = with_folder(with_program(
        Host::new(),
        &format!("#!{}\n{PARSER}", python.display()),
    ));
    let registry =
        std::fs::read_to_string(repository().join("host/capabilities/cartography/modules.yaml"))
            .unwrap();
    let registry: Map<String, Value> = serde_saphyr::from_str(&registry).unwrap();
    let entries = |module: &Value, key: &str| module[key].as_object().cloned().unwrap_or_default();
    let mut runs = Vec::new();
    for (name, module) in &registry {
        for setting in ["secrets", "optional_secrets"]
            .iter()
            .flat_map(|key| entries(module, key).into_values())
        {
            host.settings
                .insert(setting.as_str().unwrap().into(), "secret".into());
        }
        for file in entries(module, "files").values() {
            host.write(&format!("files/{}", file.as_str().unwrap()), "");
        }
        let value = |parameter: &Value| match parameter["type"].as_str() {
            Some("boolean") => json!(true),
            Some("list") => parameter["choices"].clone(),
            Some("integer") => json!(1),
            _ => parameter
                .get("default")
                .or(parameter["choices"].get(0))
                .cloned()
                .unwrap_or(json!("1")),
        };
        runs.push(json!({
            "module": name,
            "params": Value::from_iter(
                entries(module, "params").iter().map(|(name, parameter)| (name, value(parameter))),
            ),
        }));
    }
    host.write(
        "modules.yaml",
        json!({
            "folder": host.path("files"),
            "hosts": Value::from_iter(registry.keys().map(|name| (name, json!(["1"])))),
        })
        .to_string(),
    );
    let host = host.bundling(&["cartography_sync"]);
    let id = begin(&host, runs.into());
    host.patiently(&["runs", "show", &id, "--wait"]);

    let results = results(&host, &id);
    assert_eq!(
        results
            .iter()
            .filter(|result| result["status"] != "completed")
            .map(|result| [&result["module"], &result["error"]])
            .collect::<Vec<_>>(),
        [[&Value::Null; 2]; 0]
    );
    assert_eq!(results.len(), 52);
}
