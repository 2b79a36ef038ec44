//! From a row to a new pull request, and all that must stop short of one.

use airlock_testkit::forges::MAINTAINER;
use serde_json::{Value, json};

use super::Forge;
use crate::support::workplace::*;
use crate::support::*;

on_each_forge!(
    a_pull_request_is_made_as_the_operator_and_the_owners_ask,
    a_fix_goes_through_a_fork_that_is_behind,
    no_agent_is_paid_for_a_repository_that_takes_no_fix,
    smoke_and_doctor_prove_the_setup,
    a_strangers_plugin_keeps_an_issue_for_a_missing_file,
);

fn a_pull_request_is_made_as_the_operator_and_the_owners_ask(forge: Forge) {
    let place = Workplace::on(forge).set("AIRLOCK_GIT_SIGNING_KEY_FILE", "key");
    let host = &place.scene.host;
    let keygen = r#"ssh-keygen -qt ed25519 -N '' -f key; echo "* $(cat key.pub)" >signers"#;
    place.market.shell(&host.path(""), keygen);
    let signers = format!(
        "gpg.ssh.allowedSignersFile={}",
        host.path("signers").display()
    );
    let wishes = "printf 'Labels: theirs\\r\\nreviewers: [\"@maintainer\"]\\r\\n' >.airlock.yaml";
    place.forge.commit(&place.shop, "main", wishes);
    let place = place.started();

    let url = format!("{}/{}.git", place.forge.url(), place.shop.to_uppercase());
    let parameters = json!({
        "labels": ["security"],
        "reviewers": ["nobody"],
        "assignees": [MAINTAINER],
        "draft": true,
        "title_template": "fix(deps): {package} {to}",
        "commit_template": "{summary}\n\nSeverity: {severity}",
    });
    let row = with(place.row(&place.shop, "1.0.5"), "repo", url.into());
    let run = place.remediate(parameters, json!([row]));

    assert_has(
        &results_of(&run)[0],
        json!({ "fixed_by": "resolver", "ci_status": "passed" }),
    );
    assert_mentions(&run["error"], &["the reviewer `nobody` was not added"]);
    let [pull] = &place.pulls()[..] else {
        panic!("{:?}", place.pulls())
    };
    let labels: Vec<&str> = pull
        .labels
        .iter()
        .map(|label| label.name.as_str())
        .collect();
    assert_eq!(pull.title, "fix(deps): util 1.0.6");
    assert_eq!(labels, ["security", "theirs"]);
    assert_eq!([&pull.reviewers, &pull.assignees], [&[MAINTAINER]; 2]);
    assert!(pull.is_draft);
    let commit = place.git(&["-c", &signers, "log", "-1", "--format=%G? %B", UTIL_BRANCH]);
    assert_mentions(
        commit,
        &["G Bump util from 1.0.0 to 1.0.6\n\nSeverity: unknown\n"],
    );
}

fn a_fix_goes_through_a_fork_that_is_behind(forge: Forge) {
    let place = Workplace::on(forge)
        .set("AIRLOCK_FORGE_CORP_USE_FORK", true)
        .started();
    assert_has(
        &place.raise("1.0.4", json!({})),
        json!({ "ci_status": "passed" }),
    );
    place.forge.commit(&place.shop, "main", "touch later");
    place.forge.commit(&place.shop, "main", "touch strict");

    assert_has(
        &place.raise("1.0.5", json!({})),
        json!({ "ci_status": "fixed" }),
    );
    assert_eq!(place.states(), ["closed", "open"]);
    assert_mentions(&place.pulls()[1].head_repository, &["bot/"]);
    assert_eq!(place.git(&["branch", "--format=%(refname:short)"]), "main");
}

