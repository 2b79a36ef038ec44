//! From a scan to a fix, on forges.

use std::sync::Arc;

use airlock_testkit::forges::{ForgeStandIn, Gitea, TestForge};

use super::*;
use crate::support::workplace::{Workplace, assert_has};

/// Prepares a workplace whose allowlist has all of its owner's repositories.
fn allowing_all(place: Workplace) -> Workplace {
    let glob = format!("{}/*", place.forge.owner());
    place.set("AIRLOCK_FORGE_CORP_REPOS", glob)
}

fn scan(place: &Workplace) -> Value {
    run_stages(
        &place.scene.host,
        &[json!({ "type": "scan", "output": "found" })],
    )
}

/// Remediates the ledger's findings of one package, and gives the run.
fn remediate(place: &Workplace, package: &str, parameters: Value) -> Value {
    let mut rows = all_findings(&place.scene.host);
    rows.retain(|row| row["package"] == package);
    place.remediate(parameters, rows.into())
}

fn detail_of(place: &Workplace, package: &str) -> Value {
    let findings = all_findings(&place.scene.host);
    let finding = findings
        .iter()
        .find(|finding| finding["package"] == package)
        .unwrap();
    place
        .scene
        .host
        .api()
        .get(&format!("/findings/{}", finding["id"]))
}

fn a_scan_follows_the_default_branch(forge: Arc<dyn TestForge>) {
    let place = allowing_all(Workplace::on(forge)).started();
    let host = &place.scene.host;
    let first = scan(&place);
    assert_eq!(
        first["output"]["found"]["rows"].as_array().unwrap().len(),
        3,
        "{first}"
    );

    let before = place.forge.requests().len();
    assert_eq!(
        scan(&place)["output"]["found"]["repositories"]["unchanged"],
        1
    );
    let requests = place.forge.requests().split_off(before);
    assert!(
        requests.iter().all(|line| !line.contains("upload-pack")),
        "{requests:?}"
    );

    place.forge.commit(
        &place.shop,
        "main",
        "cp package-lock.json old; echo '<<<<<<<' >package-lock.json",
    );
    assert_mentions(
        &scan(&place)["error"],
        &["package-lock.json cannot be read"],
    );
    assert_eq!(states(host), ["deep open", "pinned open", "util open"]);

    let raise = format!("cp old package-lock.json; {}", Workplace::locking("1.0.6"));
    place.forge.commit(&place.shop, "main", &raise);
    scan(&place);
    assert_eq!(states(host), ["deep open", "pinned open", "util fixed"]);

    place
        .forge
        .commit(&place.shop, "main", "mv old package-lock.json");
    assert_eq!(scan(&place)["output"]["found"]["changes"]["reopened"], 1);
}

#[test]
fn a_scan_follows_the_default_branch_on_gitea() {
    a_scan_follows_the_default_branch(Arc::new(Gitea::start()));
}

#[test]
fn a_scan_follows_the_default_branch_on_github() {
    a_scan_follows_the_default_branch(Arc::new(ForgeStandIn::github()));
}

#[test]
fn a_scan_follows_the_default_branch_on_gitlab() {
    a_scan_follows_the_default_branch(Arc::new(ForgeStandIn::gitlab()));
}

#[test]
fn a_merge_is_a_fix_only_once_a_scan_has_seen_it() {
    let place = allowing_all(Workplace::on(Arc::new(Gitea::start()))).started();
    scan(&place);
    remediate(&place, "util", json!({ "auto_merge": true }));
    assert_eq!(
        detail_of(&place, "util")["finding"]["state"],
        "fix_proposed"
    );

    scan(&place);
    let detail = detail_of(&place, "util");
    assert_eq!(detail["finding"]["state"], "fixed");
    let proposal = &detail["history"][1];
    assert_has(
        proposal,
        json!({ "state": "fix_proposed", "has_receipt": true }),
    );
    assert_mentions(&proposal["pull_request"], &["/shop/pulls/1"]);
    let receipts = format!("/runs/{}/receipts", proposal["run"].as_str().unwrap());
    assert_mentions(
        place.scene.host.browser().get(&receipts).html,
        &["signatures"],
    );
}

#[test]
fn a_stuck_finding_is_paid_for_again_only_after_a_change_a_release_or_a_request() {
    let place = allowing_all(Workplace::with_agent(
        Arc::new(ForgeStandIn::github()),
        "true",
    ))
    .started();
    let sessions = || {
        scan(&place);
        place.sessions_of(&remediate(&place, "util", json!({ "strategy": "agent" })))
    };
    assert_eq!(sessions(), 1);
    let stuck = detail_of(&place, "util")["finding"].clone();
    assert_mentions(&stuck["cause"], &["the agent committed nothing"]);

    place.forge.commit(&place.shop, "main", "touch README");
    assert_eq!(sessions(), 0);
    place
        .forge
        .commit(&place.shop, "main", "npm pkg set description=changed");
    assert_eq!(sessions(), 1);
    // The registry gives its times in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    place.market.registry.publish("util 1.9.1 new");
    assert_eq!(sessions(), 1);
    assert_eq!(sessions(), 0);
    place
        .scene
        .host
        .airlock(&["findings", "retry", &stuck["id"].to_string()]);
    assert_eq!(sessions(), 1);
}

#[test]
fn no_agent_begins_once_the_months_budget_is_spent() {
    let scene = Scene::upgrading()
        .set("AIRLOCK_AGENT_MONTH_BUDGET_USD", 0)
        .started();
    assert_eq!(scene.remediate_router()["skipped_as"], "max_spend_usd");
    assert_eq!(scene.model.asked().len(), 0);
}

#[test]
fn an_accepted_finding_gets_no_pull_request() {
    let place = allowing_all(Workplace::on(Arc::new(ForgeStandIn::gitlab()))).started();
    scan(&place);
    let accept = [
        "findings",
        "accept",
        "--search",
        "util",
        "--reason",
        "unused",
        "--until",
        "2099-01-31",
    ];
    place.scene.host.airlock(&accept);
    let run = remediate(&place, "util", json!({}));
    assert_eq!(
        workplace::results_of(&run)[0]["skipped_as"],
        "accepted",
        "{run}"
    );
    assert_eq!(place.states(), [""; 0]);
}

#[test]
fn the_command_scans_repositories_and_its_formats_can_be_imported() {
    let place = allowing_all(Workplace::on(Arc::new(Gitea::start()))).started();
    let host = &place.scene.host;
    let shop = place.forge.name_of(&place.shop);
    let scan = |more: &[&str]| host.airlock(&[&["scan", "--data", "home"], more].concat());

    let table = scan(&["--all"]);
    assert_eq!(table.code, Some(2));
    assert_mentions(table.stdout, &["REPOSITORY", &shop, "TEST-util"]);
    assert_eq!(scan(&[&shop, "--fail-on", "Critical"]).code, Some(0));
    for format in ["csv", "sarif"] {
        let printed = scan(&[&shop, "--format", format]).stdout;
        assert_eq!(
            import(host, &printed, &["--repo", &shop]).json()["entries"],
            3
        );
    }
    assert_eq!(states(host), ["deep open", "pinned open", "util open"]);
}
