//! The REST routes. A reply has only the fields that matter; the description supplies the others.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::checks::{annotations, check_run, check_runs, jobs, status, workflow_runs};
use super::{issues, pulls};
use crate::forges::repositories::Commit;
use crate::forges::server::{Asked, MISSING, Route, Served, text};
use crate::forges::{MINTED_PREFIX, World};

pub const ROUTES: &[Route] = &[
    ("GET /user", "metadata=read", |_, _| {
        Ok((200, json!({ "login": "bot", "business_plus": false })))
    }),
    ("GET /app", "app", |_, _| {
        Ok((200, json!({ "name": "An App" })))
    }),
    ("GET /repos/{owner}/{repo}/installation", "app", |_, _| {
        Ok((200, json!({ "id": 42 })))
    }),
    ("GET /orgs/{org}/installation", "app", |_, _| {
        Ok((200, json!({ "id": 42 })))
    }),
    (
        "POST /app/installations/{installation_id}/access_tokens",
        "app",
        mint,
    ),
    (
        "GET /repos/{owner}/{repo}",
        "metadata=read",
        |world, asked| Ok((200, repository(world, &asked.repository))),
    ),
    ("GET /repos/{owner}/{repo}/forks", "metadata=read", forks),
    (
        "POST /repos/{owner}/{repo}/forks",
        "administration=write",
        fork,
    ),
    (
        "POST /repos/{owner}/{repo}/merge-upstream",
        "contents=write",
        sync,
    ),
    (
        "GET /repos/{owner}/{repo}/git/ref/{ref}",
        "contents=read",
        reference,
    ),
    (
        "GET /repos/{owner}/{repo}/git/matching-refs/{ref}",
        "contents=read",
        matching_references,
    ),
    (
        "DELETE /repos/{owner}/{repo}/git/refs/{ref}",
        "contents=write",
        delete_reference,
    ),
    (
        "GET /repos/{owner}/{repo}/git/commits/{commit_sha}",
        "contents=read",
        commit,
    ),
    (
        "GET /repos/{owner}/{repo}/compare/{basehead}",
        "contents=read",
        compare,
    ),
    ("GET /user/repos", "metadata=read", list),
    ("GET /orgs/{org}/repos", "metadata=read", list),
    (
        "GET /repos/{owner}/{repo}/contents/{path}",
        "contents=read",
        content,
    ),
    (
        "POST /repos/{owner}/{repo}/git/refs",
        "contents=write",
        create_reference,
    ),
    (
        "GET /repos/{owner}/{repo}/collaborators/{username}/permission",
        "metadata=read",
        issues::permission,
    ),
    (
        "GET /repos/{owner}/{repo}/pulls",
        "pull_requests=read",
        pulls::list,
    ),
    (
        "POST /repos/{owner}/{repo}/pulls",
        "pull_requests=write",
        pulls::open,
    ),
    (
        "GET /repos/{owner}/{repo}/pulls/{pull_number}",
        "pull_requests=read",
        pulls::get,
    ),
    (
        "PATCH /repos/{owner}/{repo}/pulls/{pull_number}",
        "pull_requests=write",
        pulls::update,
    ),
    (
        "POST /repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers",
        "pull_requests=write",
        pulls::request_review,
    ),
    (
        "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge",
        "contents=write",
        pulls::merge,
    ),
    (
        "GET /repos/{owner}/{repo}/issues",
        "pull_requests=read",
        issues::list,
    ),
    (
        "POST /repos/{owner}/{repo}/issues",
        "issues=write",
        issues::open,
    ),
    (
        "GET /repos/{owner}/{repo}/issues/{issue_number}",
        "pull_requests=read",
        issues::get,
    ),
    (
        "PATCH /repos/{owner}/{repo}/issues/{issue_number}",
        "issues=write",
        issues::update,
    ),
    (
        "GET /repos/{owner}/{repo}/issues/{issue_number}/comments",
        "pull_requests=read",
        issues::comments,
    ),
    (
        "POST /repos/{owner}/{repo}/issues/{issue_number}/comments",
        "issues=write",
        issues::add_comment,
    ),
    (
        "POST /repos/{owner}/{repo}/issues/{issue_number}/labels",
        "issues=write",
        issues::add_label,
    ),
    (
        "POST /repos/{owner}/{repo}/issues/{issue_number}/assignees",
        "issues=write",
        issues::assign,
    ),
    (
        "GET /repos/{owner}/{repo}/issues/{issue_number}/events",
        "pull_requests=read",
        issues::events,
    ),
    (
        "GET /repos/{owner}/{repo}/commits/{ref}/check-runs",
        "checks=read",
        check_runs,
    ),
    (
        "GET /repos/{owner}/{repo}/commits/{ref}/status",
        "statuses=read",
        status,
    ),
    (
        "GET /repos/{owner}/{repo}/check-runs/{check_run_id}",
        "checks=read",
        check_run,
    ),
    (
        "GET /repos/{owner}/{repo}/check-runs/{check_run_id}/annotations",
        "checks=read",
        annotations,
    ),
    (
        "GET /repos/{owner}/{repo}/actions/runs",
        "actions=read",
        workflow_runs,
    ),
    (
        "GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs",
        "actions=read",
        jobs,
    ),
    (
        "GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs",
        "actions=read",
        |_, _| Ok((302, Value::Null)),
    ),
    (
        "GET /repos/{owner}/{repo}/dependabot/alerts",
        "vulnerability_alerts=read",
        alerts,
    ),
    (
        "GET /orgs/{org}/dependabot/alerts",
        "vulnerability_alerts=read",
        alerts,
    ),
];

