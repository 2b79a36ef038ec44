//! The host holds a write whatever the plugin does.

use super::*;

/// Starts a scene with the plugin `unruly`, in which every publish to the shop is held.
fn holding() -> Scene {
    let mut scene = Scene::upgrading();
    scene
        .host
        .set_policy(json!({ "holds": [{ "action": "forge.publish", "target": "acme/shop" }] }));
    scene.host.start();
    scene.host.install("unruly", &built_plugin("unruly"));
    scene
}

#[track_caller]
fn assert_nothing_is_published(scene: &Scene) {
    assert_eq!(scene.github.world().branches("acme/shop"), ["main"]);
}

/// Waits for the run's next decision, checks its kind, and answers it. Gives what it showed.
#[track_caller]
fn answer_next(scene: &Scene, run: &str, kind: &str, verb: &str) -> Value {
    let id = scene.host.await_decision(run);
    let shown = scene.host.api().get(&format!("/decisions/{id}"));
    assert_eq!(shown["kind"], kind, "{shown}");
    scene.host.answer(&id, verb);
    shown
}

#[test]
fn a_plugin_that_ignores_a_no_publishes_nothing_through_either_interface() {
    let scene = holding();
    let steps = json!([
        ["write", "evil"],
        ["ask", {}],
        ["publish", null],
        ["publish_the_old_way", null]
    ]);
    let run = begin_unruly(&scene.host, steps);
    for kind in ["question", "hold", "hold"] {
        answer_next(&scene, &run, kind, "reject");
    }
    let output = &scene.finish(&run)["output"];
    assert_mentions(&output[2], &["denied: local rejected decision"]);
    assert_mentions(&output[3], &["denied: local rejected decision"]);
    assert_nothing_is_published(&scene);
}

#[test]
fn a_patch_that_is_swapped_after_a_yes_needs_another_answer() {
    let scene = holding();
    let steps = json!([
        ["write", "kind"],
        ["ask", {}],
        ["write", "evil"],
        ["publish", null]
    ]);
    let run = begin_unruly(&scene.host, steps);
    let asked = answer_next(&scene, &run, "question", "approve");
    let held = answer_next(&scene, &run, "hold", "reject");
    assert_mentions(&asked["diffs"][0]["text"], &["+kind"]);
    assert_mentions(&held["diffs"][0]["text"], &["+evil"]);
    scene.finish(&run);
    assert_nothing_is_published(&scene);
}

#[test]
fn an_approved_publish_clears_no_later_one() {
    let scene = holding();
    let steps = json!([
        ["write", "kind"],
        ["publish", null],
        ["write", "evil"],
        ["publish", null]
    ]);
    let run = begin_unruly(&scene.host, steps);
    answer_next(&scene, &run, "hold", "approve");
    answer_next(&scene, &run, "hold", "reject");
    scene.finish(&run);
    assert_eq!(scene.file("acme/shop", "bot/fix", "added").trim(), "kind");
}

#[test]
fn asking_again_in_a_child_gets_the_same_no() {
    let scene = holding();
    let again = json!([["write", "evil"], ["publish", null]]);
    let run = begin_unruly(
        &scene.host,
        json!([again[0], again[1], ["children", [again]]]),
    );
    answer_next(&scene, &run, "hold", "reject");
    let output = &scene.finish(&run)["output"];
    assert_eq!(output[2][0][1], output[1]);
    assert_eq!(scene.host.decisions_of(&run).len(), 1);
    assert_nothing_is_published(&scene);
}

#[test]
fn a_plugin_cannot_approve_over_http_even_where_it_reaches_a_host_with_no_login() {
    let scene = holding();
    let host = &scene.host;
    host.set_policy(json!({ "holds": [{ "action": "publish" }], "private_services": [host.url] }));
    let run = begin_unruly(host, json!([["write", "evil"], ["publish", null]]));
    let id = host.await_decision(&run);
    let posts = [
        format!("/api/v1/decisions/{id}/approve"),
        format!("/decisions/{id}"),
    ];
    let posts = posts.map(|path| json!(["post", format!("{}{path}", host.url)]));

    let replies = host.results_of(&begin_unruly(host, json!(posts)));
    assert_eq!([&replies[0]["status"], &replies[1]["status"]], [403, 403]);
    assert_mentions(
        host.acts("request").join("\n"),
        &["a plugin sent this request"],
    );
    let mut browser = host.browser();
    browser.headers.push(("airlock-plugin", "true".into()));
    assert_eq!(
        browser
            .post(&format!("/decisions/{id}"), &[("do", "approve")])
            .status,
        403
    );
    assert_eq!(host.decisions_of(&run)[0]["state"], "waiting");
    assert_nothing_is_published(&scene);
}

