//! Tokens, limits and pages, for REST and for git.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::description::Operation;
use super::rest::{Asked, ROUTES};
use super::{GITHUB_TOKEN, World};

pub fn router(world: Arc<Mutex<World>>) -> Router {
    Router::new().fallback(answer).with_state(world)
}

async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    Query(query): Query<HashMap<String, String>>,
    head: Parts,
    body: Bytes,
) -> Response {
    let (response, stalls) = {
        let mut world = world.lock();
        let path = head.uri.path();
        let line = format!("{} {path}", head.method);
        if world
            .outage
            .as_mut()
            .is_some_and(|outage| outage.hits(&line))
        {
            return refusal(502, "Bad Gateway");
        }
        let response = match path.strip_prefix("/api/v3") {
            Some(path) => rest(&mut world, &head, path, query, &body),
            None if path == "/job.log" => format!(
                "{}Error: the last line of the log\n",
                "An early line\n".repeat(10_000)
            )
            .into_response(),
            None => git(&world, &head, &body),
        };
        // Git sends four bytes first, to try its login.
        let stalls = world
            .stall
            .take_if(|text| line.contains(*text) && body.len() != 4)
            .is_some();
        let is_garbled = world.garble.take_if(|text| line.contains(*text)).is_some();
        world.log.push(if stalls {
            format!("{line} stalled")
        } else {
            line
        });
        (
            if is_garbled {
                refusal(502, "Bad Gateway")
            } else {
                response
            },
            stalls,
        )
    };
    if stalls {
        std::future::pending().await
    } else {
        response
    }
}

fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

fn refusal(status: u16, message: &str) -> Response {
    (
        StatusCode::from_u16(status).expect("a status"),
        [("x-ratelimit-remaining", "4000")],
        Json(json!({ "message": message })),
    )
        .into_response()
}

/// `permission` is `app` for the routes that take an App's JWT.
fn authorize(
    world: &World,
    token: &str,
    repository: Option<&str>,
    permission: &str,
) -> Result<(), u16> {
    if permission == "app" {
        let key = DecodingKey::from_rsa_pem(world.app_key.as_ref().ok_or(401_u16)?.as_bytes())
            .expect("a public key");
        let claims = jsonwebtoken::decode::<Value>(token, &key, &Validation::new(Algorithm::RS256))
            .map_err(|_| 401_u16)?
            .claims;
        let lasts = claims["exp"]
            .as_u64()
            .zip(claims["iat"].as_u64())
            .map(|(end, start)| end - start);
        return if claims["iss"].is_string() && lasts.is_some_and(|seconds| seconds <= 600) {
            Ok(())
        } else {
            Err(401)
        };
    }
    let is_elsewhere = |only: &String| {
        repository.is_none_or(|repository| !repository.ends_with(&format!("/{only}")))
    };
    match world.minted.get(token) {
        _ if world.permissions.is_empty() => Err(401),
        None if token != GITHUB_TOKEN => Err(401),
        Some(Some(only)) if is_elsewhere(only) => Err(404),
        _ if repository.is_some_and(|repository| !world.path(repository).exists()) => Err(404),
        _ if world.permissions.contains(permission)
            || repository.is_some_and(|repository| world.forks.contains_key(repository)) =>
        {
            Ok(())
        }
        _ => Err(403),
    }
}

/// The values of a template's parameters. The last one takes the rest, if it may be a git ref.
fn fit(template: &str, line: &str) -> Option<Vec<String>> {
    let pieces = if template.ends_with("{ref}") || template.ends_with("{basehead}") {
        template.split('/').count()
    } else {
        usize::MAX
    };
    let expected: Vec<_> = template.split('/').collect();
    let given = Vec::from_iter(line.splitn(pieces, '/'));
    let pairs = expected.iter().zip(&given);
    let fits = expected.len() == given.len()
        && pairs
            .clone()
            .all(|(expected, given)| expected.starts_with('{') || expected == given);
    fits.then(|| {
        pairs
            .filter(|(expected, _)| expected.starts_with('{'))
            .map(|(_, given)| given.to_string())
            .collect()
    })
}