fn mint(world: &mut World, asked: &Asked) -> Served {
    let token = format!("{MINTED_PREFIX}{:08}", world.minted.len());
    world.minted.insert(
        token.clone(),
        asked.body["repositories"][0].as_str().map(str::to_owned),
    );
    Ok((201, json!({ "token": token })))
}

fn repository(world: &World, name: &str) -> Value {
    let mut found = json!({ "full_name": name, "default_branch": "main", "private": world.is_private, "archived": world.archived.contains(name) });
    if let Some((parent, _)) = world.forks.get(name) {
        found["parent"] = json!({ "full_name": parent });
    }
    found
}

fn list(world: &mut World, asked: &Asked) -> Served {
    let names = world.repositories_of(&asked.value);
    Ok((
        200,
        names.iter().map(|name| repository(world, name)).collect(),
    ))
}

fn content(world: &mut World, asked: &Asked) -> Served {
    let text = world
        .file(&asked.repository, &asked.query["ref"], &asked.value)
        .ok_or(MISSING)?;
    let content = BASE64_STANDARD.encode(&text);
    Ok((
        200,
        json!({ "type": "file", "encoding": "base64", "size": text.len(), "content": content }),
    ))
}

fn create_reference(world: &mut World, asked: &Asked) -> Served {
    let name = text(&asked.body["ref"]).replace("refs/heads/", "");
    if !world.create_branch(&asked.repository, &name, &text(&asked.body["sha"])) {
        return Err((422, "Reference update failed"));
    }
    Ok((201, json!({ "object": { "sha": asked.body["sha"] } })))
}

fn forks(world: &mut World, asked: &Asked) -> Served {
    Ok((
        200,
        world
            .forks
            .iter()
            .filter(|(_, (parent, _))| *parent == asked.repository)
            .map(|(name, _)| json!({ "full_name": name }))
            .collect(),
    ))
}

fn fork(world: &mut World, asked: &Asked) -> Served {
    let name = world.fork(
        &asked.repository,
        asked.body["organization"].as_str().unwrap_or("bot"),
    );
    Ok((202, repository(world, &name)))
}

