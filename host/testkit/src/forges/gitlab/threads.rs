//! The routes of issues, notes and labels.

use serde_json::{Value, json};

use super::merge_requests::{names, place};
use super::user;
use crate::forges::server::{Asked, MISSING, Served, text};
use crate::forges::{Issue, Label, World};

fn described(issue: &Issue) -> Value {
    json!({
        "iid": issue.number,
        "web_url": format!("/{}/-/issues/{}", issue.repository, issue.number),
        "state": if issue.is_open { "opened" } else { "closed" },
        "title": issue.title,
        "description": issue.body,
        "labels": names(&issue.labels),
    })
}

pub fn issues(world: &mut World, asked: &Asked) -> Served {
    let wants_all = !asked.query.contains_key("state");
    let fits =
        |issue: &&Issue| issue.repository == asked.repository && (issue.is_open || wants_all);
    Ok((
        200,
        world
            .issues
            .iter()
            .rev()
            .filter(fits)
            .map(described)
            .collect(),
    ))
}

pub fn open_issue(world: &mut World, asked: &Asked) -> Served {
    let body = text(&asked.body["description"]);
    let issue = world.add_issue(&asked.repository, text(&asked.body["title"]), body);
    Ok((201, described(issue)))
}

/// Gives an issue, after the changes that the request may have.
pub fn issue(world: &mut World, asked: &Asked) -> Served {
    let issue = world
        .find_issue(&asked.repository, &asked.value)
        .ok_or(MISSING)?;
    issue.is_open &= asked.body["state_event"] != "close";
    if let Some(label) = asked.body["add_labels"][0].as_str() {
        Label::add(&mut issue.labels, label);
    }
    Ok((200, described(issue)))
}

/// Adds the note that the request has, or else lists them.
fn notes(notes: &mut Vec<String>, asked: &Asked) -> Served {
    let describe = |(id, body): (usize, &String)| json!({ "id": id, "body": body });
    let Some(body) = asked.body["body"].as_str() else {
        return Ok((200, notes.iter().enumerate().rev().map(describe).collect()));
    };
    if body.lines().any(|line| line.starts_with('/')) {
        return Err((400, "The note would have run a quick action"));
    }
    notes.push(body.to_owned());
    Ok((201, json!({ "id": notes.len() - 1, "body": body })))
}

pub fn request_notes(world: &mut World, asked: &Asked) -> Served {
    let place = place(world, asked)?;
    notes(&mut world.pulls[place].comments, asked)
}

pub fn issue_notes(world: &mut World, asked: &Asked) -> Served {
    let issue = world
        .find_issue(&asked.repository, &asked.value)
        .ok_or(MISSING)?;
    notes(&mut issue.comments, asked)
}

pub fn label_events(world: &mut World, asked: &Asked) -> Served {
    let event_of = |label: &Label| {
        json!({
            "action": "add",
            "user": user(&label.user),
            "label": { "name": label.name },
            "created_at": label.at,
        })
    };
    let labels = &world.pulls[place(world, asked)?].labels;
    Ok((200, labels.iter().map(event_of).collect()))
}
