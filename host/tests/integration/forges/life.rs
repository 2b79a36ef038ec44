//! What later runs do with a pull request, until it ends.

use airlock_testkit::forges::{MAINTAINER, TRIAGER};
use serde_json::json;

use super::Forge;
use crate::support::workplace::*;
use crate::support::*;

on_each_forge!(
    a_run_with_nothing_to_do_makes_three_requests,
    a_red_pull_request_is_taken_up_again,
    a_conflict_is_done_again_unless_a_person_has_committed,
    a_newer_fix_supersedes_and_the_base_makes_needless,
    a_declined_fix_comes_back_only_for_a_writers_label,
    another_bots_fix_is_not_doubled,
    a_merge_stays_within_its_size_and_the_forges_rules,
);

fn a_run_with_nothing_to_do_makes_three_requests(forge: Forge) {
    let mut place = Workplace::on(forge.clone()).started();
    let row_of =
        |(package, version)| with(place.row(&place.shop, version), "package", json!(package));
    let rows = json!([("deep", "1.0.1"), ("pinned", "1.0.2"), ("util", "1.0.5")].map(row_of));
    assert_has(
        &place.remediate(json!({}), rows.clone()),
        json!({ "status": "completed" }),
    );
    // A host forgets within a minute what it has seen, so a later run gains nothing from that.
    place.scene.host.stop("TERM");
    place.scene.host.start();

    let before = forge.requests().len();
    let run = place.remediate(json!({}), rows);
    let requests = &forge.requests()[before..];
    assert_eq!(requests.len(), 3, "{requests:?}");
    assert_has(
        &run["output"],
        json!({ "summary": "3 with an earlier pull request" }),
    );
    assert_has(&results_of(&run)[0], json!({ "ci_status": "passed" }));
}

fn a_red_pull_request_is_taken_up_again(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    forge.commit(&place.shop, "main", "touch strict");
    let rows = json!([place.row(&place.shop, "1.0.5")]);
    for status in ["completed", "skipped"] {
        let run = place.remediate(json!({ "strategy": "resolver" }), rows.clone());
        assert_has(&run, json!({ "status": "completed_with_errors" }));
        assert_has(
            &results_of(&run)[0],
            json!({ "status": status, "ci_status": "ci_failed" }),
        );
    }

    let result = place.raise("1.0.5", json!({ "auto_merge": true }));
    assert_has(
        &result,
        json!({ "status": "completed", "fixed_by": "agent", "ci_status": "fixed" }),
    );
    assert_has(
        &result,
        json!({ "not_merged": "the package manager did not make it alone" }),
    );
    assert_eq!(place.states(), ["open"]);
    // On Gitea, only a job of its own Actions has a log.
    if forge.kind() != "gitea" {
        let told = place.git(&["show", &format!("{UTIL_BRANCH}:adapted")]);
        assert_mentions(told, &["the last line of the log"]);
    }
}

fn a_conflict_is_done_again_unless_a_person_has_committed(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    place.raise("1.0.5", json!({}));
    let first = place.git(&["rev-parse", UTIL_BRANCH]);
    forge.commit(&place.shop, "main", "touch elsewhere");
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "skipped_as": "pull_request" }),
    );
    assert_eq!(place.git(&["rev-parse", UTIL_BRANCH]), first);

    forge.commit(&place.shop, "main", &Workplace::locking("1.0.4"));
    let result = place.raise("1.0.5", json!({}));
    assert_has(
        &result,
        json!({ "status": "completed", "ci_status": "passed" }),
    );
    assert_mentions(&result["reason"], &["conflicts with its base"]);
    assert_eq!(place.pulls()[0].title, "Bump util from 1.0.4 to 1.0.6");

    forge.commit(&place.shop, UTIL_BRANCH, "touch mine");
    forge.commit(&place.shop, "main", &Workplace::locking("1.0.0"));
    let theirs = place.git(&["rev-parse", UTIL_BRANCH]);
    for version in ["1.0.5", "1.9.0"] {
        assert_mentions(&place.raise(version, json!({}))["error"], &["a person"]);
    }
    assert_eq!(place.git(&["rev-parse", UTIL_BRANCH]), theirs);
    assert_eq!(place.states(), ["open"]);
}

fn a_newer_fix_supersedes_and_the_base_makes_needless(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    place.raise("1.0.5", json!({}));
    let newer = place.raise("1.9.0", json!({ "max_open_prs": 1 }));
    assert_eq!(place.states(), ["closed", "open"], "{newer}");
    assert_mentions(
        &place.pulls()[0].comments[0],
        &["Superseded by", newer["pr_url"].as_str().unwrap()],
    );
    assert_eq!(place.git(&["rev-parse", "--verify", "-q", UTIL_BRANCH]), "");
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "status": "skipped", "pr_url": newer["pr_url"] }),
    );

    // Its row is gone with the flaw, and another brings the run to this repository.
    forge.commit(&place.shop, "main", &Workplace::locking("1.9.0"));
    let other = with(place.row(&place.shop, "1.0.0"), "package", "web".into());
    let run = place.remediate(json!({}), json!([other]));
    assert_mentions(
        &run["output"]["closed_pull_requests"],
        &["the base branch is fixed already"],
    );
    assert_eq!(place.states(), ["closed", "closed"]);

    // Nobody declined it, so it comes back with the flaw.
    forge.commit(&place.shop, "main", &Workplace::locking("1.0.0"));
    assert_has(
        &place.raise("1.9.0", json!({})),
        json!({ "status": "completed" }),
    );
}

fn a_declined_fix_comes_back_only_for_a_writers_label(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    place.raise("1.0.5", json!({}));
    forge.close_pull(&place.shop, 1);
    forge.label(&place.shop, 1, "airlock:reopen", TRIAGER);
    for parameters in [json!({}), json!({ "plan_only": true })] {
        assert_has(
            &place.raise("1.0.5", parameters),
            json!({ "skipped_as": "declined" }),
        );
    }

    forge.label(&place.shop, 1, "airlock:reopen", MAINTAINER);
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "status": "completed" }),
    );
    forge.close_pull(&place.shop, 2);
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "skipped_as": "declined" }),
    );
}

fn another_bots_fix_is_not_doubled(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    forge.commit(&place.shop, "renovate/util", &Workplace::locking("1.0.6"));
    forge.open_pull(
        &place.shop,
        "renovate/util",
        "Update dependency util to v1.0.6",
    );
    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "skipped_as": "other_pull_request" }),
    );
    assert_has(
        &place.raise("1.9.0", json!({})),
        json!({ "status": "completed" }),
    );
    assert_eq!(place.states(), ["open", "open"]);
}

fn a_merge_stays_within_its_size_and_the_forges_rules(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    let merging = json!({ "auto_merge": true });
    assert_has(
        &place.raise("1.0.4", merging.clone()),
        json!({ "ci_status": "merged" }),
    );
    assert_mentions(place.git(&["show", "main:package-lock.json"]), &["1.0.4"]);
    let result = place.raise("1.9.0", merging);
    assert_has(
        &result,
        json!({ "not_merged": "`util` moves too far, from 1.0.4 to 1.9.0" }),
    );

    forge.require_review(&place.shop);
    let result = place.raise(
        "1.9.0",
        json!({ "auto_merge": true, "auto_merge_up_to": "minor" }),
    );
    assert_mentions(
        result["not_merged"].to_string().to_lowercase(),
        &[forge.kind()],
    );
    assert_eq!(place.states(), ["merged", "open"]);
}