fn sync(world: &mut World, asked: &Asked) -> Served {
    let parent = &world
        .forks
        .get(&asked.repository)
        .ok_or((422, "It is no fork"))?
        .0;
    let branch = text(&asked.body["branch"]);
    let source = world.path(parent).display().to_string();
    let refspec = format!("{branch}:{branch}");
    world
        .git(&asked.repository, &["fetch", "-q", &source, &refspec])
        .map(|_| (200, json!({})))
        .ok_or((409, "There are merge conflicts"))
}

fn reference(world: &mut World, asked: &Asked) -> Served {
    if !world.is_ready(&asked.repository) || world.branches(&asked.repository).is_empty() {
        return Err((409, "Git Repository is empty."));
    }
    let commit = world
        .head(&asked.repository, asked.value.trim_start_matches("heads/"))
        .ok_or(MISSING)?;
    Ok((200, json!({ "object": { "sha": commit } })))
}

fn matching_references(world: &mut World, asked: &Asked) -> Served {
    let listed = world
        .git(&asked.repository, &["show-ref"])
        .unwrap_or_default();
    let matching = listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(_, name)| name.starts_with(&format!("refs/{}", asked.value)));
    Ok((
        200,
        matching
            .map(|(commit, name)| json!({ "ref": name, "object": { "sha": commit } }))
            .collect(),
    ))
}

fn delete_reference(world: &mut World, asked: &Asked) -> Served {
    let deleted = world.delete_branch(&asked.repository, asked.value.trim_start_matches("heads/"));
    deleted
        .map(|_| (204, Value::Null))
        .ok_or((422, "Reference does not exist"))
}

fn commit(world: &mut World, asked: &Asked) -> Served {
    // A pull request's commits can be read in its repository, even if they come from a fork.
    let mut homes = [&asked.repository].into_iter().chain(world.forks.keys());
    let date = homes
        .find_map(|home| world.git(home, &["log", "-1", "--format=%cI", &asked.value]))
        .ok_or(MISSING)?;
    Ok((200, json!({ "committer": { "date": date } })))
}

/// Gives the repository and the branch of a head, which is `branch`, `owner:branch` or
/// `owner:repository:branch`.
pub fn locate(world: &World, repository: &str, head: &str) -> (String, String) {
    let branch = head.rsplit(':').next().unwrap_or_default().to_owned();
    for (fork, (parent, _)) in &world.forks {
        let owner = fork.split('/').next().unwrap_or_default();
        if parent == repository && head.starts_with(&format!("{owner}:")) {
            return (fork.clone(), branch);
        }
    }
    (repository.to_owned(), branch)
}

fn compare(world: &mut World, asked: &Asked) -> Served {
    let (base, head) = asked.value.split_once("...").ok_or(MISSING)?;
    let (home, branch) = locate(world, &asked.repository, head);
    let describe = |commit: Commit| {
        json!({
            "sha": commit.id,
            "parents": commit.parents.iter().map(|id| json!({ "sha": id })).collect::<Value>(),
            "commit": {
                "author": { "email": commit.author },
                "committer": { "email": commit.committer },
                "message": commit.message,
            },
        })
    };
    let ahead = world.ahead(&asked.repository, base, &home, &branch);
    let commits: Value = ahead.ok_or(MISSING)?.into_iter().map(describe).collect();
    Ok((200, json!({ "commits": commits })))
}

fn alerts(world: &mut World, asked: &Asked) -> Served {
    let listed = |(repository, alert): &(String, Value)| {
        let mut alert = alert.clone();
        if asked.repository.is_empty() {
            alert["repository"] = json!({ "full_name": repository });
        }
        let is_own =
            *repository == asked.repository || repository.starts_with(&format!("{}/", asked.value));
        let has_state = asked.query["state"]
            .split(',')
            .any(|state| alert["state"] == state);
        (is_own && has_state).then_some(alert)
    };
    Ok((200, world.alerts.iter().filter_map(listed).collect()))
}
