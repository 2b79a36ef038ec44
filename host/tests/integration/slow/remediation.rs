use airlock_testkit::forges::World;
use serde_json::json;

use crate::support::*;

/// Kills the host once `moment` has come, starts it again, and gives the group's result.
fn crash(scene: &mut Scene, moment: impl Fn(&Scene, &str) -> bool) -> serde_json::Value {
    let id = scene.begin(
        REMEDIATION,
        json!({}),
        json!([advisory("acme-router", "3.1.12")]),
    );
    await_that("the moment has come", || moment(scene, &id));
    scene.host.stop("KILL");
    scene.await_no_sandbox();
    scene.host.start();
    scene.finish(&id)["output"]["per_dependency"][0].take()
}

fn crash_after(request: &'static str) -> (Scene, serde_json::Value) {
    let mut scene = Scene::new(|prompt| {
        if prompt.contains("<untrusted_ci_data>") {
            "echo Flaky >/tmp/note.md"
        } else {
            UPGRADE
        }
        .into()
    })
    .started();
    scene.github.world().ci = Box::new(|_| vec![World::check("test", "failure")]);
    scene.github.world().stall = Some(request);
    // The first such request only tries the token.
    scene.github.world().stall_only_after = request.ends_with("/pulls").then_some("receive-pack");
    let result = crash(&mut scene, |scene, _| {
        scene.github.world().count("stalled") == 1
    });
    (scene, result)
}

#[test]
#[ignore = "slow"]
fn a_crash_in_the_guard_a_push_a_pull_request_a_watch_or_a_comment_repeats_no_effect() {
    let requests = [
        "matching-refs",
        "POST /acme/shop.git/git-receive-pack",
        "POST /api/v3/repos/acme/shop/pulls",
        "check-runs",
        "POST /api/v3/repos/acme/shop/issues",
    ];
    std::thread::scope(|threads| {
        for request in requests {
            threads.spawn(move || {
                let (scene, result) = crash_after(request);
                assert_eq!(
                    result["ci_status"], "failures_commented",
                    "{request}: {result}"
                );
                let counts = (
                    scene.pulls().len(),
                    scene.pulls()[0].comments.len(),
                    scene.model.asked().len(),
                );
                assert_eq!(counts, (1, 1, 4), "{request}");
                assert_eq!(
                    scene
                        .github
                        .world()
                        .count("POST /acme/shop.git/git-receive-pack"),
                    1,
                    "{request}"
                );
            });
        }
    });
}

#[test]
#[ignore = "slow"]
fn a_crash_in_the_checkout_loses_the_sandbox() {
    let mut scene = Scene::upgrading().set("AIRLOCK_TREE_CACHE_MB", 0).started();
    scene.github.world().stall = Some("git-upload-pack");
    // The lock files are fetched too, before the guard looks at the branch.
    scene.github.world().stall_only_after = Some("matching-refs");
    let result = crash(&mut scene, |scene, _| {
        scene.github.world().count("stalled") == 1
    });
    assert_mentions(&result["error"], &["setup phase", "sandbox lost"]);
    assert_eq!(scene.pulls().len(), 0);
    assert_eq!(scene.model.asked().len(), 0);
}

#[test]
#[ignore = "slow"]
fn a_crash_in_the_install_loses_the_sandbox() {
    let registry = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    registry.set_nonblocking(true).unwrap();
    let address = registry.local_addr().unwrap();
    let mut scene = Scene::upgrading()
        .set(
            "PATH",
            format!(
                "{}:/usr/bin:/bin",
                airlock_testkit::repository().join(".tools/bin").display()
            ),
        )
        .set("AIRLOCK_SANDBOX_ALLOWED_HOSTS", address)
        .set(
            "AIRLOCK_SANDBOX_ENV_NPM_CONFIG_REGISTRY",
            format!("http://{address}"),
        )
        .started();
    let result = crash(&mut scene, |_, _| registry.accept().is_ok());
    assert_mentions(&result["error"], &["install phase", "sandbox lost"]);
}

#[test]
#[ignore = "slow"]
fn a_crash_under_the_agent_does_not_run_it_again() {
    let mut scene = Scene::new(|_| "tail -f /dev/null".into()).started();
    let result = crash(&mut scene, |scene, _| !scene.model.asked().is_empty());
    assert_mentions(&result["error"], &["agent phase", "sandbox lost"]);
    assert_eq!(scene.pulls().len(), 0);
    assert_eq!(scene.model.asked().len(), 1);
}

/// Thirty polls each, as in an hour at the default settings. A script is the agent.
#[test]
#[ignore = "slow"]
fn two_hundred_watches_that_time_out_keep_every_history_small() {
    let scene = Scene::upgrading()
        .set("REMEDIATION_CI_MAX_WAIT_SECONDS", 150)
        .set("REMEDIATION_CI_POLL_SECONDS", 5);
    let scene = scene.with_agent_script(UPGRADE).started();
    scene.github.world().ci = Box::new(|_| vec![World::check("test", "in_progress")]);
    for number in 0..40 {
        scene
            .github
            .world()
            .add_repository(&format!("acme/r{number}"), "echo 3.1.0 >package.json");
    }
    let rows = (0..200).map(|number| {
        with(
            advisory(&format!("p{number}"), "1.0.0"),
            "repo",
            format!("acme/r{}", number % 40).into(),
        )
    });
    let id = scene.begin(REMEDIATION, json!({}), rows.collect());
    let run = scene
        .host
        .patiently(&["runs", "show", &id, "--wait", "--json"])
        .json();

    let statuses: Vec<_> = run["output"]["per_dependency"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["ci_status"].as_str().unwrap())
        .collect();
    assert_eq!(run["status"].as_str(), Some("completed_with_errors"));
    assert_eq!(statuses, vec!["timed_out"; 200]);
    // Each group has one child for its agent, and one for its watch.
    let longest = (1..=400)
        .map(|child| {
            scene
                .host
                .history(&format!("{id}:child:{child}"))
                .events
                .len()
        })
        .max()
        .unwrap();
    let parent = scene.host.history(&id).events.len();
    println!("events: {parent} in the parent, {longest} in the longest child");
    assert!(parent < 4500);
    assert!(longest < 1000);
}

#[test]
#[ignore = "slow"]
fn an_outage_of_ten_minutes_costs_no_patch() {
    Scene::upgrading()
        .started()
        .remediate_through_outage(std::time::Duration::from_secs(600));
}
