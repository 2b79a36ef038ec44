use std::sync::Arc;

use airlock_testkit::forges::{Gitea, TestForge};
use serde_json::{Value, json};

use crate::support::workplace::*;
use crate::support::*;

/// Remediates, and kills the host after each write that Gitea takes, before the host hears of it.
/// It gives the result, and adds each of those writes to `killed_at`.
fn raise_through_crashes(
    place: &mut Workplace,
    gitea: &Gitea,
    version: &str,
    killed_at: &mut Vec<String>,
) -> Value {
    gitea.traffic().stalls_next_write = true;
    let rows = json!([place.row(&place.shop, version)]);
    let id = place
        .scene
        .begin(REMEDIATION, json!({ "auto_merge": true }), rows);
    loop {
        let stalled = eventually("a write stalls, or the run ends", || {
            place.run_ci();
            let has_ended =
                place.scene.host.api().get(&format!("/runs/{id}"))["status"] != "running";
            let stalled = gitea.traffic().stalled.take();
            (has_ended || stalled.is_some()).then_some(stalled)
        });
        let Some(write) = stalled else {
            return results_of(&place.finish(&id)).remove(0);
        };
        killed_at.push(write);
        place.scene.host.stop("KILL");
        gitea.traffic().stalls_next_write = true;
        place.scene.host.start();
    }
}

#[test]
#[ignore = "slow"]
fn a_crash_at_each_write_to_gitea_leaves_one_pull_request_and_repeats_nothing() {
    let gitea = Arc::new(Gitea::start());
    let mut place = Workplace::on(gitea.clone()).started();
    let mut killed_at = Vec::new();
    gitea.commit(&place.shop, "main", "touch strict");
    let first = raise_through_crashes(&mut place, &gitea, "1.0.4", &mut killed_at);
    assert_has(&first, json!({ "fixed_by": "agent", "ci_status": "fixed" }));
    assert_eq!(place.states(), ["open"]);

    gitea.commit(&place.shop, "main", "rm strict");
    let second = raise_through_crashes(&mut place, &gitea, "1.0.5", &mut killed_at);
    assert_has(&second, json!({ "ci_status": "merged" }));
    assert_eq!(place.states(), ["closed", "merged"]);
    assert_eq!(place.pulls()[0].comments.len(), 1);
    let steps: Vec<&str> = killed_at
        .iter()
        .map(|write| write.rsplit('/').next().unwrap())
        .collect();
    let pushed = "git-receive-pack";
    let first_steps = [pushed, "pulls", pushed, "1"];
    let second_steps = [pushed, "pulls", "comments", "1", "npm-util-1.0.4", "merge"];
    assert_eq!(steps[..10], [&first_steps[..], &second_steps].concat());
}
