//! GitHub's REST API, as the stand-in serves it.

mod checks;
mod description;
mod issues;
mod pulls;
mod rest;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::World;
use super::access::{Denial, authorize};
use super::server::{Asked, Parameters, bearer_token, cut_to_page, find_route, header, refusal};
use description::Operation;
use rest::ROUTES;

pub use description::load as load_description;

/// Serves a request whose `path` lies below the API's own.
pub fn serve(
    world: &mut World,
    head: &Parts,
    path: &str,
    query: Parameters,
    body: &[u8],
) -> Response {
    // A repository that has moved is known by a number, which here is its name with a `+`.
    let path = match path.strip_prefix("/repositories/") {
        Some(rest) => format!("/repos/{}", rest.replacen('+', "/", 1)),
        None => path.to_owned(),
    };
    let line = format!("{} {path}", head.method);
    let Some((&(route, permission, serve), mut values)) = find_route(ROUTES, &line) else {
        world.violations.push(format!("the stand-in has no {line}"));
        return refusal(404, "Not Found");
    };
    let mut repository = None;
    if path.starts_with("/repos/") {
        let owner = values.remove(0);
        let name = values.remove(0);
        repository = Some(format!("{owner}/{name}").to_ascii_lowercase());
    }
    if let Some(old) = &repository
        && let Some(new) = world.moved.get(old)
    {
        let status = if head.method == "GET" { 301 } else { 307 };
        let rest = &path["/repos/".len() + old.len()..];
        let location = format!(
            "{}/api/v3/repositories/{}{rest}",
            world.url,
            new.replace('/', "+")
        );
        return (
            [("location", location)],
            refusal(status, "Moved Permanently"),
        )
            .into_response();
    }

    if header(head, "user-agent").is_empty() {
        return refusal(403, "Please make sure your request has a User-Agent header");
    }
    if let Err(denial) = authorize(world, bearer_token(head), repository.as_deref(), permission) {
        return denied(&denial, permission);
    }
    if world.limited.remove(route) {
        let limited = refusal(403, "You have exceeded a secondary rate limit");
        return ([("retry-after", "1")], limited).into_response();
    }

    let asked = Asked::new(repository, values, query, body);
    let (status, mut reply) = match serve(world, &asked) {
        Ok(served) => served,
        Err((status, message)) => return refusal(status, message),
    };
    let mut headers = HeaderMap::new();
    if !route.contains("matching-refs") {
        // Alerts have a cursor, and other lists a page number.
        let position = if route.contains("dependabot") {
            "after"
        } else {
            "page"
        };
        let url = format!("{}{}", world.url, head.uri.path());
        headers = cut_to_page(&url, position, &asked.query, &mut reply);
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
        Err(violation) => world.violated(violation),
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
