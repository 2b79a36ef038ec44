//! What the watch makes of GitHub's checks, statuses and workflows.

use airlock_testkit::forges::World;
use serde_json::{Value, json};

use crate::support::*;

/// Remediates with no attempt at a fix, once `prepare` has set CI up.
fn watch(prepare: impl FnOnce(&mut World)) -> Value {
    let scene = Scene::upgrading()
        .with_agent_script(UPGRADE)
        .set("REMEDIATION_CI_FIX_MAX_ATTEMPTS", 0)
        .started();
    prepare(&mut scene.github.world());
    let result = scene.remediate_router();
    json!([result["ci_status"], result["ci_detail"]])
}

fn sign_licence(world: &mut World) {
    world
        .statuses
        .push(json!({ "state": "success", "context": "license/cla" }));
}

#[test]
fn a_queued_workflow_is_waited_for_though_it_has_no_check_yet() {
    let ended = watch(|world| {
        sign_licence(world);
        let mut states = ["queued", "queued"].into_iter();
        world.workflows =
            Box::new(move || vec![World::check("CI", states.next().unwrap_or("failure"))]);
        let mut polls = 0;
        world.ci = Box::new(move |_| {
            polls += 1;
            let mut run = World::check("test", "failure");
            run["check_suite"] = json!({ "id": 1 });
            (polls > 2).then_some(run).into_iter().collect()
        });
    });
    assert_eq!(
        ended,
        json!(["ci_failed", "1 passed; failed: test (failure)"])
    );
}

#[test]
fn a_workflow_that_failed_at_its_start_is_no_pass() {
    let ended = watch(|world| {
        sign_licence(world);
        world.ci = Box::new(|_| Vec::new());
        world.workflows = Box::new(|| vec![World::check("CI", "startup_failure")]);
    });
    assert_eq!(
        ended,
        json!([
            "not_run",
            "1 passed; did not start: workflow CI (startup_failure)"
        ])
    );
}

#[test]
fn only_the_newer_of_two_runs_of_a_check_counts() {
    let ended = watch(|world| {
        let in_suite = |suite: u64, state| {
            with(
                World::check("test", state),
                "check_suite",
                json!({ "id": suite }),
            )
        };
        world.ci = Box::new(move |_| vec![in_suite(1, "failure"), in_suite(2, "success")]);
    });
    assert_eq!(ended, json!(["passed", "1 passed"]));
}

#[test]
fn a_token_that_cannot_read_checks_reads_the_workflows_jobs() {
    let ended = watch(|world| {
        world.permissions.remove("checks=read");
        world.ci = Box::new(|_| vec![World::check("test", "failure")]);
        world.workflows = Box::new(|| vec![World::check("CI", "failure")]);
    });
    assert_eq!(
        ended,
        json!(["ci_failed", "0 passed; failed: test (failure)"])
    );
}

#[test]
fn a_check_that_fails_on_the_base_branch_too_is_named_as_such() {
    let ended = watch(|world| {
        world.base_ci = vec![World::check("lint", "failure")];
        world.ci = Box::new(|_| vec![World::check("lint", "failure")]);
    });
    assert_eq!(
        ended,
        json!([
            "failing_on_base",
            "0 passed; failing on the base branch too: lint (failure)"
        ])
    );
}

#[test]
fn smoke_says_how_ci_can_be_read_or_that_it_cannot() {
    let scene = Scene::upgrading();
    let smoke = || scene.host.airlock(&["smoke", "--repo", "acme/shop"]);
    scene.github.world().permissions.remove("checks=read");
    assert_mentions(
        smoke().stderr,
        &["read CI's workflow runs, their jobs and statuses"],
    );
    scene.github.world().permissions.remove("actions=read");
    assert_mentions(smoke().refusal(), &["lacks a permission"]);
}
