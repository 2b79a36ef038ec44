//! The routes of pull requests.

use serde_json::{Value, json};

use super::rest::locate;
use crate::forges::server::{Asked, MISSING, Refusal, Served, text};
use crate::forges::{Label, MAINTAINER, Pull, World};

/// Finds the place of the pull request whose number is in the path.
pub fn place(world: &World, asked: &Asked) -> Result<usize, Refusal> {
    world
        .place_of_pull(&asked.repository, &asked.value)
        .ok_or(MISSING)
}

pub fn labels(labels: &[Label]) -> Value {
    labels
        .iter()
        .map(|label| json!({ "name": label.name }))
        .collect()
}

fn head_label(pull: &Pull) -> String {
    let owner = pull.head_repository.split('/').next().unwrap_or_default();
    format!("{owner}:{}", pull.branch)
}

/// Describes a pull request as a list has it.
fn listed(world: &World, pull: &Pull) -> Value {
    let commit = world.head(&pull.head_repository, &pull.branch);
    json!({
        "number": pull.number,
        "html_url": format!("{}/{}/pull/{}", world.url, pull.repository, pull.number),
        "state": if pull.state == "open" { "open" } else { "closed" },
        "merged_at": (pull.state == "merged").then_some("2026-01-01T00:00:00Z"),
        "closed_at": pull.closed_at,
        "title": pull.title,
        "body": pull.body,
        "draft": pull.is_draft,
        "labels": labels(&pull.labels),
        "head": {
            "label": head_label(pull),
            "ref": pull.branch,
            "sha": commit.unwrap_or(world.deleted_head(&pull.branch)),
            "repo": { "full_name": pull.head_repository },
        },
        "base": { "ref": pull.base, "repo": { "full_name": pull.repository } },
    })
}

fn whole(world: &World, place: usize) -> Value {
    let mut reply = listed(world, &world.pulls[place]);
    reply["mergeable_state"] = if world.requires_review {
        "blocked"
    } else {
        "clean"
    }
    .into();
    reply
}

pub fn get(world: &mut World, asked: &Asked) -> Served {
    Ok((200, whole(world, place(world, asked)?)))
}

pub fn list(world: &mut World, asked: &Asked) -> Served {
    let wants_all = asked.query.get("state").is_some_and(|state| state == "all");
    let head = asked.query.get("head");
    let fits = |pull: &&Pull| {
        pull.repository == asked.repository
            && (pull.state == "open" || wants_all)
            && head.is_none_or(|wanted| wanted.eq_ignore_ascii_case(&head_label(pull)))
    };
    let pulls = world.pulls.iter().rev().filter(fits);
    Ok((200, pulls.map(|pull| listed(world, pull)).collect()))
}

pub fn open(world: &mut World, asked: &Asked) -> Served {
    let base = text(&asked.body["base"]);
    let (head_repository, branch) = locate(world, &asked.repository, &text(&asked.body["head"]));
    let ahead = world.ahead(&asked.repository, &base, &head_repository, &branch);
    if ahead.is_none_or(|commits| commits.is_empty()) {
        return Err((
            422,
            "Validation Failed: No commits between the base and the head",
        ));
    }
    let place = world.add_pull(Pull {
        repository: asked.repository.clone(),
        head_repository,
        branch,
        base,
        title: text(&asked.body["title"]),
        body: text(&asked.body["body"]),
        is_draft: asked.body["draft"] == true,
        ..Pull::default()
    });
    let place = place.ok_or((422, "Validation Failed: A pull request already exists"))?;
    Ok((201, whole(world, place)))
}

pub fn update(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    let pull = &mut world.pulls[place];
    if let Some(title) = asked.body["title"].as_str() {
        pull.title = title.to_owned();
    }
    pull.body = text(&asked.body["body"]);
    if asked.body["state"] == "closed" {
        pull.end_as("closed");
    }
    Ok((200, whole(world, place)))
}

pub fn request_review(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    if asked.body["reviewers"][0] != MAINTAINER {
        return Err((422, "Reviews may only be requested from collaborators."));
    }
    world.pulls[place].reviewers = vec![MAINTAINER.into()];
    Ok((201, listed(world, &world.pulls[place])))
}

/// The token is an administrator's, for whom a missing review is no obstacle.
pub fn merge(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    if asked.body["sha"] != whole(world, place)["head"]["sha"] {
        return Err((
            409,
            "Head branch was modified. Review and try the merge again.",
        ));
    }
    if !world.merge(place) {
        return Err((405, "Pull Request is not mergeable"));
    }
    Ok((200, json!({ "merged": true })))
}
