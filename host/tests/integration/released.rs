//! What each release made, and every later one must still open.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

const RECORDINGS: [&str; 3] = ["agent_chat", "cve_dependency_remediation", "ticket_once"];

/// The fixtures of one release, by its version.
#[derive(Clone, Copy)]
pub struct Release(&'static str);

const V0_1: Release = Release("0.1.0");
const V0_2: Release = Release("0.2.0");

impl Release {
    /// Gives the release that this code will be, whose fixtures may still be recorded.
    pub fn upcoming() -> Self {
        Self(env!("CARGO_PKG_VERSION"))
    }

    pub fn fixture(self, name: &str) -> PathBuf {
        let fixtures = airlock_testkit::repository().join("host/tests/fixtures");
        fixtures.join(self.0).join(name)
    }

    /// Gives the path of a fixture that is about to be recorded. None is ever replaced.
    pub fn new_fixture(self, name: &str) -> String {
        let path = self.fixture(name);
        assert!(!path.exists(), "{} is recorded already", path.display());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path.display().to_string()
    }

    /// Gives the component of its remediation plugin.
    fn remediation_plugin(self) -> Vec<u8> {
        let recording = std::fs::read(self.fixture(&format!("{REMEDIATION}.json"))).unwrap();
        let recording: Value = serde_json::from_slice(&recording).unwrap();
        BASE64_STANDARD
            .decode(recording["component"].as_str().unwrap())
            .unwrap()
    }
}

/// Gives the component of a remediation plugin that knows of no proofs or holds.
pub fn first_remediation_plugin() -> Vec<u8> {
    V0_1.remediation_plugin()
}

#[test]
fn the_histories_of_each_release_replay_on_its_compiled_plugins() {
    let host = Host::new();
    for release in [V0_1, V0_2] {
        for name in RECORDINGS {
            let recording = release.fixture(&format!("{name}.json"));
            let recording = recording.to_str().unwrap();
            let replayed = host.airlock(&["plugin", "replay", recording, "--data", "data"]);
            assert!(
                replayed.stdout.contains(r#"return {"output""#),
                "{replayed:?}"
            );
        }
    }
}

/// Checks that a host has all that `record_release` stored, and can go on with it.
#[track_caller]
fn assert_is_whole(host: Host) {
    let host = host.started();
    assert_eq!(
        Vec::from_iter(host.plugins().iter().map(|entry| entry["state"].clone())),
        ["ready"; 2]
    );
    assert_eq!(host.reports(), [("Findings".into(), 2)]);
    let verified = host.airlock(&["audit", "verify"]);
    assert_eq!(verified.code, Some(0), "{verified:?}");
    let run = host.json(&["run", "--workflow", "tickets"]);
    assert_eq!(
        run["output"]["tickets"],
        json!({ "opened": [], "already_open": [1] }),
        "{run}"
    );
}

/// Prepares a host with a release's SQLite file, and the plugins that it served.
fn with_store_of(release: Release) -> Host {
    let host = Host::new().set("AIRLOCK_DATABASE_URL", "");
    std::fs::copy(release.fixture("airlock.db"), host.path("data/airlock.db")).unwrap();
    for served in host.with_store(async |store| store.served_plugins().await) {
        host.write(
            &format!("data/plugins/{}", served.file),
            host.with_store(async |store| store.component(&served.digest).await),
        );
    }
    host
}

#[test]
fn the_store_of_0_1_opens_whole_and_its_plugins_still_load() {
    assert_is_whole(with_store_of(V0_1));
}

#[test]
fn the_store_of_0_2_opens_whole_and_its_plugins_still_load() {
    assert_is_whole(with_store_of(V0_2));
}

#[test]
fn the_backup_of_0_2_restores_whole() {
    let host = Host::new();
    let backup = V0_2.fixture("backup.gz");
    let restored = host.airlock(&["restore", backup.to_str().unwrap(), "--data", "data"]);
    assert_eq!(restored.code, Some(0), "{restored:?}");
    assert_is_whole(host);
}

#[test]
fn the_receipt_of_0_2_still_verifies() {
    let host = Host::new().set("PATH", std::env::var("PATH").unwrap());
    let [bundle, receipt, key] = ["shop.bundle", "receipt.json", "receipt.pub"]
        .map(|name| V0_2.fixture(name).display().to_string());
    let mut cloning = host.command("git".as_ref(), &["clone", "--quiet", &bundle, "shop"]);
    assert!(cloning.status().unwrap().success());

    let verified = host.airlock(&[
        "receipt", "verify", &receipt, "--repo", "shop", "--key", &key,
    ]);

    assert_eq!(verified.code, Some(0), "{verified:?}");
    assert_mentions(&verified.stdout, &["util 1.0.0 to 1.0.6"]);
}

/// Has a release's remediation plugin upgrade a package, and gives its result.
fn remediate_with(release: Release) -> Value {
    let mut scene = Scene::upgrading();
    scene.host.start();
    scene
        .host
        .install(REMEDIATION, &release.remediation_plugin());
    scene.remediate_router()
}

#[test]
fn the_remediation_plugin_of_0_1_still_opens_a_pull_request() {
    let result = remediate_with(V0_1);
    assert_eq!(result["ci_status"], "passed", "{result}");
    assert_eq!(result.get("proof"), None, "this is the old plugin");
}

#[test]
fn the_remediation_plugin_of_0_2_still_opens_a_pull_request() {
    let result = remediate_with(V0_2);
    assert_eq!(result["ci_status"], "passed", "{result}");
}

#[test]
#[ignore = "writes the fixtures of a new version"]
fn record_release() {
    let release = Release::upcoming();
    let model = ModelStandIn::start(|asked| write_report(asked, 0, "Findings"));
    let desk = Desk::start();
    let scene = Scene::upgrading();
    let mut scene = Scene {
        host: scene.host.with_model("anthropic", &model).bundling(&[
            REMEDIATION,
            "agent_chat",
            "cartography_sync",
        ]),
        ..scene
    };
    let host = &scene.host;
    host.install("ticket_once", &built_plugin("ticket_once"));
    host.allow(&desk, &[]);
    let tickets = json!({ "type": "ticket_once", "input": "found", "output": "tickets", "parameters": { "url": desk.url } });
    host.api().create(&workflow(
        "tickets",
        &[rows(json!([advisory("a", "1")])), tickets],
    ));
    let runs = [
        (host.chat("Write the report"), ""),
        (
            host.run_plugin(
                REMEDIATION,
                json!({}),
                json!([advisory("acme-router", "3.1.12")]),
            ),
            ":child:1",
        ),
        (
            host.json(&["run", "--workflow", "tickets"]),
            ":stage:2:activity:1:tickets:ticket_once",
        ),
    ];
    for (name, (run, below)) in RECORDINGS.iter().zip(runs) {
        let id = format!("{}{below}", workflow_id_of(&run));
        let file = release.new_fixture(&format!("{name}.json"));
        host.json(&["plugin", "replay", &id, "--save", &file, "--data", "data"]);
    }
    scene.host.stop("TERM");
    // These two are in their recordings already.
    for table in ["plugin_versions", "plugins", "approvals", "components"] {
        let large = format!(
            "SELECT digest FROM components WHERE manifest LIKE '%\"agent_chat\"%' OR manifest LIKE '%\"{REMEDIATION}\"%'"
        );
        scene
            .host
            .sql(&format!("DELETE FROM {table} WHERE digest IN ({large})"));
    }
    let store = release.new_fixture("airlock.db");
    scene.host.sql(&format!("VACUUM INTO '{store}'"));
    let backup = release.new_fixture("backup.gz");
    scene.host.json(&["backup", &backup, "--data", "data"]);
}
