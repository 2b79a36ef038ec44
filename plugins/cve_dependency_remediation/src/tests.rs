use std::sync::{Arc, Mutex};
use std::time::Duration;

use airlock_sdk::github::{Check, Checks, Pull, PullFilter, PullQuery, PullState, Standing};
use airlock_sdk::sandbox::{Outcome, Patch, Task};
use airlock_sdk::testing::{Harness, Report, Status as Ended};
use airlock_sdk::{Value, json};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn row(package: &str, version: &str) -> Value {
    json!({ "repo": "acme/shop", "ecosystem": "npm", "package": package, "patched_version": version })
}

fn pull(state: PullState, commit: &str, body: &str) -> Pull {
    Pull {
        number: 7,
        url: "https://git.example/7".into(),
        state,
        branch: String::new(),
        commit: commit.into(),
        base: "main".into(),
        body_tail: body.into(),
    }
}

fn outcome() -> Outcome {
    Outcome {
        failure: None,
        exit_code: Some(0),
        output_tail: String::new(),
        blocked_hosts: Vec::new(),
        spend_usd: Some(0.5),
    }
}

/// Every call works, and each agent takes ten minutes. `polls` are the states of the checks at each
/// poll, separated by `|`; the last one stays.
fn harness(rows: Value, polls: &'static str) -> Harness {
    let mut count = 0;
    let checks = move |_: Value| {
        count += 1;
        let states = polls.split('|').take(count).last().unwrap();
        let check = |state: &str| Check {
            run_id: Some(1),
            name: "test".into(),
            state: state.into(),
            is_finished: !matches!(state, "queued" | "in_progress"),
            since: Some(0),
            description: String::new(),
        };
        match states {
            "down" => Err(Error::Unavailable("down".into())),
            "merged" => Ok(Checks {
                pull: pull(PullState::Merged, "", ""),
                checks: Vec::new(),
            }),
            "closed" => Ok(Checks {
                pull: pull(PullState::Closed, "", ""),
                checks: Vec::new(),
            }),
            _ => Ok(Checks {
                pull: pull(PullState::Open, &count.to_string(), ""),
                checks: states.split_whitespace().map(check).collect(),
            }),
        }
    };
    let answers = [
        ("github.find_pulls", json!([])),
        (
            "github.find_branch",
            json!(Standing {
                base: "main".into(),
                obstacle: None
            }),
        ),
        ("sandbox.create", json!(0)),
        ("sandbox.install", json!(null)),
        ("sandbox.checkout", json!(1)),
        ("sandbox.agent", json!(outcome())),
        (
            "sandbox.patch",
            json!(Patch {
                handle: 2,
                bytes: 4,
                preview: "diff".into()
            }),
        ),
        ("sandbox.read_file", json!([])),
        ("github.fork", json!(null)),
        ("github.publish", json!("commit")),
        ("github.open_pull", json!(pull(PullState::Open, "", ""))),
        ("github.comment", json!("url")),
    ];
    let harness = Harness::new(plugin)
        .rows(rows)
        .on("github.checks", checks)
        .takes("sandbox.agent", 10 * MINUTE);
    answers
        .into_iter()
        .fold(harness, |harness, (action, answer)| {
            harness.on(action, move |_: Value| Ok(answer.clone()))
        })
}

fn one(polls: &'static str) -> Harness {
    harness(json!([row("a", "1.0.0")]), polls)
}

fn column(report: &Report, field: &str) -> Vec<String> {
    let text = |result: &Value| {
        result[field]
            .as_str()
            .unwrap_or("-")
            .trim_start_matches(BRANCH_PREFIX)
            .to_owned()
    };
    report.output["per_dependency"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect()
}

#[test]
fn the_watch_ends_in_each_of_its_ten_ways() {
    let fix_gives = |note: &'static str| {
        let mut patches = vec![
            None,
            Some(Patch {
                handle: 2,
                bytes: 4,
                preview: String::new(),
            }),
        ];
        one("failure")
            .on("sandbox.patch", move |_: Value| Ok(patches.pop().unwrap()))
            .on("sandbox.read_file", move |_: Value| Ok(note.as_bytes()))
    };
    for (harness, status, minutes, is_clean) in [
        (
            one("|in_progress success|success skipped"),
            "passed",
            16,
            true,
        ),
        (one("success queued cancelled"), "passed", 12, false),
        (
            one("failure in_progress|failure success|success"),
            "fixed",
            26,
            true,
        ),
        (one("in_progress|merged"), "merged", 14, true),
        (one("closed"), "pr_closed", 12, false),
        (one("failure"), "ci_failed", 24, false),
        (
            one("timed_out").setting("REMEDIATION_CI_FIX_MAX_ATTEMPTS", "0"),
            "ci_failed",
            12,
            false,
        ),
        (fix_gives("It is flaky."), "failures_commented", 22, false),
        (fix_gives(""), "fix_failed", 22, false),
        (one("in_progress"), "timed_out", 70, false),
        (one(""), "no_checks", 16, false),
        (one("queued cancelled"), "no_checks", 16, false),
        (one("down|down|in_progress|down"), "error", 22, false),
        (
            one("failure").setting("REMEDIATION_CI_MAX_WAIT_SECONDS", "0"),
            "",
            10,
            true,
        ),
    ] {
        let report = harness.run();
        let ended = (
            column(&report, "ci_status"),
            report.elapsed,
            report.status == Ended::Completed,
        );
        assert_eq!(
            ended,
            (vec![status.to_owned()], minutes * MINUTE, is_clean),
            "{report:?}"
        );
    }
}