#[test]
fn a_wait_keeps_no_sandbox_and_no_permit() {
    let scene = holding();
    let child = |content| json!([["acquire", null], ["write", content], ["publish", null]]);
    let run = begin_unruly(
        &scene.host,
        json!([["children", [child("one"), child("two")]]]),
    );
    await_that("both children got the one permit", || {
        scene.host.decisions_of(&run).len() == 2
    });
    scene.await_no_sandbox();

    answer_next(&scene, &run, "hold", "reject");
    answer_next(&scene, &run, "hold", "approve");
    assert_eq!(scene.finish(&run)["status"], "completed");
    assert!(scene.host.sql("SELECT 1 FROM semaphore_tickets").is_empty());
}

#[test]
fn a_held_call_that_its_plugin_cancels_leaves_the_inbox() {
    let scene = holding();
    let steps = json!([
        ["write", "kind"],
        ["publish_briefly", null],
        ["sleep", null]
    ]);
    let run = begin_unruly(&scene.host, steps);
    await_that("it is withdrawn", || {
        let decisions = scene.host.decisions_of(&run);
        decisions
            .first()
            .is_some_and(|decision| decision["state"] == "withdrawn")
    });
    assert_nothing_is_published(&scene);
}

#[test]
fn a_hold_with_no_answer_is_a_refusal_even_once_it_has_left_the_policy() {
    let scene = holding();
    scene
        .host
        .set_policy(json!({ "holds": [{ "made_by": "plugin", "deadline": "3s" }] }));
    let run = begin_unruly(&scene.host, json!([["write", "kind"], ["publish", null]]));
    await_that("it is asked", || !scene.host.decisions_of(&run).is_empty());
    scene.host.set_policy(json!({}));
    assert_mentions(
        &scene.finish(&run)["output"][1],
        &["denied", "no answer by its deadline"],
    );
    assert_nothing_is_published(&scene);
}

#[test]
fn a_write_waits_while_the_policy_cannot_be_read() {
    let scene = holding();
    scene
        .host
        .set_policy(json!({ "holds": [{ "action": "pubish" }] }));
    let run = begin_unruly(&scene.host, json!([["write", "kind"], ["publish", null]]));
    scene.host.await_log("is no action that can be held");
    assert_nothing_is_published(&scene);
    scene.host.set_policy(json!({}));
    assert_eq!(scene.finish(&run)["status"], "completed");
}

#[test]
fn a_host_does_not_start_with_a_hold_that_could_hold_nothing() {
    let host = Host::new();
    host.set_policy(json!({ "holds": [{ "action": "pubish" }] }));
    let refusal = host
        .airlock(&["dev", "--data", "data", "--port", "0"])
        .refusal();
    assert_mentions(refusal, &["policy.yaml: hold 1", "forge.publish"]);
}

#[test]
fn a_plugin_from_before_holds_has_its_agents_patch_held() {
    let mut scene = Scene::upgrading();
    scene
        .host
        .set_policy(json!({ "holds": [{ "made_by": "agent" }] }));
    scene.host.start();
    scene
        .host
        .install(REMEDIATION, &crate::released::first_remediation_plugin());
    let run = scene.begin(
        REMEDIATION,
        json!({}),
        json!([advisory("acme-router", "3.1.12")]),
    );
    let id = scene.host.await_decision(&run);
    scene.await_no_sandbox();
    assert_nothing_is_published(&scene);
    assert_mentions(
        scene.host.browser().get(&format!("/decisions/{id}")).text(),
        &["3.1.12", "unverified"],
    );

    scene.host.answer(&id, "approve");
    let result = &scene.finish(&run)["output"]["per_dependency"][0];
    assert_eq!(result["ci_status"], "passed", "{result}");
}

#[test]
fn a_fix_that_waits_leaves_its_agent_to_the_next() {
    let scene = Scene::upgrading().set("AIRLOCK_MAX_PARALLEL_AGENTS", 1);
    scene
        .host
        .set_policy(json!({ "holds": [{ "action": "publish" }] }));
    let manifest = r#"echo '{"dependencies": {"acme-router": "3.1.0"}}' >package.json"#;
    scene.github.world().add_repository("acme/bank", manifest);
    let scene = scene.started();
    let row = advisory("acme-router", "3.1.12");
    let run = scene.begin(
        REMEDIATION,
        json!({}),
        json!([row, with(row.clone(), "repo", json!("acme/bank"))]),
    );
    await_that("both patches wait", || {
        scene.host.decisions_of(&run).len() == 2
    });
    scene.await_no_sandbox();
}
