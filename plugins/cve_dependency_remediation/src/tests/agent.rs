//! What becomes of an agent's work.

use std::sync::mpsc;

use airlock_sdk::github::Proposal;

use super::*;
use crate::TEXT_BYTES;

/// Gives the pull request that is opened after an agent has written `note`.
fn proposal_after(note: &'static str) -> Proposal {
    let (sender, proposals) = mpsc::channel();
    let open_pull = move |proposal: Proposal| {
        sender.send(proposal).unwrap();
        Ok(pull(PullState::Open))
    };
    one_package("success")
        .on("sandbox.read_file", move |_: Value| Ok(note.as_bytes()))
        .on("github.open_pull", open_pull)
        .run();
    proposals.try_recv().unwrap()
}

#[test]
fn the_title_is_the_first_line_of_the_note_if_it_has_one() {
    for (note, title) in [("# Bump a to 1\n\nWhy.", "Bump a to 1"), ("", "Bump a")] {
        assert_eq!(proposal_after(note).title, title);
    }
}

#[test]
fn the_body_is_the_rest_of_the_note_above_the_packages_key() {
    let body = proposal_after("Title\n\nWhy.").body;
    let start = "Why.\n\n---\nAn AI agent wrote this change. Package key: ";
    assert!(body.starts_with(start), "{body}");
}

#[test]
fn a_dry_run_stops_at_the_patch() {
    let parameters = json!({ "dry_run": true });
    let report = one_package("success").parameters(parameters).run();
    assert_eq!(column(&report, "patch"), ["diff"]);
    assert_eq!(report.phases.last().unwrap(), "agent");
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
        .on("sandbox.agent", wide)
        .run();
    assert_eq!(column(&report, "output_tail")[0].len(), TEXT_BYTES / 100);
}
