//! Receives each request, plays the faults that a test asked for, and routes and pages REST.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::access::{Denial, authorize};
use super::description::Operation;
use super::rest::{Asked, ROUTES};
use super::{World, git};

type Parameters = HashMap<String, String>;

pub fn router(world: Arc<Mutex<World>>) -> Router {
    Router::new().fallback(receive).with_state(world)
}

async fn receive(
    State(world): State<Arc<Mutex<World>>>,
    Query(query): Query<Parameters>,
    head: Parts,
    body: Bytes,
) -> Response {
    let response = respond(&mut world.lock(), &head, query, &body);
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

/// Serves a request. One that stalls takes effect, but has no response.
fn respond(world: &mut World, head: &Parts, query: Parameters, body: &[u8]) -> Option<Response> {
    let path = head.uri.path();
    let line = format!("{} {path}", head.method);
    if let Some(outage) = &mut world.outage
        && outage.hits(&line)
    {
        return Some(refusal(502, "Bad Gateway"));
    }
    let response = match path.strip_prefix("/api/v3") {
        Some(path) => rest(world, head, path, query, body),
        None if path == "/job.log" => job_log().into_response(),
        None => git::serve(world, head, body),
    };

    // Git sends four bytes first, to try its login.
    let is_trial = body.len() == 4;
    let is_due = world
        .stall_only_after
        .is_none_or(|text| world.count(text) > 0);
    let stall = world
        .stall
        .take_if(|text| line.contains(*text) && is_due && !is_trial);
    let garble = world.garble.take_if(|text| line.contains(*text));
    if stall.is_some() {
        world.log.push(format!("{line} stalled"));
        return None;
    }
    world.log.push(line);
    if garble.is_some() {
        return Some(refusal(502, "Bad Gateway"));
    }
    Some(response)
}

fn job_log() -> String {
    "An early line\n".repeat(10_000) + "Error: the last line of the log\n"
}

/// Gives a header's value, which is empty if the request lacks it.
pub fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

/// Makes an error in GitHub's form.
pub fn refusal(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).expect("a status");
    let body = Json(json!({ "message": message }));
    (status, [("x-ratelimit-remaining", "4000")], body).into_response()
}

/// Gives the values of a template's parameters, if `line` fits it. The last one takes the rest, if
/// it may be a git ref.
fn fit(template: &str, line: &str) -> Option<Vec<String>> {
    let expected: Vec<&str> = template.split('/').collect();
    let ends_with_ref = template.ends_with("{ref}") || template.ends_with("{basehead}");
    let given: Vec<&str> = if ends_with_ref {
        line.splitn(expected.len(), '/').collect()
    } else {
        line.split('/').collect()
    };
    if expected.len() != given.len() {
        return None;
    }
    let mut values = Vec::new();
    for (expected, given) in expected.into_iter().zip(given) {
        if expected.starts_with('{') {
            values.push(given.to_owned());
        } else if expected != given {
            return None;
        }
    }
    Some(values)
}

fn rest(world: &mut World, head: &Parts, path: &str, query: Parameters, body: &[u8]) -> Response {
    let line = format!("{} {path}", head.method);
    let found = ROUTES
        .iter()
        .find_map(|route| Some((route, fit(route.0, &line)?)));
    let Some((&(route, permission, serve), mut values)) = found else {
        world.violations.push(format!("the stand-in has no {line}"));
        return refusal(404, "Not Found");
    };
    let mut repository = None;
    if path.starts_with("/repos/") {
        let owner = values.remove(0);
        let name = values.remove(0);
        repository = Some(format!("{owner}/{name}").to_ascii_lowercase());
    }

    if header(head, "user-agent").is_empty() {
        return refusal(403, "Please make sure your request has a User-Agent header");
    }
    let token = header(head, "authorization").trim_start_matches("Bearer ");
    if let Err(denial) = authorize(world, token, repository.as_deref(), permission) {
        return denied(&denial, permission);
    }
    if world.limited.remove(route) {
        let limited = refusal(403, "You have exceeded a secondary rate limit");
        return ([("retry-after", "1")], limited).into_response();
    }

    let asked = Asked {
        repository: repository.unwrap_or_default(),
        value: values.pop().unwrap_or_default(),
        query,
        body: serde_json::from_slice(body).unwrap_or_default(),
    };
    let (status, mut reply) = match serve(world, &asked) {
        Ok(served) => served,
        Err((status, message)) => return refusal(status, message),
    };
    let mut headers = HeaderMap::new();
    if let Some(next) = cut_to_page(route, &asked.query, &mut reply) {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(next)
            .finish();
        let link = format!(r#"<{}{}?{query}>; rel="next""#, world.url, head.uri.path());
        headers.insert("link", link.parse().expect("a header"));
    }
    if status == 302 {
        let location = format!("{}/job.log", world.url);
        headers.insert("location", location.parse().expect("a header"));
    }
    match as_described(route, &asked, status, reply) {
        Ok(reply) => {
            let status = StatusCode::from_u16(status).expect("a status");
            (status, headers, Json(reply)).into_response()
        }
        Err(violation) => {
            world.violations.push(violation.clone());
            refusal(422, &violation)
        }
    }
}

fn denied(denial: &Denial, permission: &'static str) -> Response {
    let status = denial.status();
    match denial {
        Denial::BadCredentials => refusal(status, "Bad credentials"),
        Denial::NotFound => refusal(status, "Not Found"),
        Denial::LacksPermission => {
            let refused = refusal(status, "Resource not accessible by personal access token");
            ([("x-accepted-github-permissions", permission)], refused).into_response()
        }
    }
}

/// Holds a request and its reply to GitHub's description, and gives the completed reply.
fn as_described(
    route: &'static str,
    asked: &Asked,
    status: u16,
    reply: Value,
) -> Result<Value, String> {
    let operation = Operation::new(route)?;
    operation.check_request(&asked.query, &asked.body)?;
    operation.complete_reply(status, reply)
}

/// Cuts a reply's list to the page that was asked for, and gives the query of the next page.
fn cut_to_page(route: &str, query: &Parameters, reply: &mut Value) -> Option<Parameters> {
    if route.contains("matching-refs") {
        return None;
    }
    let pointer = ["", "/check_runs", "/statuses", "/commits"]
        .into_iter()
        .find(|pointer| reply.pointer(pointer).is_some_and(Value::is_array))?;
    let items = reply.pointer_mut(pointer)?.as_array_mut()?;
    let number = |name| query.get(name).and_then(|text| text.parse::<usize>().ok());
    // Alerts have a cursor, and other lists a page number.
    let position = if route.contains("dependabot") {
        "after"
    } else {
        "page"
    };
    let size = number("per_page").unwrap_or(30).min(100);
    let page = number(position).unwrap_or(1);
    let total = items.len();
    *items = items.drain(..).skip((page - 1) * size).take(size).collect();
    if page * size >= total {
        return None;
    }
    let mut next = query.clone();
    next.insert(position.to_owned(), (page + 1).to_string());
    Some(next)
}
