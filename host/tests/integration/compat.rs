//! Tests on reference data that is not in the repository. `make test-compat` runs them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

mod lock_files;
mod reports;

fn reference(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("REFERENCE_DATA").expect("`make test-compat` sets REFERENCE_DATA"))
        .join(name)
}

#[test]
#[ignore = "needs the reference data"]
fn real_advisories_are_digested_correctly() {
    let file = reference("cve-rows.json");
    let rows: Vec<Value> = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let mut by_repo = BTreeMap::<&str, usize>::new();
    for row in rows.iter() {
        *by_repo
            .entry(row["details"]["repo"].as_str().unwrap())
            .or_default() += 1;
    }
    let host = Host::new().started();
    host.drop_in("severity_digest", &built_plugin("severity_digest"));

    let run = host.json(&["run", "severity_digest", "--rows", file.to_str().unwrap()]);
    let by_severity = json!({ "CRITICAL": 23, "HIGH": 26, "MEDIUM": 37, "LOW": 6 });
    assert_eq!(run["status"], "completed");
    assert_eq!(
        run["output"],
        json!({ "total": 92, "by_severity": by_severity, "by_repo": by_repo })
    );
}

#[test]
#[ignore = "needs the reference data"]
fn every_query_of_seizus_sample_passes_the_read_only_guard() {
    fn collect(value: &Value, queries: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            queries.extend(
                inner
                    .as_str()
                    .filter(|text| key == "cypher" && text.contains(' '))
                    .map(str::to_owned),
            );
            if key == "queries" {
                queries.extend(
                    inner
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter_map(|(_, query)| query.as_str())
                        .map(str::to_owned),
                );
            }
            collect(inner, queries);
        }
        for item in value.as_array().into_iter().flatten() {
            collect(item, queries);
        }
    }
    let mut queries = Vec::new();
    collect(&sample(), &mut queries);
    assert!(queries.len() >= 50);
    let activity = |(number, cypher)| {
        json!({
            "type": "query",
            "output": format!("q{number}"),
            "parameters": { "cypher": cypher },
        })
    };
    let host = Host::new().set("TEMPORAL_WORKER_ENABLED", false).started();
    host.write(
        "all.yaml",
        json!({
            "stages": [
                { "activities": queries.iter().enumerate().map(activity).collect::<Vec<_>>() },
            ],
        })
        .to_string(),
    );

    assert_eq!(
        host.json(&["run", "--file", "all.yaml", "--no-wait"])["status"],
        "running"
    );
}

fn sample() -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(reference("seizu-sample.yaml")).unwrap())
        .unwrap()
}

