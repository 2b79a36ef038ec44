//! The whole plugin, in the SDK's harness. This file has the stubs that the tests share.

mod agent;
mod grouping;
mod guard;
mod watch;

use std::time::Duration;

use airlock_sdk::github::{Check, Checks, Pull, PullState, Standing};
use airlock_sdk::sandbox::{Outcome, Patch};
use airlock_sdk::testing::{Harness, Report};
use airlock_sdk::{Error, Result, Value, json};

use crate::{BRANCH_PREFIX, plugin};

const MINUTE: Duration = Duration::from_secs(60);

fn row(package: &str, version: &str) -> Value {
    json!({
        "repo": "acme/shop",
        "ecosystem": "npm",
        "package": package,
        "patched_version": version,
    })
}

/// Makes the rows of `count` different packages.
fn many_rows(count: usize) -> Value {
    let row_of = |number| row(&format!("p{number}"), "1.0.0");
    (0..count).map(row_of).collect()
}

fn pull(state: PullState) -> Pull {
    Pull {
        number: 7,
        url: "https://git.example/7".into(),
        state,
        branch: String::new(),
        commit: String::new(),
        base: "main".into(),
        body_tail: String::new(),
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

fn patch() -> Patch {
    Patch {
        handle: 2,
        bytes: 4,
        preview: "diff".into(),
    }
}

fn check(state: &str) -> Check {
    Check {
        run_id: Some(1),
        name: "test".into(),
        state: state.into(),
        is_finished: !matches!(state, "queued" | "in_progress"),
        since: Some(0),
        description: String::new(),
    }
}

/// Answers one poll. `states` is `down`, `merged`, `closed`, or the state of each check.
fn poll(states: &str, commit: String) -> Result<Checks> {
    let mut found = Checks {
        pull: pull(PullState::Open),
        checks: Vec::new(),
    };
    match states {
        "down" => return Err(Error::Unavailable("down".into())),
        "merged" => found.pull.state = PullState::Merged,
        "closed" => found.pull.state = PullState::Closed,
        _ => {
            found.pull.commit = commit;
            found.checks = states.split_whitespace().map(check).collect();
        }
    }
    Ok(found)
}

/// Prepares a run in which every call works, and each agent takes ten minutes. `polls` has the
/// answer to each [`poll`], separated by `|`. The last one stays.
fn harness(rows: Value, polls: &'static str) -> Harness {
    let mut count = 0;
    let next_poll = move |_: Value| {
        count += 1;
        let states = polls.split('|').take(count).last().unwrap();
        poll(states, count.to_string())
    };
    let mut harness = Harness::new(plugin)
        .rows(rows)
        .on("github.checks", next_poll)
        .takes("sandbox.agent", 10 * MINUTE);

    let free_branch = Standing {
        base: "main".into(),
        obstacle: None,
    };
    for (action, reply) in [
        ("github.find_pulls", json!([])),
        ("github.find_branch", json!(free_branch)),
        ("sandbox.create", json!(0)),
        ("sandbox.install", json!(null)),
        ("sandbox.checkout", json!(1)),
        ("sandbox.agent", json!(outcome())),
        ("sandbox.patch", json!(patch())),
        ("sandbox.read_file", json!([])),
        ("github.fork", json!(null)),
        ("github.publish", json!("commit")),
        ("github.open_pull", json!(pull(PullState::Open))),
        ("github.comment", json!("url")),
    ] {
        harness = harness.on(action, move |_: Value| Ok(reply.clone()));
    }
    harness
}

fn one_package(polls: &'static str) -> Harness {
    harness(json!([row("a", "1.0.0")]), polls)
}

/// Gives one field of each result, with `-` for null, and a branch without its prefix.
fn column(report: &Report, field: &str) -> Vec<String> {
    let mut column = Vec::new();
    for result in report.output["per_dependency"].as_array().unwrap() {
        let text = result[field].as_str().unwrap_or("-");
        column.push(text.trim_start_matches(BRANCH_PREFIX).to_owned());
    }
    column
}
