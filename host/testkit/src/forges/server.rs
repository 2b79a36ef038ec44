//! Receives each request, plays the faults that a test asked for, and has what the two REST
//! APIs share.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{World, git, github, gitlab};

pub type Parameters = HashMap<String, String>;
/// A status, with its message.
pub type Refusal = (u16, &'static str);
/// A status with its reply, or a refusal.
pub type Served = Result<(u16, Value), Refusal>;
/// A method and path, the permission that they need, and the function that serves them.
pub type Route = (&'static str, &'static str, fn(&mut World, &Asked) -> Served);

pub const MISSING: Refusal = (404, "Not Found");

/// A request that has been authorized.
pub struct Asked {
    pub repository: String,
    /// The last parameter in the path.
    pub value: String,
    pub query: Parameters,
    pub body: Value,
}

impl Asked {
    pub fn new(
        repository: Option<String>,
        mut values: Vec<String>,
        query: Parameters,
        body: &[u8],
    ) -> Self {
        Self {
            repository: repository.unwrap_or_default(),
            value: values.pop().unwrap_or_default(),
            query,
            body: serde_json::from_slice(body).unwrap_or_default(),
        }
    }
}

impl World {
    /// Notes that the forge's description was broken, which fails the test.
    pub(super) fn violated(&mut self, violation: String) -> Response {
        let response = refusal(422, &violation);
        self.violations.push(violation);
        response
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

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
    let api = if world.is_gitlab() {
        "/api/v4"
    } else {
        "/api/v3"
    };
    let response = match path.strip_prefix(api) {
        Some(path) if world.is_gitlab() => gitlab::serve(world, head, path, query, body),
        Some(path) => github::serve(world, head, path, query, body),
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

pub fn job_log() -> String {
    "An early line\n".repeat(10_000) + "Error: the last line of the log\n"
}

/// Gives a header's value, which is empty if the request lacks it.
pub fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

pub fn bearer_token(head: &Parts) -> &str {
    header(head, "authorization").trim_start_matches("Bearer ")
}

/// Makes an error in the form that both forges have.
pub fn refusal(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).expect("a status");
    let body = Json(json!({ "message": message }));
    (status, [("x-ratelimit-remaining", "4000")], body).into_response()
}

/// Gives the values of a template's parameters, if `line` fits it. The last one takes the rest, if
/// it may be a git ref or a path.
fn fit(template: &str, line: &str) -> Option<Vec<String>> {
    let expected: Vec<&str> = template.split('/').collect();
    let ends_with_ref = ["{ref}", "{basehead}", "{path}"]
        .iter()
        .any(|end| template.ends_with(end));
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
            values.push(percent_decode_str(given).decode_utf8_lossy().into_owned());
        } else if expected != given {
            return None;
        }
    }
    Some(values)
}

/// Finds the route of a request, with the values of its parameters.
pub fn find_route(routes: &'static [Route], line: &str) -> Option<(&'static Route, Vec<String>)> {
    routes
        .iter()
        .find_map(|route| Some((route, fit(route.0, line)?)))
}

/// Cuts a reply's list to the page that the parameter `position` asks for. It gives the header that
/// links to the next page, if there is one.
pub fn cut_to_page(url: &str, position: &str, query: &Parameters, reply: &mut Value) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let pointer = ["", "/check_runs", "/statuses", "/commits"]
        .into_iter()
        .find(|pointer| reply.pointer(pointer).is_some_and(Value::is_array));
    let Some(Value::Array(items)) = pointer.and_then(|pointer| reply.pointer_mut(pointer)) else {
        return headers;
    };
    let number = |name| query.get(name).and_then(|text| text.parse::<usize>().ok());
    let size = number("per_page").unwrap_or(20).min(100);
    let page = number(position).unwrap_or(1);
    let total = items.len();
    *items = items.drain(..).skip((page - 1) * size).take(size).collect();
    if page * size < total {
        let mut next = query.clone();
        next.insert(position.to_owned(), (page + 1).to_string());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(next)
            .finish();
        let link = format!(r#"<{url}?{query}>; rel="next""#);
        headers.insert("link", link.parse().expect("a header"));
    }
    headers
}
