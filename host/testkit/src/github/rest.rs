//! The REST routes. A reply has only the fields that matter; the description supplies the others.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::checks::{annotations, check_run, check_runs, jobs, status, workflow_runs};
use super::repositories::Commit;
use super::{MINTED_PREFIX, Pull, World};

/// A request that has been authorized.
pub struct Asked {
    pub repository: String,
    /// The last parameter in the path.
    pub value: String,
    pub query: HashMap<String, String>,
    pub body: Value,
}

/// A status with its reply, or with the message of a refusal.
pub type Served = Result<(u16, Value), (u16, &'static str)>;
/// A method and path, the permission that they need, and the function that serves them.
type Route = (&'static str, &'static str, fn(&mut World, &Asked) -> Served);

const MISSING: (u16, &str) = (404, "Not Found");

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
    (
        "GET /repos/{owner}/{repo}/pulls",
        "pull_requests=read",
        pulls,
    ),
    (
        "POST /repos/{owner}/{repo}/pulls",
        "pull_requests=write",
        open_pull,
    ),
    (
        "GET /repos/{owner}/{repo}/pulls/{pull_number}",
        "pull_requests=read",
        |world, asked| Ok((200, pull(world, index(world, asked)?))),
    ),
    (
        "PATCH /repos/{owner}/{repo}/pulls/{pull_number}",
        "pull_requests=write",
        update_pull,
    ),
    (
        "GET /repos/{owner}/{repo}/issues/{issue_number}/comments",
        "pull_requests=read",
        comments,
    ),
    (
        "POST /repos/{owner}/{repo}/issues/{issue_number}/comments",
        "issues=write",
        add_comment,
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

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn mint(world: &mut World, asked: &Asked) -> Served {
    let token = format!("{MINTED_PREFIX}{:08}", world.minted.len());
    world.minted.insert(
        token.clone(),
        asked.body["repositories"][0].as_str().map(str::to_owned),
    );
    Ok((201, json!({ "token": token })))
}

fn repository(world: &World, name: &str) -> Value {
    let mut found =
        json!({ "full_name": name, "default_branch": "main", "private": world.is_private });
    if let Some((parent, _)) = world.forks.get(name) {
        found["parent"] = json!({ "full_name": parent });
    }
    found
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
    if !world.is_ready(&asked.repository) {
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
    let deleted = world.git(
        &asked.repository,
        &["branch", "-D", asked.value.trim_start_matches("heads/")],
    );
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
fn locate(world: &World, repository: &str, head: &str) -> (String, String) {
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

/// Finds the pull request whose number is in the path. That is its place among all of them, from 1.
fn index(world: &World, asked: &Asked) -> Result<usize, (u16, &'static str)> {
    let number: usize = asked.value.parse().map_err(|_| MISSING)?;
    let index = number.checked_sub(1).ok_or(MISSING)?;
    match world.pulls.get(index) {
        Some(pull) if pull.repository == asked.repository => Ok(index),
        _ => Err(MISSING),
    }
}

fn label(pull: &Pull) -> String {
    format!(
        "{}:{}",
        pull.head_repository.split('/').next().unwrap_or_default(),
        pull.branch
    )
}

fn pull(world: &World, index: usize) -> Value {
    let Pull {
        repository,
        head_repository,
        branch,
        base,
        title,
        body,
        state,
        ..
    } = &world.pulls[index];
    let label = label(&world.pulls[index]);
    let commit = world.head(head_repository, branch).unwrap_or_default();
    json!({
        "number": index + 1,
        "html_url": format!("{}/{repository}/pull/{}", world.url, index + 1),
        "state": if *state == "open" { "open" } else { "closed" },
        "merged_at": (*state == "merged").then_some("2026-01-01T00:00:00Z"),
        "title": title,
        "body": body,
        "head": {
            "label": label,
            "ref": branch,
            "sha": commit,
            "repo": { "full_name": head_repository },
        },
        "base": { "ref": base, "repo": { "full_name": repository } },
    })
}

fn pulls(world: &mut World, asked: &Asked) -> Served {
    let fits = |pull: &Pull| {
        pull.repository == asked.repository
            && (pull.state == "open"
                || asked.query.get("state").is_some_and(|state| state == "all"))
            && asked
                .query
                .get("head")
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(&label(pull)))
    };
    Ok((
        200,
        (0..world.pulls.len())
            .rev()
            .filter(|index| fits(&world.pulls[*index]))
            .map(|index| pull(world, index))
            .collect(),
    ))
}

fn open_pull(world: &mut World, asked: &Asked) -> Served {
    let [head, base, title, body] =
        ["head", "base", "title", "body"].map(|field| text(&asked.body[field]));
    let (head_repository, branch) = locate(world, &asked.repository, &head);
    if world
        .ahead(&asked.repository, &base, &head_repository, &branch)
        .is_none_or(|commits| commits.is_empty())
    {
        return Err((
            422,
            "Validation Failed: No commits between the base and the head",
        ));
    }
    if world.pulls.iter().any(|pull| {
        pull.state == "open" && pull.head_repository == head_repository && pull.branch == branch
    }) {
        return Err((422, "Validation Failed: A pull request already exists"));
    }
    world.pulls.push(Pull {
        repository: asked.repository.clone(),
        head_repository,
        branch,
        base,
        title,
        body,
        state: "open",
        comments: Vec::new(),
    });
    Ok((201, pull(world, world.pulls.len() - 1)))
}

fn update_pull(world: &mut World, asked: &Asked) -> Served {
    let index = index(world, asked)?;
    world.pulls[index].title = text(&asked.body["title"]);
    world.pulls[index].body = text(&asked.body["body"]);
    Ok((200, pull(world, index)))
}

fn comments(world: &mut World, asked: &Asked) -> Served {
    Ok((
        200,
        world.pulls[index(world, asked)?]
            .comments
            .iter()
            .map(|body| json!({ "body": body }))
            .collect(),
    ))
}

fn add_comment(world: &mut World, asked: &Asked) -> Served {
    let index = index(world, asked)?;
    world.pulls[index].comments.push(text(&asked.body["body"]));
    Ok((201, asked.body.clone()))
}

fn alerts(world: &mut World, asked: &Asked) -> Served {
    let listed = |(repository, alert): &(String, Value)| {
        let mut alert = alert.clone();
        if asked.repository.is_empty() {
            alert["repository"] = json!({ "full_name": repository });
        }
        (*repository == asked.repository || repository.starts_with(&format!("{}/", asked.value)))
            .then_some(alert)
    };
    Ok((200, world.alerts.iter().filter_map(listed).collect()))
}
