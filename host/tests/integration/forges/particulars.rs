//! What only one forge has, or need only be shown on one.

use std::sync::Arc;

use airlock_testkit::forges::{ForgeStandIn, Gitea, MAINTAINER, TestForge};
use serde_json::json;

use crate::support::workplace::*;
use crate::support::*;

#[test]
fn on_gitea_a_transitive_finding_goes_all_the_way_to_a_merge() {
    let place = Workplace::on(Arc::new(Gitea::start())).started();
    let merging = json!({ "auto_merge": true });
    place.forge.commit(&place.shop, "main", "touch strict");
    let first = place.raise("1.0.4", merging.clone());
    assert_has(&first, json!({ "fixed_by": "agent", "ci_status": "fixed" }));
    assert_eq!(first["proof"]["changes"][0]["path"], json!(["web", "util"]));

    place.forge.commit(&place.shop, "main", "rm strict");
    assert_has(
        &place.raise("1.0.5", merging.clone()),
        json!({ "ci_status": "merged" }),
    );
    assert_eq!(place.states(), ["closed", "merged"]);
    assert_has(
        &place.raise("1.0.5", merging),
        json!({ "skipped_as": "already_fixed" }),
    );
}

#[test]
fn an_agent_gets_the_log_of_a_job_of_giteas_actions() {
    let gitea = Arc::new(Gitea::start());
    let owners_token = gitea.token_of(
        MAINTAINER,
        &["write:repository", "write:issue", "read:user"],
    );
    let place = Workplace::on(gitea.clone())
        .set("AIRLOCK_FORGE_CORP_TOKEN", owners_token)
        .set("REMEDIATION_CI_MAX_WAIT_SECONDS", 80)
        .started();
    let workflow = "mkdir -p .gitea/workflows
        echo '{on: pull_request, jobs: {unit: {runs-on: test, steps: [run: exit 1]}}}' >.gitea/workflows/ci.yml";
    gitea.commit(&place.shop, "main", workflow);
    let id = place.scene.begin(
        REMEDIATION,
        json!({}),
        json!([place.row(&place.shop, "1.0.5")]),
    );
    await_that("the pull request is open", || {
        !gitea.heads(&place.shop).is_empty()
    });
    place.run_ci();
    for _ in 0..2 {
        gitea.fail_next_job(&place.shop, "npm ERR! route is not a function");
    }

    assert_has(
        &results_of(&place.finish(&id))[0],
        json!({ "ci_status": "ci_failed" }),
    );
    let told = place.git(&["show", &format!("{UTIL_BRANCH}:adapted")]);
    assert_mentions(told, &["route is not a function"]);
}

#[test]
fn an_advisory_that_the_owners_ignore_is_left_out_by_any_of_its_names() {
    let place = Workplace::on(Arc::new(ForgeStandIn::github())).started();
    let ignore =
        |name| format!("echo 'ignore: {{advisory: {name}, until: 2999-01-01}}' >.airlock.yaml");
    place
        .forge
        .commit(&place.shop, "main", &ignore("ghsa-newer"));
    let newer = with(
        place.row(&place.shop, "1.9.0"),
        "ghsa_id",
        "GHSA-newer".into(),
    );
    let rows = json!([place.row(&place.shop, "1.0.5"), newer]);
    let result = results_of(&place.remediate(json!({}), rows)).remove(0);
    let expected = json!({ "branch_name": UTIL_BRANCH, "ignored_advisories": ["ghsa-newer until 2999-01-01"] });
    assert_has(&result, expected);

    place
        .forge
        .commit(&place.shop, "main", &ignore("CVE-1.0.5"));
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "skipped_as": "ignored" }),
    );
    assert_eq!(place.states(), ["closed"]);
}

#[test]
fn the_pull_request_of_a_dismissed_alert_is_closed() {
    let scene = Scene::upgrading()
        .set("AIRLOCK_GITHUB_REPOS", "acme/shop")
        .started();
    scene
        .github
        .world()
        .add_alert("acme/shop", "acme-router", "high", "3.1.12");
    let example = airlock_testkit::repository().join("examples/remediate_alerts.yaml");
    let run = || {
        scene
            .host
            .airlock(&["run", "--json", "--file", &example.to_string_lossy()])
            .json()
    };
    assert_has(
        &run()["output"]["fixes"]["per_dependency"][0],
        json!({ "status": "completed" }),
    );

    scene.github.world().alerts[0].1["state"] = "dismissed".into();
    assert_has(
        &run()["output"]["fixes"]["per_dependency"][0],
        json!({ "skipped_as": "dismissed" }),
    );
    assert_eq!(scene.pulls()[0].state, "closed");
}

#[test]
fn a_repository_that_has_moved_gets_nothing_however_often_it_is_named() {
    let scene = Scene::upgrading()
        .set("AIRLOCK_GITHUB_REPOS", "acme/*, acme-labs/*")
        .started();
    for (old, new) in [
        ("acme/going", "acme-labs/going"),
        ("acme/sold", "othercorp/sold"),
    ] {
        scene.github.world().add_repository(old, "");
        scene.github.world().rename(old, new);
        let row = with(advisory("acme-router", "3.1.12"), "repo", old.into());
        for _ in 0..3 {
            let result = scene.remediate(json!([row])).remove(0);
            assert_mentions(
                &result["error"],
                &["denied", &format!("has moved to {new}")],
            );
        }
        assert_eq!(scene.github.world().branches(new), ["main"]);
    }
    assert_eq!(scene.model.asked().len(), 0);
}
