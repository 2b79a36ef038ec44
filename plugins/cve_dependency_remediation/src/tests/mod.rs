//! The whole plugin, in the SDK's harness. This file has the stubs that the tests share.

mod agent;
mod backlog;
mod description;
mod grouping;
mod guard;
mod ledger;
mod resolver;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use airlock_sdk::dependencies::{
    AssessRequest, Assessment, AttestRequest, Attestation, Change, Claim, Fix, Goal, Proof,
    ResolveRequest, State, UpgradeResult, Upgraded,
};
use airlock_sdk::forge::{Check, Checks, Inspection, Proposal, Pull, PullState};
use airlock_sdk::sandbox::{Outcome, Patch, Terms};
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

fn rated(package: &str, severity: &str) -> Value {
    let mut row = row(package, "1.0.0");
    row["severity"] = severity.into();
    row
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
        title: String::new(),
        is_draft: false,
        labels: Vec::new(),
        body_start: String::new(),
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

fn terms(left_usd: f64) -> Terms {
    Terms {
        obstacle: None,
        session_budget_usd: 5.0,
        left_usd: Some(left_usd),
    }
}

/// Makes the stub by which every package stands in one state.
fn assess(state: State) -> impl Fn(AssessRequest) -> Result<Assessment> {
    move |request| {
        let standing = airlock_sdk::dependencies::Standing {
            state,
            reason: "it has no lock file".into(),
            severity: "unknown".into(),
            advisories: vec!["CVE-1".into()],
            ignored: Vec::new(),
            targets: Vec::new(),
            has_resolver: true,
        };
        Ok(Assessment {
            branch: "main".into(),
            commit: "base".into(),
            is_private: false,
            standings: vec![standing; request.goals.len()],
        })
    }
}

fn upgraded() -> UpgradeResult {
    UpgradeResult::Upgraded(Upgraded {
        tools: vec!["yarn".into()],
        release_notes: None,
    })
}

fn proof(claim: &Claim) -> Proof {
    let fix_of = |goal: &Goal| Fix {
        ecosystem: "npm".into(),
        package: goal.package.clone(),
        doubts: Vec::new(),
        cleared: vec!["CVE-1".into()],
        remaining: Vec::new(),
        changes: vec![Change {
            file: "yarn.lock".into(),
            package: goal.package.clone(),
            before: vec!["0.9.0".into()],
            after: vec!["1.0.0".into()],
            path: vec!["web".into(), goal.package.clone()],
        }],
    };
    Proof {
        flaws: Vec::new(),
        fixes: claim.goals.iter().map(fix_of).collect(),
        also_moved: Vec::new(),
        other_files: Vec::new(),
        test_files: Vec::new(),
        not_checked: Vec::new(),
    }
}

fn attestation(claim: &Claim) -> Attestation {
    Attestation {
        proof: proof(claim),
        base_commit: "base".into(),
        tree: "tree".into(),
        made_by: vec!["agent".into()],
    }
}

/// Makes a check run in a state, or a workflow or a status if `other:` comes before that.
fn check(written: &str) -> Check {
    let state = written.trim_start_matches("other:");
    Check {
        run_id: (state == written).then_some(1),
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

/// Prepares a run in which no package has a lock file, every call works, and each agent takes ten
/// minutes. `polls` has the answer to each [`poll`], separated by `|`. The last one stays.
fn harness(rows: Value, polls: &'static str) -> Harness {
    let polled = Arc::new(AtomicUsize::new(0));
    let last_head = polled.clone();
    let inspect = move |_: Value| {
        Ok(Inspection {
            pull: Pull {
                branch: format!("{BRANCH_PREFIX}npm-a-1.0.0"),
                commit: last_head.load(Ordering::Relaxed).to_string(),
                ..pull(PullState::Open)
            },
            persons_commit: None,
            conflicts: false,
            has_receipt: true,
        })
    };
    let next_poll = move |_: Value| {
        let count = polled.fetch_add(1, Ordering::Relaxed) + 1;
        let states = polls.split('|').take(count).last().unwrap();
        poll(states, count.to_string())
    };
    let mut harness = Harness::new(plugin)
        .rows(rows)
        .on("forge.checks", next_poll)
        .on("forge.inspect_pull", inspect)
        .on("dependencies.assess", assess(State::Unlocked))
        .on("dependencies.prove", |claim: Claim| Ok(proof(&claim)))
        .on("dependencies.attest", |request: AttestRequest| {
            Ok(attestation(&request.claim))
        })
        .takes("sandbox.agent", 10 * MINUTE);

    let description = json!({
        "summary": { "name": "acme/shop", "url": "", "default_branch": "main", "is_private": false, "is_archived": false },
        "branch": "main",
        "commit": "base",
        "wishes": { "is_opted_out": false, "forbids_merges": false, "ignored": [], "reviewers": [], "labels": [] },
    });
    for (action, reply) in [
        ("forge.find_pulls", json!([])),
        ("forge.describe", description),
        ("findings.read", json!({ "findings": [], "more": false })),
        ("forge.find_obstacle", json!(null)),
        ("forge.try_branch", json!(null)),
        ("forge.failing_checks", json!([])),
        ("sandbox.terms", json!(terms(100.0))),
        ("sandbox.apply", json!(null)),
        ("sandbox.create", json!(0)),
        ("sandbox.install", json!(null)),
        ("sandbox.checkout", json!(1)),
        ("sandbox.agent", json!(outcome())),
        ("sandbox.patch", json!(patch())),
        ("sandbox.read_file", json!([])),
        ("forge.fork", json!(null)),
        ("forge.publish", json!("commit")),
        ("forge.open_pull", json!(pull(PullState::Open))),
        ("forge.comment", json!("url")),
    ] {
        harness = harness.on(action, move |_: Value| Ok(reply.clone()));
    }
    harness
}

/// Prepares a run in which every package is locked, and the resolver does what `outcome_of` says.
fn locked(rows: Value, outcome_of: fn(&str) -> UpgradeResult) -> Harness {
    let resolve = move |request: ResolveRequest| {
        let results: Vec<_> = request
            .upgrades
            .iter()
            .map(|one| outcome_of(&one.goal.package))
            .collect();
        Ok(json!({ "patch": patch(), "results": results, "blocked_hosts": [] }))
    };
    harness(rows, "success")
        .on("dependencies.assess", assess(State::Affected))
        .on("dependencies.resolve", resolve)
}

/// Has an action always give `reply`, and gives the requests that it gets.
fn spy<Request>(harness: Harness, action: &str, reply: Value) -> (Harness, Receiver<Request>)
where
    Request: serde::de::DeserializeOwned + Send + 'static,
{
    let (sender, requests) = mpsc::channel();
    let stub = move |request: Request| {
        sender.send(request).unwrap();
        Ok(reply.clone())
    };
    (harness.on(action, stub), requests)
}

fn spy_on_proposals(harness: Harness) -> (Harness, Receiver<Proposal>) {
    spy(harness, "forge.open_pull", json!(pull(PullState::Open)))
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
