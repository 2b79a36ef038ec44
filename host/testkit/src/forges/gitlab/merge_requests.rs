//! The routes of merge requests, and of their pipelines. Each pipeline has one job, and runs in the
//! project that has the branch.

use serde_json::{Value, json};

use super::{USERS, id_of, project_named, user};
use crate::forges::server::{Asked, MISSING, Refusal, Served, job_log, text};
use crate::forges::{Label, Pull, World};

pub fn place(world: &World, asked: &Asked) -> Result<usize, Refusal> {
    world
        .place_of_pull(&asked.repository, &asked.value)
        .ok_or(MISSING)
}

pub fn names(labels: &[Label]) -> Value {
    labels.iter().map(|label| label.name.clone()).collect()
}

/// Describes a merge request as a list has it.
fn listed(world: &World, pull: &Pull) -> Value {
    let users = |names: &[String]| names.iter().map(|name| user(name)).collect::<Value>();
    let prefix = if pull.is_draft { "Draft: " } else { "" };
    let commit = world.head(&pull.head_repository, &pull.branch);
    json!({
        "iid": pull.number,
        "web_url": format!("{}/{}/-/merge_requests/{}", world.url, pull.repository, pull.number),
        "state": if pull.state == "open" { "opened" } else { pull.state },
        "title": format!("{prefix}{}", pull.title),
        "description": pull.body,
        "source_project_id": id_of(&pull.head_repository),
        "target_project_id": id_of(&pull.repository),
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "sha": commit.unwrap_or(world.deleted_head(&pull.branch)),
        "draft": pull.is_draft,
        "labels": names(&pull.labels),
        "reviewers": users(&pull.reviewers),
        "assignees": users(&pull.assignees),
        "closed_at": pull.closed_at,
        "detailed_merge_status": if world.requires_review { "not_approved" } else { "mergeable" },
    })
}

fn whole(world: &World, place: usize) -> Value {
    let pull = &world.pulls[place];
    let mut reply = listed(world, pull);
    let commit = text(&reply["sha"]);
    reply["head_pipeline"] = json!({
        "id": id_of(&commit),
        "project_id": id_of(&pull.head_repository),
        "sha": commit,
        "ref": pull.branch,
        "status": job_of(world, &commit)["status"],
    });
    reply
}

fn set_title(pull: &mut Pull, title: &str) {
    pull.is_draft = title.starts_with("Draft: ");
    pull.title = title.trim_start_matches("Draft: ").to_owned();
}

pub fn get(world: &mut World, asked: &Asked) -> Served {
    Ok((200, whole(world, place(world, asked)?)))
}

pub fn list(world: &mut World, asked: &Asked) -> Served {
    let branch = asked.query.get("source_branch");
    let fits = |pull: &&Pull| {
        pull.repository == asked.repository
            && (pull.state == "open" || asked.query["state"] == "all")
            && branch.is_none_or(|branch| *branch == pull.branch)
    };
    let pulls = world.pulls.iter().rev().filter(fits);
    Ok((200, pulls.map(|pull| listed(world, pull)).collect()))
}

pub fn open(world: &mut World, asked: &Asked) -> Served {
    let mut pull = Pull {
        repository: project_named(world, &asked.body["target_project_id"].to_string()),
        head_repository: asked.repository.clone(),
        branch: text(&asked.body["source_branch"]),
        base: text(&asked.body["target_branch"]),
        body: text(&asked.body["description"]),
        ..Pull::default()
    };
    set_title(&mut pull, &text(&asked.body["title"]));
    world
        .head(&pull.head_repository, &pull.branch)
        .ok_or((400, "Source branch does not exist"))?;
    let twin = (
        409,
        "Another open merge request already exists for this source branch",
    );
    let place = world.add_pull(pull).ok_or(twin)?;
    Ok((201, whole(world, place)))
}

pub fn update(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    let pull = &mut world.pulls[place];
    let names_of = |ids: &Value| {
        let is_named = |name: &&str| {
            ids.as_array()
                .is_some_and(|ids| ids.contains(&user(name)["id"]))
        };
        USERS
            .into_iter()
            .filter(is_named)
            .map(String::from)
            .collect()
    };
    for (field, value) in asked.body.as_object().into_iter().flatten() {
        match field.as_str() {
            "title" => set_title(pull, &text(value)),
            "description" => pull.body = text(value),
            "state_event" => pull.end_as("closed"),
            "add_labels" => Label::add(&mut pull.labels, &text(&value[0])),
            "reviewer_ids" => pull.reviewers = names_of(value),
            "assignee_ids" => pull.assignees = names_of(value),
            _ => {}
        }
    }
    Ok((200, whole(world, place)))
}

pub fn merge(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    if world.requires_review {
        return Err((405, "405 Method Not Allowed"));
    }
    if asked.body["sha"] != whole(world, place)["sha"] {
        return Err((409, "SHA does not match HEAD of source branch"));
    }
    if !world.merge(place) {
        return Err((422, "Branch cannot be merged"));
    }
    Ok((200, whole(world, place)))
}

fn job_of(world: &World, commit: &str) -> Value {
    let status = match world.verdict_on(commit) {
        Some(true) => "success",
        Some(false) => "failed",
        None => "running",
    };
    json!({ "id": id_of(commit), "name": "test", "status": status, "allow_failure": false })
}

/// Finds the job whose number is in the path, which its pipeline has too.
fn find_job(world: &World, asked: &Asked) -> Result<Value, Refusal> {
    let commits = world
        .git(&asked.repository, &["rev-list", "--all"])
        .unwrap_or_default();
    let commit = commits
        .lines()
        .find(|commit| id_of(commit).to_string() == asked.value);
    Ok(job_of(world, commit.ok_or(MISSING)?))
}

pub fn statuses(world: &mut World, asked: &Asked) -> Served {
    let unknown = (404, "404 Commit Not Found");
    world
        .git(&asked.repository, &["cat-file", "-e", &asked.value])
        .ok_or(unknown)?;
    Ok((200, json!([job_of(world, &asked.value)])))
}

pub fn jobs(world: &mut World, asked: &Asked) -> Served {
    Ok((200, find_job(world, asked).into_iter().collect()))
}

pub fn job(world: &mut World, asked: &Asked) -> Served {
    Ok((200, find_job(world, asked)?))
}

pub fn trace(world: &mut World, asked: &Asked) -> Served {
    find_job(world, asked)?;
    Ok((200, job_log().into()))
}