#[test]
fn agents_take_turns_and_watches_do_not() {
    let rows = Value::from_iter((0..20).map(|number| row(&format!("p{number}"), "1.0.0")));
    let report = harness(rows, "in_progress").run();
    assert_eq!(
        (column(&report, "ci_status"), report.elapsed),
        (vec!["timed_out".to_owned(); 20], (20 * 10 + 60) * MINUTE)
    );
}

#[test]
fn groups_follow_their_ecosystem_and_have_seizus_branches() {
    let of = |ecosystem: &str, package: &str, version: &str| json!({ "repo": "Acme/Shop", "ecosystem": ecosystem, "package": package, "patched_version": version });
    let unfixed = |cve: &str| json!({ "repo": "acme/shop", "package": "zlib", "cve_id": cve, "patched_version": null });
    let rows = json!([
        row("acme-router", "3.1.12"),
        row("acme-router", " 3.1.4 "),
        of("", "acme-router", "3.0.0"),
        row("@acme/router", "3.1.12"),
        of("pip", "Flask_Cors", "4.0.1"),
        of("PyPI", "flask-cors", "5.0"),
        of("pip", "acme-router", "1!2.0+x"),
        unfixed("CVE-2"),
        unfixed("CVE-1"),
        unfixed("CVE-2"),
    ]);
    let branches = [
        "npm-acme-router-3.1.12-aca0f634",
        "npm-acme-router-3.1.12",
        "pip-acme-router-1-2.0-x",
        "pip-flask-cors-5.0",
        "dep-zlib-be3e67c88d",
    ];
    assert_eq!(
        column(&harness(rows, "success").run(), "branch_name"),
        branches
    );
}

#[test]
fn a_package_never_takes_anothers_pull_request_for_its_own() {
    let anothers = |query: PullQuery| {
        let is_plain =
            query.filter == PullFilter::FromBranch(format!("{BRANCH_PREFIX}npm-acme-router-1.0.0"));
        Ok(Vec::from_iter(is_plain.then(|| {
            pull(PullState::Open, "", "Package key: aca0f634")
        })))
    };
    let run = |package| {
        column(
            &harness(json!([row(package, "1.0.0")]), "success")
                .on("github.find_pulls", anothers)
                .run(),
            "status",
        )
    };
    assert_eq!(
        [run("@acme/router"), run("acme-router")],
        [["skipped"], ["completed"]]
    );
}

#[test]
fn a_bad_row_fails_its_own_group_and_reaches_no_prompt() {
    let prompts = Arc::new(Mutex::new(String::new()));
    let heard = prompts.clone();
    let listen = move |task: Task| {
        *heard.lock().unwrap() += &task.prompt;
        Ok(outcome())
    };
    let rows = json!([
        { "repo": "../..", "package": "a" }, row("a; rm -rf ~", "1.0.0"), row("b", "1.0.0^{}"), row("c", "1.lock"), row("good", "1.0.0"),
        { "repo": "acme/shop", "package": "h", "default_branch": "--upload-pack=x" },
    ]);
    let report = harness(rows, "success").on("sandbox.agent", listen).run();
    let causes = [
        "owner/name",
        "`package` is",
        "`patched_version` is",
        "1.lock\" is not a branch",
        "-",
        "x\" is not a branch",
    ];
    assert!(
        column(&report, "error")
            .iter()
            .zip(causes)
            .all(|(error, cause)| error.contains(cause)),
        "{report:?}"
    );
    assert_eq!(
        (report.status, &*column(&report, "branch_name")[1]),
        (Ended::CompletedWithErrors, "npm-a-rm-rf-1.0.0")
    );
    assert_eq!(prompts.lock().unwrap().matches("Upgrade the").count(), 1);
}

#[test]
fn a_failed_lookup_is_no_go_ahead_and_a_skip_is_no_error() {
    let report = one("success")
        .on("github.find_pulls", |_: Value| {
            Err::<(), _>(Error::Unavailable("down".into()))
        })
        .run();
    assert_eq!(
        (column(&report, "error"), report.elapsed),
        (
            vec!["guard phase: unavailable: down".to_owned()],
            Duration::ZERO
        )
    );
    let report = one("success")
        .on("github.find_pulls", |_: Value| {
            Ok([pull(PullState::Closed, "", "")])
        })
        .run();
    assert_eq!(
        (report.status, &*column(&report, "reason")[0]),
        (
            Ended::Completed,
            "a person closed the pull request: https://git.example/7"
        )
    );
}

#[test]
fn a_version_that_yaml_took_for_a_decimal_is_refused_with_the_remedy() {
    let report = harness(
        json!([{ "repo": "acme/shop", "package": "a", "patched_version": 1.10 }]),
        "success",
    )
    .run();
    assert!(
        report.output["per_dependency"][0]["error"]
            .as_str()
            .unwrap()
            .contains("put it in quotes")
    );
}

#[test]
fn the_tails_of_many_groups_keep_to_their_bytes() {
    let rows = Value::from_iter((0..100).map(|number| row(&format!("p{number}"), "1.0.0")));
    let wide = |_: Value| {
        Ok(Outcome {
            output_tail: "─".repeat(3000),
            spend_usd: None,
            ..outcome()
        })
    };
    let report = harness(rows, "success").on("sandbox.agent", wide).run();
    assert_eq!(
        report.output["per_dependency"][0]["output_tail"]
            .as_str()
            .unwrap()
            .len(),
        TEXT_BYTES / 100
    );
}
