//! The routes of users, projects, forks, branches and files.

use serde_json::{Value, json};

use super::{USERS, id_of, project_named, user};
use crate::forges::repositories::Commit;
use crate::forges::server::{Asked, MISSING, Served, text};
use crate::forges::{MAINTAINER, World};

pub fn users(_: &mut World, asked: &Asked) -> Served {
    let named = USERS
        .into_iter()
        .filter(|name| *name == asked.query["username"]);
    Ok((200, named.map(user).collect()))
}

/// The maintainer is a Developer, and everyone else a Reporter.
pub fn member(_: &mut World, asked: &Asked) -> Served {
    let is_maintainer = user(MAINTAINER)["id"].as_u64() == asked.value.parse().ok();
    Ok((
        200,
        json!({ "access_level": if is_maintainer { 30 } else { 20 } }),
    ))
}

fn described(world: &World, path: &str) -> Value {
    json!({
        "id": id_of(path),
        "path_with_namespace": path,
        "web_url": format!("{}/{path}", world.url),
        "default_branch": "main",
        "visibility": if world.is_private { "private" } else { "public" },
        "archived": world.archived.contains(path),
        "ci_config_path": world.ci_file,
        "import_status": if world.is_ready(path) { "finished" } else { "started" },
    })
}

pub fn get(world: &mut World, asked: &Asked) -> Served {
    Ok((200, described(world, &asked.repository)))
}

pub fn list(world: &mut World, asked: &Asked) -> Served {
    let paths = world.repositories_of(&asked.value);
    Ok((
        200,
        paths.iter().map(|path| described(world, path)).collect(),
    ))
}

pub fn fork(world: &mut World, asked: &Asked) -> Served {
    let path = format!(
        "{}/{}",
        text(&asked.body["namespace_path"]),
        text(&asked.body["path"])
    );
    if world.path(&path).exists() {
        return Err((409, "Path has already been taken"));
    }
    world.fork_as(&asked.repository, &path);
    Ok((201, described(world, &path)))
}

pub fn forks(world: &mut World, asked: &Asked) -> Served {
    let forks = world
        .forks
        .iter()
        .filter(|(_, (parent, _))| *parent == asked.repository);
    Ok((200, forks.map(|(path, _)| described(world, path)).collect()))
}

fn described_branch(world: &World, project: &str, name: &str) -> Option<Value> {
    Some(json!({ "name": name, "commit": { "id": world.head(project, name)? } }))
}

pub fn branch(world: &mut World, asked: &Asked) -> Served {
    let branch = described_branch(world, &asked.repository, &asked.value);
    Ok((200, branch.ok_or((404, "404 Branch Not Found"))?))
}

pub fn branches(world: &mut World, asked: &Asked) -> Served {
    let start = asked.query["search"].trim_start_matches('^');
    let mut names = world.branches(&asked.repository);
    names.retain(|name| name.starts_with(start));
    let describe = |name: &String| described_branch(world, &asked.repository, name);
    Ok((200, names.iter().filter_map(describe).collect()))
}

pub fn create_branch(world: &mut World, asked: &Asked) -> Served {
    let name = text(&asked.body["branch"]);
    if !world.create_branch(&asked.repository, &name, &text(&asked.body["ref"])) {
        return Err((
            400,
            "You are not allowed to create protected branches on this project.",
        ));
    }
    Ok((
        201,
        described_branch(world, &asked.repository, &name).ok_or(MISSING)?,
    ))
}

pub fn delete_branch(world: &mut World, asked: &Asked) -> Served {
    world
        .delete_branch(&asked.repository, &asked.value)
        .ok_or(MISSING)?;
    Ok((204, Value::Null))
}

pub fn compare(world: &mut World, asked: &Asked) -> Served {
    let describe = |commit: Commit| {
        json!({
            "id": commit.id,
            "parent_ids": commit.parents,
            "author_email": commit.author,
            "committer_email": commit.committer,
            "message": commit.message,
        })
    };
    let upstream = project_named(world, &asked.query["from_project_id"]);
    let ahead = world.ahead(
        &upstream,
        &asked.query["from"],
        &asked.repository,
        &asked.query["to"],
    );
    let commits: Value = ahead.ok_or(MISSING)?.into_iter().map(describe).collect();
    Ok((200, json!({ "commits": commits })))
}

pub fn file(world: &mut World, asked: &Asked) -> Served {
    let content = world.file(&asked.repository, &asked.query["ref"], &asked.value);
    Ok((200, content.ok_or((404, "404 File Not Found"))?.into()))
}
