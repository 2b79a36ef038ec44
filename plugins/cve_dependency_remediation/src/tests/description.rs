//! What a pull request says.

use airlock_sdk::dependencies::{AttestRequest, State};

use super::*;

fn proposal_of(harness: Harness) -> Proposal {
    let (harness, proposals) = spy_on_proposals(harness);
    harness.run();
    proposals.try_iter().last().unwrap()
}

fn with_note(harness: Harness, note: &'static str) -> Harness {
    harness.on("sandbox.read_file", move |_: Value| Ok(note.as_bytes()))
}

fn with_proof(harness: Harness, change: fn(&mut Proof)) -> Harness {
    harness.on("dependencies.attest", move |request: AttestRequest| {
        let mut attestation = attestation(&request.claim);
        change(&mut attestation.proof);
        Ok(attestation)
    })
}

#[test]
fn the_title_and_the_table_have_the_versions_that_the_host_read() {
    let proposal = proposal_of(with_note(one_package("success"), "Bump a to 9.9.9"));
    assert_eq!(proposal.title, "Bump a from 0.9.0 to 1.0.0");
    let row = "| `a` | `0.9.0` | `1.0.0` | `yarn.lock` | `web > a` |";
    assert!(proposal.body.contains(row), "{}", proposal.body);
}

#[test]
fn an_agents_note_is_only_quoted_and_the_key_comes_last() {
    let body = proposal_of(with_note(one_package("success"), "One\n```\nTwo")).body;
    assert!(
        body.contains("> One\n> ```\n> Two\n\n---\nAn AI agent wrote this change."),
        "{body}"
    );
    assert!(body.ends_with("Package key: 118a2b47"), "{body}");
}

#[test]
fn what_no_lock_file_proves_is_called_unverified() {
    let doubting = || {
        with_proof(one_package("success"), |proof| {
            proof.fixes[0].doubts.push("there is no lock".into())
        })
    };
    let proposal = proposal_of(doubting());
    assert!(proposal.title.ends_with("(unverified)"));
    assert!(proposal.body.starts_with("**This change is unverified.**"));
    assert_eq!(
        doubting().run().output["per_dependency"][0]["proof"]["verdict"],
        "unverified"
    );
}

#[test]
fn changed_tests_are_named_first() {
    let harness = with_proof(one_package("success"), |proof| {
        proof.other_files = vec!["index.js".into(), "test/a.js".into()];
        proof.test_files = vec!["test/a.js".into()];
    });
    assert!(
        proposal_of(harness)
            .body
            .contains("- `test/a.js` (a test)\n- `index.js`")
    );
}

#[test]
fn advisories_are_named_in_a_public_repository_only_if_that_is_asked_for() {
    for (is_private, is_asked, is_named) in [
        (false, false, false),
        (false, true, true),
        (true, false, true),
    ] {
        let assess = move |request| {
            let assessment = assess(State::Unlocked)(request)?;
            Ok(Assessment {
                is_private,
                ..assessment
            })
        };
        let harness = with_note(one_package("success"), "It ends CVE-1.")
            .parameters(json!({ "name_advisories": is_asked }))
            .on("dependencies.assess", assess);
        assert_eq!(proposal_of(harness).body.contains("CVE-1"), is_named);
    }
}