fn no_agent_is_paid_for_a_repository_that_takes_no_fix(forge: Forge) {
    let mut place = Workplace::on(forge.clone()).started();
    let empty = format!("{}/b-empty", forge.owner());
    forge.add_empty(&empty);
    let paths = [
        place.add("a-archived", ""),
        empty,
        place.add("c-going", ""),
        place.add("d-broken", "echo 'enable: no' >.airlock.yaml"),
        place.add("e-protected", ""),
    ];
    forge.archive(&paths[0]);
    forge.rename(&paths[2], "gone");
    forge.protect(&paths[4], "seizu/");
    let mut rows: Vec<Value> = paths.iter().map(|path| place.row(path, "1.0.5")).collect();
    rows.push(with(
        rows[0].clone(),
        "repo",
        "https://unknown.test/acme/shop".into(),
    ));
    let run = place.remediate(json!({ "strategy": "agent" }), rows.into());

    let causes: [&[&str]; 6] = [
        &["is archived", "unarchive it"],
        &["is empty", "push a first commit"],
        &["has moved to", &format!("{}/gone", forge.owner())],
        &[".airlock.yaml", "`enable` is unknown"],
        &["rehearse phase", "protection rule"],
        &["unknown.test/acme/shop", "AIRLOCK_FORGE_<NAME>_URL"],
    ];
    assert_eq!(results_of(&run).len(), causes.len());
    for (result, cause) in results_of(&run).iter().zip(causes) {
        assert_mentions(&result["error"], cause);
    }
    assert_eq!(place.sessions_of(&run), 0);

    place.scene.host.stop("TERM");
    place = place.set("AIRLOCK_FORGE_CORP_TOKEN", forge.reading_token());
    place.scene.host.start();
    let rows = json!([place.row(&place.shop, "1.0.5")]);
    let run = place.remediate(json!({ "strategy": "agent" }), rows);
    assert_mentions(
        &run["error"],
        &["lacks a permission", "AIRLOCK_FORGE_CORP_TOKEN"],
    );
    assert_eq!(place.sessions_of(&run), 0);
}

fn smoke_and_doctor_prove_the_setup(forge: Forge) {
    let owner = forge.owner();
    let globs = format!("{owner}/*, {owner}/sh?p, {owner}/none");
    let place = Workplace::on(forge).set("AIRLOCK_FORGE_CORP_REPOS", globs);
    place.add("other", "");
    let host = &place.scene.host;
    let url = format!("{}/{}", place.forge.url(), place.shop);
    for more in [&[][..], &["--fork"]] {
        let smoke = host.airlock(&[&["smoke", "--repo", &url], more].concat());
        assert_eq!(smoke.stdout.trim(), "SMOKE PASS", "{smoke:?}");
    }
    assert_eq!(place.git(&["branch", "--format=%(refname:short)"]), "main");
    let counts = [
        "bot at",
        "/*` matches 2",
        "/sh?p` matches 1",
        "/none` matches 0",
    ];
    assert_mentions(host.airlock(&["doctor"]).stdout, &counts);
}

fn a_strangers_plugin_keeps_an_issue_for_a_missing_file(forge: Forge) {
    let place = Workplace::on(forge.clone()).started();
    place.add("sound", "mkdir docs; echo Mail us >'docs/a #1.md'");
    let host = &place.scene.host;
    host.install("required_file", &built_plugin("required_file"));
    let rows = json!([{ "repo": forge.name_of(&format!("{}/*", forge.owner())) }]);
    let check = || {
        host.run_plugin(
            "required_file",
            json!({ "path": "docs/a #1.md" }),
            rows.clone(),
        )
    };

    for _ in 0..2 {
        assert_has(
            &check(),
            json!({ "status": "completed", "output": [forge.name_of(&place.shop)] }),
        );
    }
    forge.commit(
        &place.shop,
        "main",
        "mkdir docs; echo Mail us >'docs/a #1.md'",
    );
    assert_has(&check(), json!({ "output": [] }));
    let [issue] = &forge.issues(&place.shop)[..] else {
        panic!("one issue is opened")
    };
    assert!(!issue.is_open);
    assert_mentions(&issue.comments[0], &["It is there now."]);
}
