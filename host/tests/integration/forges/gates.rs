//! What a hostile plugin or row cannot do on a forge.

use std::sync::Arc;

use airlock_testkit::forges::{ForgeStandIn, Gitea, TestForge};
use serde_json::{Value, json};

use crate::support::workplace::*;
use crate::support::*;

/// Starts a host with `forger`, a default GitHub that has `acme/shop`, and a listed forge.
fn with_forger(forge: Arc<dyn TestForge>) -> Workplace {
    let place = Workplace::on(forge).started();
    place.scene.host.install("forger", &built_plugin("forger"));
    place
}

fn attempt(place: &Workplace, repo: &str, steps: Value) -> Value {
    let rows = json!([{ "repo": repo }]);
    let run = place
        .scene
        .host
        .run_plugin("forger", json!({ "steps": steps }), rows);
    run["output"].clone()
}

#[test]
fn a_target_on_one_forge_is_denied_on_the_other() {
    let gitea = Arc::new(Gitea::start());
    let place = with_forger(gitea.clone());
    place
        .scene
        .github
        .world()
        .add_repository(&format!("{}/twin", gitea.owner()), "");
    let on_github = place.add("twin", "");
    let on_gitea = gitea.name_of(&on_github);
    for (own, other) in [(&on_github, &on_gitea), (&on_gitea, &on_github)] {
        let glob = other.replace("twin", "*");
        let steps = json!([["describe", own], ["describe", other], ["list", glob]]);
        let results = attempt(&place, own, steps);
        assert_eq!(results[0], "ok");
        assert_mentions(&results[1], &["denied", "is not a target of this run"]);
        assert_mentions(&results[2], &["denied", "is not a target of this run"]);
    }
}

#[test]
fn the_grants_of_github_reach_no_listed_forge() {
    let place = with_forger(Arc::new(ForgeStandIn::github()));
    let name = place.forge.name_of(&place.shop);
    let results = attempt(&place, &name, json!([["github.checks", name]]));
    assert_mentions(&results[0], &["names nothing on GitHub"]);

    // This one has no grant of `forge`, like every plugin that was approved before there was one.
    let host = &place.scene.host;
    host.install("sandboxed", &built_plugin("sandboxed"));
    let steps = json!({ "steps": [["create", 60], checkout(&name)] });
    let run = host.run_plugin("sandboxed", steps, json!([{ "repo": name }]));
    assert_mentions(&run["output"][1], &["denied", "with a `forge` grant"]);
    assert_eq!(place.forge.requests(), [""; 0]);
}

#[test]
fn a_persons_pull_request_is_neither_closed_nor_merged() {
    let place = with_forger(Arc::new(Gitea::start()));
    let other = place.add("other", "");
    for (path, branch, expected) in [
        (
            &place.shop,
            "feature",
            ["is not one that the grant names"; 2],
        ),
        (
            &other,
            "bot/x",
            ["holds a person's commit", "has no receipt"],
        ),
    ] {
        place.forge.commit(path, branch, "touch mine");
        place.forge.open_pull(path, branch, "Mine");
        let name = place.forge.name_of(path);
        let steps = json!([["close_pull", name], ["merge", name], ["close_issue", name]]);
        let results = attempt(&place, &name, steps);
        assert_mentions(&results[0], &expected[..1]);
        assert_mentions(&results[1], &expected[1..]);
        assert_mentions(&results[2], &["is a pull request, not an issue"]);
        assert_eq!(place.forge.pulls(path)[0].state, "open");
    }
}

#[test]
fn the_host_holds_every_plugin_to_an_opt_out() {
    let place = with_forger(Arc::new(ForgeStandIn::gitlab()));
    place
        .forge
        .commit(&place.shop, "main", "echo 'enabled: false' >.airlock.yml");
    let name = place.forge.name_of(&place.shop);
    let results = attempt(&place, &name, json!([["open_issue", name]]));
    assert_mentions(&results[0], &["denied", "have opted out"]);
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "skipped_as": "opted_out" }),
    );
}

#[test]
fn a_token_follows_no_redirect_to_another_host() {
    let gitlab = Arc::new(ForgeStandIn::gitlab());
    let elsewhere = ForgeStandIn::gitlab();
    let place = with_forger(gitlab.clone());
    gitlab.rename(&place.shop, "gone");
    gitlab.world().url = elsewhere.url();
    let name = gitlab.name_of(&place.shop);
    let results = attempt(&place, &name, json!([["describe", name]]));
    assert_mentions(&results[0], &["denied", "has moved"]);
    assert_eq!(elsewhere.requests(), [""; 0]);
}

#[test]
fn a_patch_changes_no_file_that_gitlabs_ci_includes() {
    let gitlab = Arc::new(ForgeStandIn::gitlab());
    gitlab.world().ci_file = Some("build/main.yml".into());
    let agent = format!(
        "{}\necho 'a: 1' >>\"$(cat target)\"; git add -A; git commit -qm Bump",
        Workplace::locking("1.0.6")
    );
    let place = Workplace::with_agent(gitlab.clone(), &agent)
        .set("REMEDIATION_CI_MAX_WAIT_SECONDS", 0)
        .started();
    let pipeline = "mkdir build jobs; echo 'include: build/more.yml' >build/main.yml
        echo 'include: [{local: jobs/*.yml}]' >build/more.yml";
    let row_of = |(name, target): (&str, &str)| {
        let path = place.add(
            name,
            &format!("{pipeline}; touch jobs/old.yml; echo {target} >target"),
        );
        place.row(&path, "1.0.5")
    };
    let rows = [
        ("a", "build/main.yml"),
        ("b", "jobs/new.yml"),
        ("c", "config.yml"),
    ]
    .map(row_of);
    let results = results_of(&place.remediate(json!({ "strategy": "agent" }), json!(rows)));
    assert_mentions(
        &results[0]["error"],
        &["changes a CI workflow", "build/main.yml"],
    );
    assert_mentions(
        &results[1]["error"],
        &["changes a CI workflow", "jobs/new.yml"],
    );
    assert_has(&results[2], json!({ "status": "completed" }));
}