#[test]
#[ignore = "needs the reference data"]
fn seizus_own_client_works_and_replies_fit_its_schemas() {
    let server = Host::new().with_graph().in_production("serve").started();
    let _worker = server.beside("worker");
    let api = server.api();
    let seizu = |arguments: &[&str]| {
        let mut command = std::process::Command::new(airlock_testkit::tool("seizu"));
        command
            .args(arguments)
            .current_dir(server.folder.path())
            .env_clear()
            .env("HOME", server.folder.path())
            .env("COLUMNS", "300");
        let output = command
            .env("SEIZU_API_URL", &server.url)
            .env("SEIZU_TOKEN", &server.settings["AIRLOCK_TOKEN"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let mut config = sample();
    config["workflows"].as_array_mut().unwrap().truncate(2);
    server.write("config.yaml", serde_saphyr::to_string(&config).unwrap());
    assert_mentions(seizu(&["whoami"]), &["admin@example.com"]);
    seizu(&["seed", "--config", "config.yaml"]);
    let again = seizu(&["seed", "--config", "config.yaml"]);
    assert!(again.contains("unchanged"), "{again}");
    assert!(!again.contains("[created]"), "{again}");
    assert!(!again.contains("[updated]"), "{again}");

    let id = api.get("/workflows")["workflows"][1]["workflow_id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_mentions(
        seizu(&["workflows", "list"]),
        &[&id, "CVE counts by severity"],
    );
    assert_mentions(
        seizu(&["workflows", "get", &id]),
        &["CVE counts by severity", "Stages: 2"],
    );
    seizu(&["workflows", "versions", &id]);
    api.await_runs(&id, &["completed"]);
    seizu(&["workflows", "run", &id]);
    api.await_runs(&id, &["completed", "completed"]);

    let described: Value =
        serde_json::from_slice(&std::fs::read(reference("seizu-openapi.json")).unwrap()).unwrap();
    let first = |path: &str, list: &str, key: &str| {
        api.get(path)[list][0][key].as_str().unwrap().to_owned()
    };
    let runs = format!("/workflows/{id}/runs");
    let toolset = first("/toolsets", "toolsets", "toolset_id");
    let skillset = first("/skillsets", "skillsets", "skillset_id");
    let values = [
        (
            "runs/{workflow_id}",
            format!("runs/{}", first(&runs, "runs", "workflow_id")),
        ),
        ("{sq_id}/workflow-runs", format!("{id}/workflow-runs")),
        (
            "{sq_id}",
            api.ok(
                "POST /scheduled-queries",
                &json!({ "name": "old", "cypher": "RETURN 1" }),
            )["scheduled_query_id"]
                .as_str()
                .unwrap()
                .into(),
        ),
        (
            "{role_id}",
            api.ok("POST /roles", &json!({ "name": "none", "permissions": [] }))["role_id"]
                .as_str()
                .unwrap()
                .into(),
        ),
        (
            "{temporal_workflow_id}",
            first(&runs, "runs", "workflow_id"),
        ),
        ("{run_id}", first(&runs, "runs", "run_id")),
        ("{report_id}", first("/reports", "reports", "report_id")),
        (
            "{tool_id}",
            first(&format!("/toolsets/{toolset}/tools"), "tools", "tool_id"),
        ),
        (
            "{skill_id}",
            first(
                &format!("/skillsets/{skillset}/skills"),
                "skills",
                "skill_id",
            ),
        ),
        ("{user_id}", first("/users", "users", "user_id")),
        ("{toolset_id}", toolset),
        ("{skillset_id}", skillset),
        ("{workflow_id}", id.clone()),
        ("{version}", "1".into()),
        ("{version_num}", "1".into()),
    ];
    let served = [
        "me",
        "users",
        "roles",
        "reports",
        "workflows",
        "scheduled-queries",
        "toolsets",
        "skillsets",
    ];
    let mut checked = 0;
    for (path, operations) in described["paths"].as_object().unwrap() {
        let schema =
            &operations["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        if schema.is_object()
            && path
                .split('/')
                .nth(3)
                .is_some_and(|first| served.contains(&first))
        {
            let reply = api.get(
                &values
                    .iter()
                    .fold(path["/api/v1".len()..].to_owned(), |path, (name, value)| {
                        path.replace(name, value)
                    }),
            );
            jsonschema::validate(
                &with(
                    schema.clone(),
                    "components",
                    described["components"].clone(),
                ),
                &reply,
            )
            .unwrap_or_else(|error| panic!("{path}: {error}"));
            checked += 1;
        }
    }
    assert_eq!(checked, 40);
    let schema = json!({
        "$ref": "#/components/schemas/WorkflowRunRequestedResponse",
        "components": described["components"],
    });
    jsonschema::validate(
        &schema,
        &api.ok(&format!("POST /workflows/{id}/run"), &Value::Null),
    )
    .unwrap();

    seizu(&["workflows", "delete", &id, "--yes"]);
    assert_eq!(
        api.send(&format!("GET /workflows/{id}"), &Value::Null).0,
        404
    );
}

#[test]
#[ignore = "needs the reference data"]
fn the_samples_interval_workflows_fire_and_give_their_lines_and_metrics() {
    let now = chrono::Utc::now();
    Server::bolt().cypher(&format!(
        "CREATE (:SyncMetadata {{grouptype: 'CVE', syncedtype: 'recent', lastupdated: {}}}),
                (:CVEMetadata {{id: 'CVE-NEW', base_severity: 'HIGH', base_score: 8.1, description: 'New', published_date: '{}'}}),
                (:CVEMetadata {{id: 'CVE-OLD', base_severity: 'HIGH', published_date: '2020-01-01T00:00:00Z'}})",
        now.timestamp(),
        now.format("%FT%TZ")
    ));
    let agent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    agent
        .set_read_timeout(Some(airlock_testkit::PATIENCE))
        .unwrap();
    let host = Host::new()
        .with_graph()
        .set("STATSD_HOST", "127.0.0.1")
        .set("STATSD_PORT", agent.local_addr().unwrap().port())
        .started();
    let seeded = host.json(&["seed", reference("seizu-sample.yaml").to_str().unwrap()]);
    assert_eq!(seeded["paused"].as_array().unwrap().len(), 2);

    let mut packet = [0; 512];
    let length = agent.recv(&mut packet).unwrap();
    assert_eq!(
        String::from_utf8_lossy(&packet[..length]),
        "cves.count:2|g|#severity:HIGH"
    );
    let line = r#"Recently published HIGH/CRITICAL CVEs row={"id":"CVE-NEW","base_severity":"HIGH","base_score":8.1,"description":"New"}"#;
    await_that("it has fired at once, and again a minute later", || {
        host.log().matches(line).count() == 2
    });
    assert!(!host.log().contains("CVE-OLD"));
}

#[test]
#[ignore = "needs the reference data"]
fn the_samples_cve_workflow_goes_from_the_graph_to_a_report_with_its_own_skill_and_tools() {
    let now = chrono::Utc::now();
    let graph = Server::own_bolt();
    graph.cypher(&format!(
        "CREATE (:SyncMetadata {{grouptype: 'GitHubOrganization', syncedtype: 'GitHubOrganization', groupid: 'acme', lastupdated: {}}}),
                (:CVEMetadata {{id: 'CVE-2026-1', base_severity: 'HIGH', base_score: 8.1, description: 'A flaw in the router'}}),
                (:SecurityIssue {{state: 'open', cve_id: 'CVE-2026-1', created_at: '{}', dependency_package_name: 'acme-router'}})
                -[:FOUND_IN]->(:GitHubRepository {{fullname: 'acme/shop', name: 'shop'}})-[:OWNER]->(:GitHubOrganization {{username: 'acme'}})",
        now.timestamp(),
        now.format("%FT%TZ")
    ));
    let model = ModelStandIn::start(|asked| match asked.results.len() {
        0 => Turn::call("cve_analysis__get_cve", json!({ "cve_id": "CVE-2026-1" })),
        1 => Turn::call(
            "github_security__top_vulnerabilities",
            json!({ "org": "acme", "repos": "acme/shop", "state": "open" }),
        ),
        _ => write_report(asked, 2, cve_report_name(asked)),
    });
    let host = Host::new()
        .with_graph_at(&graph)
        .with_model("anthropic", &model)
        .bundling(&["cve_repo_report"]);
    host.json(&["seed", reference("seizu-sample.yaml").to_str().unwrap()]);

    assert_eq!(
        host.api()
            .await_last_status("New CVEs affecting repositories"),
        "success"
    );
    assert!(
        host.reports()
            .contains(&("CVE Findings – acme/shop".into(), 2))
    );
    let last = model.asked().pop().unwrap();
    assert_mentions(
        &last.prompt,
        &[
            "cve_analysis__get_cve",
            "<untrusted_cve_data",
            "acme-router",
        ],
    );
    assert_mentions(&last.results[0], &[r#""base_score":8.1"#]);
    assert_mentions(&last.results[1], &["acme-router"]);
}

#[test]
#[ignore = "needs the reference data"]
fn real_advisories_give_eight_reports_and_a_second_run_adds_a_version_to_each() {
    let model = ModelStandIn::start(|asked| write_report(asked, 0, cve_report_name(asked)));
    let host = Host::new()
        .with_model("openai", &model)
        .bundling(&["cve_repo_report"]);
    for version in [2, 3] {
        let run = host.airlock(&[
            "run",
            "cve_repo_report",
            "--rows",
            reference("cve-rows.json").to_str().unwrap(),
        ]);
        assert_eq!(run.code, Some(0), "{run:?}");
        assert_eq!(
            host.reports()
                .into_iter()
                .map(|(_, version)| version)
                .collect::<Vec<_>>(),
            [version; 8]
        );
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_spec_pages_agent_chat_example_runs_as_written() {
    Server::bolt()
        .cypher("CREATE (:User {admin: true, email: 'old@example.com', last_login: '2025-03-01'})");
    let page = std::fs::read_to_string(reference("../spec/temporal-workflows.txt")).unwrap();
    let example = page
        .split_once("A worked example:")
        .unwrap()
        .1
        .split_once("The cve_repo_report workflow")
        .unwrap()
        .0;
    let model = ModelStandIn::start(|asked| write_report(asked, 0, "Dormant admin review"));
    let host = Host::new()
        .with_graph()
        .with_model("anthropic", &model)
        .bundling(&["agent_chat"]);
    host.write("example.yaml", example);

    assert_eq!(
        host.json(&["run", "--file", "example.yaml"])["status"],
        "success"
    );
    assert_eq!(host.reports(), [("Dormant admin review".into(), 2)]);
    assert_mentions(
        &model.asked()[0].prompt,
        &["old@example.com", "dormant admin accounts"],
    );
}

#[test]
#[ignore = "needs the reference data"]
fn the_samples_remediation_goes_from_the_graph_to_a_pull_request_with_each_cli() {
    let now = chrono::Utc::now();
    let graph = Server::own_bolt();
    graph.cypher(&format!(
        "CREATE (:SyncMetadata {{grouptype: 'GitHubOrganization', syncedtype: 'GitHubOrganization', groupid: 'acme', lastupdated: {}}}),
                (:SecurityIssue {{state: 'open', created_at: '{}', dependency_package_name: 'acme-router',
                                  dependency_package_ecosystem: 'npm', first_patched_version: '3.1.12'}})
                -[:FOUND_IN]->(:GitHubRepository {{fullname: 'acme/shop', defaultbranch: 'main'}})-[:OWNER]->(:GitHubOrganization)",
        now.timestamp(),
        now.format("%FT%TZ")
    ));
    for cli in ["claude", "codex", "opencode"] {
        let scene = Scene::upgrading().using(cli);
        let scene = Scene {
            host: scene.host.with_graph_at(&graph),
            ..scene
        }
        .started();
        scene
            .host
            .json(&["seed", reference("seizu-sample.yaml").to_str().unwrap()]);

        assert_eq!(
            scene
                .host
                .api()
                .await_last_status("New CVE dependencies requiring remediation"),
            "success",
            "{cli}"
        );
        assert_eq!(
            scene
                .pulls()
                .into_iter()
                .map(|pull| pull.branch)
                .collect::<Vec<_>>(),
            [BRANCH]
        );
        assert_mentions(scene.file("acme/shop", BRANCH, "package.json"), &["3.1.12"]);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn a_seizu_with_the_sample_is_imported_and_its_stand_in_fits_the_schemas() {
    let seizu = airlock_testkit::SeizuStandIn::start(&sample());
    for number in 0..100 {
        seizu.contents().save_report(
            &format!("5{number}"),
            "public",
            &json!({ "name": format!("filler {number}") }),
        );
    }
    let described: Value =
        serde_json::from_slice(&std::fs::read(reference("seizu-openapi.json")).unwrap()).unwrap();
    let paths: Vec<_> = seizu
        .contents()
        .replies
        .keys()
        .filter(|path| !path.starts_with("spaces/") && !path.starts_with("reports/5"))
        .cloned()
        .collect();
    for path in paths {
        let parts: Vec<_> = path.split('/').collect();
        let token = format!("Bearer {}", airlock_testkit::SEIZU_TOKEN);
        let fits = |route: &str| {
            let route: Vec<_> = route.split('/').skip(3).collect();
            route.len() == parts.len()
                && route
                    .iter()
                    .zip(&parts)
                    .all(|(one, other)| one == other || one.starts_with('{'))
        };
        let (_, operations) = described["paths"]
            .as_object()
            .unwrap()
            .iter()
            .find(|(route, _)| fits(route))
            .unwrap();
        let schema =
            operations["get"]["responses"]["200"]["content"]["application/json"]["schema"].clone();
        let (_, reply) = request(
            &format!("GET {}/api/v1/{path}", seizu.url),
            &[("authorization", &token)],
            None,
        );
        jsonschema::validate(
            &with(schema, "components", described["components"].clone()),
            &reply,
        )
        .unwrap_or_else(|error| panic!("{path}: {error}"));
    }
    let host = Host::new()
        .with_graph()
        .set("SEIZU_TOKEN", airlock_testkit::SEIZU_TOKEN)
        .started();
    let left = host.json(&["import", "--from", &seizu.url])["left_behind"].take();
    let is_expected = |line: &Value| {
        ["space ", "toolset \"graph\"", "chat sessions"]
            .iter()
            .any(|start| line.as_str().unwrap().starts_with(start))
    };
    assert!(left.as_array().unwrap().iter().all(is_expected), "{left}");
    assert_eq!(host.reports().len(), 104);
    assert_eq!(
        host.json(&["workflow", "list"]).as_array().unwrap().len(),
        4
    );
    host.json(&["workflow", "resume", "CVE counts by severity"]);
    assert_eq!(
        host.api().await_last_status("CVE counts by severity"),
        "success"
    );
}