fn rest(
    world: &mut World,
    head: &Parts,
    path: &str,
    query: HashMap<String, String>,
    body: &[u8],
) -> Response {
    let line = format!("{} {path}", head.method);
    let Some(((route, permission, serve), mut values)) = ROUTES
        .iter()
        .find_map(|route| Some((route, fit(route.0, &line)?)))
    else {
        world.violations.push(format!("the stand-in has no {line}"));
        return refusal(404, "Not Found");
    };
    let repository = path.starts_with("/repos/").then(|| {
        Vec::from_iter(values.drain(..2))
            .join("/")
            .to_ascii_lowercase()
    });
    match authorize(
        world,
        header(head, "authorization").trim_start_matches("Bearer "),
        repository.as_deref(),
        permission,
    ) {
        _ if header(head, "user-agent").is_empty() => {
            return refusal(403, "Please make sure your request has a User-Agent header");
        }
        Err(401) => return refusal(401, "Bad credentials"),
        Err(403) => {
            return (
                [("x-accepted-github-permissions", *permission)],
                refusal(403, "Resource not accessible by personal access token"),
            )
                .into_response();
        }
        Err(status) => return refusal(status, "Not Found"),
        Ok(()) if world.limited.remove(route) => {
            return (
                [("retry-after", "1")],
                refusal(403, "You have exceeded a secondary rate limit"),
            )
                .into_response();
        }
        Ok(()) => {}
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
        headers.insert(
            "link",
            format!(r#"<{}{}?{query}>; rel="next""#, world.url, head.uri.path())
                .parse()
                .expect("a header"),
        );
    }
    if status == 302 {
        headers.insert(
            "location",
            format!("{}/job.log", world.url).parse().expect("a header"),
        );
    }
    match Operation::new(route).and_then(|operation| {
        operation
            .check_request(&asked.query, &asked.body)
            .and(operation.complete_reply(status, reply))
    }) {
        Ok(reply) => (
            StatusCode::from_u16(status).expect("a status"),
            headers,
            Json(reply),
        )
            .into_response(),
        Err(violation) => {
            world.violations.push(violation.clone());
            refusal(422, &violation)
        }
    }
}

/// Gives the query of the next page. Alerts have a cursor, and other lists a page number.
fn cut_to_page(
    route: &str,
    query: &HashMap<String, String>,
    reply: &mut Value,
) -> Option<HashMap<String, String>> {
    let pointer = ["", "/check_runs", "/statuses", "/commits"]
        .into_iter()
        .find(|pointer| reply.pointer(pointer).is_some_and(Value::is_array))?;
    let items = reply
        .pointer_mut(pointer)?
        .as_array_mut()
        .filter(|_| !route.contains("matching-refs"))?;
    let number = |name| query.get(name).and_then(|text| text.parse::<usize>().ok());
    let position = if route.contains("dependabot") {
        "after"
    } else {
        "page"
    };
    let size = number("per_page").unwrap_or(30).min(100);
    let page = number(position).unwrap_or(1);
    let total = items.len();
    *items = items.drain(..).skip((page - 1) * size).take(size).collect();
    (page * size < total).then(|| {
        query
            .clone()
            .into_iter()
            .chain([(position.to_owned(), (page + 1).to_string())])
            .collect()
    })
}

fn git(world: &World, head: &Parts, body: &[u8]) -> Response {
    let path = head.uri.path().to_ascii_lowercase();
    let repository = path[1..].split(".git/").next().unwrap_or_default();
    let login = BASE64_STANDARD
        .decode(header(head, "authorization").trim_start_matches("Basic "))
        .unwrap_or_default();
    let permission = if head.uri.to_string().contains("git-receive-pack") {
        "contents=write"
    } else {
        "contents=read"
    };
    match authorize(
        world,
        String::from_utf8_lossy(&login)
            .rsplit(':')
            .next()
            .unwrap_or_default(),
        Some(repository),
        permission,
    ) {
        Err(status) => {
            return (
                [("www-authenticate", "Basic realm=\"GitHub\"")],
                refusal(status, "Refused"),
            )
                .into_response();
        }
        Ok(()) if !world.is_ready(repository) => return refusal(404, "Not Found"),
        Ok(()) => {}
    }
    let mut input = tempfile::tempfile().expect("a file");
    input
        .write_all(body)
        .and_then(|()| std::io::Seek::rewind(&mut input))
        .expect("room on the disk");
    let mut backend = Command::new("git");
    backend
        .arg("http-backend")
        .stdin(input)
        .stderr(Stdio::null())
        .env("GIT_PROJECT_ROOT", world.folder.path());
    backend.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "bot"),
        ("PATH_INFO", &path),
        ("REQUEST_METHOD", head.method.as_str()),
    ]);
    backend.envs(
        [
            ("CONTENT_TYPE", "content-type"),
            ("HTTP_CONTENT_ENCODING", "content-encoding"),
            ("GIT_PROTOCOL", "git-protocol"),
        ]
        .map(|(variable, name)| (variable, header(head, name))),
    );
    backend
        .env("QUERY_STRING", head.uri.query().unwrap_or_default())
        .envs(
            world
                .permissions
                .contains("workflows=write")
                .then_some(("MAY_CHANGE_WORKFLOWS", "1")),
        );
    let output = backend.output().expect("git runs").stdout;
    let (fields, content) = output.split_at(
        output
            .windows(4)
            .position(|window| window == b"\r\n\r\n")
            .expect("a CGI reply")
            + 4,
    );
    let field = |line: &str| {
        line.split_once(": ")
            .and_then(|(name, value)| Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?)))
    };
    (
        HeaderMap::from_iter(String::from_utf8_lossy(fields).lines().filter_map(field)),
        content.to_vec(),
    )
        .into_response()
}
