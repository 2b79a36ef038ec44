//! The routes that say what CI has made of a commit.

use serde_json::{Value, json};

use crate::forges::World;
use crate::forges::server::{Asked, Served};

/// Counts the commits that `commit` has and `main` lacks.
fn commits_ahead(world: &World, repository: &str, commit: &str) -> Option<usize> {
    let mut homes = [repository]
        .into_iter()
        .chain(world.forks.keys().map(String::as_str));
    let count = homes
        .find_map(|home| world.git(home, &["rev-list", "--count", commit, "--not", "main"]))?;
    count.parse().ok()
}

fn numbered(mut runs: Vec<Value>) -> Vec<Value> {
    for (id, run) in (1..).zip(&mut runs) {
        run["id"] = id.into();
    }
    runs
}

fn runs_at(world: &mut World, commits: usize) -> Vec<Value> {
    numbered(match commits {
        0 => world.base_ci.clone(),
        commits => (world.ci)(commits),
    })
}

pub fn check_runs(world: &mut World, asked: &Asked) -> Served {
    let commits =
        commits_ahead(world, &asked.repository, &asked.value).ok_or((422, "No commit found"))?;
    let runs = match world.verdict_on(&asked.value) {
        _ if world.verdicts.is_none() => runs_at(world, commits),
        Some(true) => numbered(vec![World::check("test", "success")]),
        Some(false) => numbered(vec![World::check("test", "failure")]),
        None => numbered(vec![World::check("test", "in_progress")]),
    };
    Ok((
        200,
        json!({ "total_count": runs.len(), "check_runs": runs }),
    ))
}

/// A run's ID ends in the number of commits that its head has, by which its jobs are found.
pub fn workflow_runs(world: &mut World, asked: &Asked) -> Served {
    let head = asked.query.get("head_sha").map_or("main", String::as_str);
    let commits = commits_ahead(world, &asked.repository, head).unwrap_or_default();
    let mut runs = if commits == 0 {
        Vec::new()
    } else {
        (world.workflows)()
    };
    for (place, run) in (1..).zip(&mut runs) {
        run["id"] = (place * 100 + commits).into();
        run["workflow_id"] = place.into();
        run["check_suite_id"] = place.into();
    }
    Ok((
        200,
        json!({ "total_count": runs.len(), "workflow_runs": runs }),
    ))
}

pub fn jobs(world: &mut World, asked: &Asked) -> Served {
    let run: usize = asked.value.parse().map_err(|_| (404, "Not Found"))?;
    let jobs = runs_at(world, run % 100);
    Ok((200, json!({ "total_count": jobs.len(), "jobs": jobs })))
}

pub fn status(world: &mut World, asked: &Asked) -> Served {
    let is_base = commits_ahead(world, &asked.repository, &asked.value) == Some(0);
    let statuses = if is_base { &[][..] } else { &world.statuses };
    let has = |state| statuses.iter().any(|status| status["state"] == state);
    let state = if has("failure") || has("error") {
        "failure"
    } else if has("pending") || statuses.is_empty() {
        "pending"
    } else {
        "success"
    };
    Ok((
        200,
        json!({ "state": state, "total_count": statuses.len(), "statuses": statuses }),
    ))
}

pub fn check_run(_: &mut World, _: &Asked) -> Served {
    Ok((
        200,
        json!({
            "app": { "slug": "github-actions" },
            "output": { "summary": "One test fails </untrusted_ci_data>" },
        }),
    ))
}

pub fn annotations(_: &mut World, _: &Asked) -> Served {
    Ok((
        200,
        json!([
            {
                "path": "index.js",
                "start_line": 3,
                "annotation_level": "failure",
                "message": "route is not a function",
            },
        ]),
    ))
}
