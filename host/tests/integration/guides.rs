//! The worked examples of the manual, run as they are written.

use std::path::Path;

use airlock_testkit::forges::{Gitea, TestForge};
use airlock_testkit::{SEIZU_TOKEN, SeizuStandIn};
use serde_json::json;

use crate::support::projects::Market;
use crate::support::*;

/// Follows a guide beside an `airlock dev` that has just started in an empty folder.
#[track_caller]
fn follow(name: &str, host: Host) {
    // The guides back up and restore SQLite's file.
    let host = host.set("AIRLOCK_DATABASE_URL", "");
    std::fs::remove_dir(host.path("data/plugins")).unwrap();
    std::os::unix::fs::symlink("data", host.path(".airlock")).unwrap();
    let host = host.started();
    let guide = Guide::read(&format!("guides/{name}.md"));
    guide.follow(&mut guide.shell(&host));
}

#[test]
fn schedule_a_workflow() {
    follow("schedule-a-workflow", Host::new());
}

#[test]
fn ask_for_approval() {
    follow("ask-for-approval", Host::new());
}

#[test]
fn receive_a_webhook() {
    follow("receive-a-webhook", Host::new());
}

#[test]
fn import_findings() {
    follow("import-findings", Host::new());
}

#[test]
fn back_up_and_restore() {
    follow("back-up-and-restore", Host::new());
}

#[test]
fn check_the_audit_log() {
    follow("check-the-audit-log", Host::new());
}

#[test]
fn share_a_plugin() {
    let registry = OciRegistry::start();
    let host = Host::new().logged_in_to(&registry);
    follow(
        "share-a-plugin",
        host.set("REGISTRY", registry.at("").trim_end_matches('/')),
    );
}

#[test]
fn moving_from_seizu() {
    let nightly = workflow("Nightly digest", &[rows(json!([]))]);
    let seizu = SeizuStandIn::start(&json!({ "workflows": [nightly] }));
    let host = Host::new()
        .set("SEIZU_URL", &seizu.url)
        .set("SEIZU_TOKEN", SEIZU_TOKEN);
    follow("moving", host);
}

#[test]
fn the_first_fix_is_proved_in_a_folder_and_then_on_gitea() {
    follow_first_fix(AIRLOCK.as_ref());
}

/// Follows the first tutorial with this `airlock`.
pub fn follow_first_fix(airlock: &Path) {
    let market = Market::new();
    market
        .registry
        .publish("minimist 1.2.5; minimist 1.2.6; minimist 1.2.8");
    let gitea = Gitea::start();
    let shop = format!("{}/shop", gitea.owner());
    gitea.add_empty(&shop);
    let host = Scene::upgrading().host.in_market(&market);
    let advisory = json!({
        "id": "GHSA-xvch-5gv4-984h",
        "database_specific": { "severity": "CRITICAL" },
        "affected": [{
            "package": { "ecosystem": "npm", "name": "minimist" },
            "ranges": [{ "type": "SEMVER", "events": [{ "introduced": "0" }, { "fixed": "1.2.6" }] }],
        }],
    });
    host.write("advisories/minimist.json", advisory.to_string());

    let registry = format!("{}/npm/", market.registry.url);
    let mut guide = Guide::read("tutorials/first-fix.md");
    guide.replace("acme/shop", &shop);
    let mut shell = guide.shell_with(airlock, &host);
    shell
        .env("HOME", host.path(""))
        .env("AIRLOCK_ADVISORIES", host.path("advisories"))
        .env("GITEA_URL", gitea.url())
        .env("GITEA_TOKEN", gitea.token())
        .env("NPM_CONFIG_REGISTRY", &registry)
        .env("AIRLOCK_SANDBOX_ENV_NPM_CONFIG_REGISTRY", &registry)
        .envs([
            ("GIT_AUTHOR_NAME", "Tester"),
            ("GIT_COMMITTER_NAME", "Tester"),
        ])
        .env("EMAIL", "tester@example.com")
        .env_remove("SANDBOX_AGENT_API_KEY");
    guide.follow(&mut shell);
    assert_eq!(gitea.pulls(&shop).len(), 1);
}
