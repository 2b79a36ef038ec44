//! What becomes of an agent's work.

use airlock_sdk::sandbox::{Evidence, Task};

use super::*;
use crate::TEXT_BYTES;

/// Has the proof find a flaw in the first `count` patches.
fn refusing(harness: Harness, count: usize) -> Harness {
    let mut flaws = vec!["yarn.lock still has it".to_owned(); count];
    harness.on("dependencies.prove", move |claim: Claim| {
        Ok(Proof {
            flaws: flaws.pop().into_iter().collect(),
            ..proof(&claim)
        })
    })
}

#[test]
fn an_agent_whose_change_is_refused_is_told_why_and_may_mend_it() {
    let (harness, tasks) = spy::<Task>(
        refusing(one_package("success"), 1),
        "sandbox.agent",
        json!(outcome()),
    );
    assert_eq!(column(&harness.run(), "status"), ["completed"]);
    let second = tasks.try_iter().nth(1).unwrap();
    let told = Evidence::Ci("Why your commits were refused:\nyarn.lock still has it".into());
    assert_eq!(second.evidence.last(), Some(&told));
}

#[test]
fn a_second_refusal_fails_the_group_before_any_push() {
    let (harness, pushes) = spy::<Value>(
        refusing(one_package("success"), 2),
        "forge.publish",
        json!("commit"),
    );
    assert!(column(&harness.run(), "error")[0].ends_with("no fix: yarn.lock still has it"));
    assert_eq!(pushes.try_iter().count(), 0);
}

#[test]
fn a_commit_that_fails_its_proof_once_pushed_gets_no_pull_request() {
    let moved = |_: Value| Err::<Value, _>(Error::failed("the tree is no fix"));
    let report = one_package("success")
        .on("dependencies.attest", moved)
        .run();
    assert_eq!(column(&report, "error"), ["push phase: the tree is no fix"]);
    assert_eq!(column(&report, "pr_url"), ["-"]);
}

#[test]
fn a_dry_run_stops_at_the_patch() {
    let parameters = json!({ "dry_run": true });
    let report = one_package("success").parameters(parameters).run();
    assert_eq!(column(&report, "patch"), ["diff"]);
    assert_eq!(column(&report, "pr_url"), ["-"]);
}

#[test]
fn the_error_of_a_failed_agent_names_the_hosts_that_it_was_kept_from() {
    let blocked = |_: Value| {
        Ok(Outcome {
            failure: Some("it exited with 1".into()),
            blocked_hosts: vec!["mirror.example".into()],
            ..outcome()
        })
    };
    let report = one_package("success").on("sandbox.agent", blocked).run();
    let error = "agent phase: the agent failed, as it exited with 1; \
        it was kept from mirror.example (AIRLOCK_SANDBOX_ALLOWED_HOSTS)";
    assert_eq!(column(&report, "error"), [error]);
}

#[test]
fn the_tails_of_many_groups_keep_to_their_bytes() {
    let wide = |_: Value| {
        Ok(Outcome {
            output_tail: "─".repeat(3000),
            spend_usd: None,
            ..outcome()
        })
    };
    let report = harness(many_rows(100), "success")
        .parameters(json!({ "max_open_prs": 100 }))
        .on("sandbox.agent", wide)
        .run();
    assert_eq!(column(&report, "output_tail")[0].len(), TEXT_BYTES / 100);
}
