//! GitLab's REST API, as the stand-in serves it.

mod description;
mod merge_requests;
mod projects;
mod threads;

use axum::Json;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::access::{Denial, authorize};
use super::server::{Asked, Parameters, Route, bearer_token, cut_to_page, find_route, refusal};
use super::{MAINTAINER, TRIAGER, World};

/// What a route needs of the token: the scope `read_api`, or `api`.
const READ: &str = "metadata=read";
const WRITE: &str = "pull_requests=write";
/// Each user's ID is their place here, from 1.
const USERS: [&str; 3] = ["bot", MAINTAINER, TRIAGER];

#[rustfmt::skip]
const ROUTES: &[Route] = &[
    ("GET /user", READ, |_, _| Ok((200, user("bot")))),
    ("GET /users", READ, projects::users),
    ("GET /projects", READ, projects::list),
    ("GET /groups/{id}/projects", READ, projects::list),
    ("GET /users/{user_id}/projects", READ, projects::list),
    ("GET /projects/{id}", READ, projects::get),
    ("POST /projects/{id}/fork", WRITE, projects::fork),
    ("GET /projects/{id}/forks", READ, projects::forks),
    ("GET /projects/{id}/members/all/{user_id}", READ, projects::member),
    ("GET /projects/{id}/repository/branches", READ, projects::branches),
    ("POST /projects/{id}/repository/branches", WRITE, projects::create_branch),
    ("GET /projects/{id}/repository/branches/{branch}", READ, projects::branch),
    ("DELETE /projects/{id}/repository/branches/{branch}", WRITE, projects::delete_branch),
    ("GET /projects/{id}/repository/compare", READ, projects::compare),
    ("GET /projects/{id}/repository/files/{file_path}/raw", READ, projects::file),
    ("GET /projects/{id}/repository/commits/{sha}/statuses", READ, merge_requests::statuses),
    ("GET /projects/{id}/pipelines/{pipeline_id}/jobs", READ, merge_requests::jobs),
    ("GET /projects/{id}/jobs/{job_id}", READ, merge_requests::job),
    ("GET /projects/{id}/jobs/{job_id}/trace", READ, merge_requests::trace),
    ("GET /projects/{id}/merge_requests", READ, merge_requests::list),
    ("POST /projects/{id}/merge_requests", WRITE, merge_requests::open),
    ("GET /projects/{id}/merge_requests/{merge_request_iid}", READ, merge_requests::get),
    ("PUT /projects/{id}/merge_requests/{merge_request_iid}", WRITE, merge_requests::update),
    ("PUT /projects/{id}/merge_requests/{merge_request_iid}/merge", WRITE, merge_requests::merge),
    ("GET /projects/{id}/merge_requests/{noteable_id}/notes", READ, threads::request_notes),
    ("POST /projects/{id}/merge_requests/{noteable_id}/notes", WRITE, threads::request_notes),
    ("GET /projects/{id}/merge_requests/{eventable_id}/resource_label_events", READ, threads::label_events),
    ("GET /projects/{id}/issues", READ, threads::issues),
    ("POST /projects/{id}/issues", WRITE, threads::open_issue),
    ("GET /projects/{id}/issues/{issue_iid}", READ, threads::issue),
    ("PUT /projects/{id}/issues/{issue_iid}", WRITE, threads::issue),
    ("GET /projects/{id}/issues/{noteable_id}/notes", READ, threads::issue_notes),
    ("POST /projects/{id}/issues/{noteable_id}/notes", WRITE, threads::issue_notes),
];

fn user(name: &str) -> Value {
    let id = USERS
        .iter()
        .position(|user| *user == name)
        .map(|place| place + 1);
    json!({ "id": id, "username": name })
}

/// Gives the number of a project, or of a commit's job.
fn id_of(name: &str) -> u64 {
    let digest = sha1_smol::Sha1::from(name).digest().to_string();
    u64::from_str_radix(&digest[..8], 16).expect("it is hex")
}

/// Gives the path of the project that a path or a number stands for.
fn project_named(world: &World, id: &str) -> String {
    let mut paths = world.repositories().into_iter();
    let numbered = paths.find(|path| id_of(path).to_string() == id);
    numbered.unwrap_or(id.to_ascii_lowercase())
}

/// Serves a request whose `path` lies below the API's own.
pub fn serve(
    world: &mut World,
    head: &Parts,
    path: &str,
    query: Parameters,
    body: &[u8],
) -> Response {
    let line = format!("{} {path}", head.method);
    let Some((&(route, permission, serve), mut values)) = find_route(ROUTES, &line) else {
        return world.violated(format!("the stand-in has no {line}"));
    };
    let project = path
        .starts_with("/projects/")
        .then(|| project_named(world, &values.remove(0)));
    if let Some(new) = project.as_ref().and_then(|old| world.moved.get(old)) {
        if head.method != "GET" {
            return refusal(405, "Non GET methods are not allowed for moved projects");
        }
        let rest = path.splitn(4, '/').nth(3).map(|rest| format!("/{rest}"));
        let location = format!(
            "{}/api/v4/projects/{}{}",
            world.url,
            id_of(new),
            rest.unwrap_or_default()
        );
        return ([("location", location)], refusal(301, "Moved Permanently")).into_response();
    }
    match authorize(world, bearer_token(head), project.as_deref(), permission) {
        Ok(()) => {}
        Err(Denial::BadCredentials) => return refusal(401, "401 Unauthorized"),
        Err(Denial::NotFound) => return refusal(404, "404 Project Not Found"),
        Err(Denial::LacksPermission) => {
            let body = json!({ "error": "insufficient_scope", "scope": "api" });
            return (StatusCode::FORBIDDEN, Json(body)).into_response();
        }
    }
    if world.limited.remove(route) {
        return (
            StatusCode::TOO_MANY_REQUESTS,
            [("retry-after", "1")],
            "Retry later",
        )
            .into_response();
    }

    let asked = Asked::new(project, values, query, body);
    let (status, mut reply) = match serve(world, &asked) {
        Ok(served) => served,
        Err((status, message)) => return refusal(status, message),
    };
    if let Err(violation) = description::check(route, &asked, status, &reply) {
        return world.violated(violation);
    }
    let status = StatusCode::from_u16(status).expect("a status");
    match reply {
        Value::String(text) => (status, text).into_response(),
        Value::Array(_) => {
            let url = format!("{}{}", world.url, head.uri.path());
            let headers = cut_to_page(&url, "page", &asked.query, &mut reply);
            (status, headers, Json(reply)).into_response()
        }
        _ => (status, Json(reply)).into_response(),
    }
}
