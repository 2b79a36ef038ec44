//! What E2B's edge passes into a sandbox: the daemon's routes, and any other port.

use std::collections::HashMap;
use std::convert::Infallible;
use std::process::Stdio;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use super::control::Refusal;
use super::{Sandbox, Shared};

const DAEMON_PORT: &str = "49983";

/// Passes a request to the daemon of the sandbox that its headers name, or to another of its ports.
pub async fn respond(
    State(cloud): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
    head: Parts,
    body: Bytes,
) -> Result<Response, Refusal> {
    let header = |name| {
        head.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    {
        let mut cloud = cloud.lock();
        if cloud.bad_gateways > 0 {
            cloud.bad_gateways -= 1;
            return Err(Refusal(502, "Bad Gateway".into()));
        }
    }
    let sandbox = cloud
        .lock()
        .running
        .get(header("e2b-sandbox-id"))
        .cloned()
        .ok_or(Refusal(502, "The sandbox was not found".into()))?;
    if header("e2b-sandbox-port") != DAEMON_PORT {
        if sandbox.is_private() && header("e2b-traffic-access-token") != sandbox.token("traffic") {
            return Err(Refusal(
                403,
                "The sandbox is secured with a traffic access token".into(),
            ));
        }
        return forward(&head, header("e2b-sandbox-port"), body)
            .await
            .map_err(|error| Refusal(502, error.to_string()));
    }
    if sandbox.request["secure"] == true && header("x-access-token") != sandbox.token("daemon") {
        return Err(Refusal(401, "unauthorized access".into()));
    }
    let path = query.get("path").map_or("", String::as_str);
    match (head.method.as_str(), head.uri.path()) {
        ("GET", "/health") => Ok(StatusCode::NO_CONTENT.into_response()),
        ("GET", "/files") => download(&sandbox, path).await,
        ("POST", "/files") => upload(&sandbox, path, header("content-type"), body)
            .await
            .map_err(|error| Refusal(400, error.to_string())),
        ("POST", "/process.Process/Start")
            if header("content-type") == "application/connect+json" =>
        {
            let request = open_envelope(&body).ok_or(Refusal(400, "a broken envelope".into()))?;
            let mut cloud = cloud.lock();
            cloud.heard.push((sandbox.id.clone(), request.clone()));
            let is_cut = cloud
                .cut
                .is_some_and(|text| request.to_string().contains(text));
            let most_events = if is_cut {
                EVENTS_BEFORE_CUT
            } else {
                usize::MAX
            };
            Ok(start(&sandbox, &request["process"], most_events))
        }
        _ => Err(Refusal(404, "not found".into())),
    }
}

async fn forward(head: &Parts, port: &str, body: Bytes) -> reqwest::Result<Response> {
    crate::use_ring();
    let request = reqwest::Client::builder().no_proxy().build()?.request(
        head.method.clone(),
        format!("http://127.0.0.1:{port}{}", head.uri),
    );
    let reply = request
        .headers(head.headers.clone())
        .body(body)
        .send()
        .await?;
    Ok((
        reply.status(),
        reply.headers().clone(),
        Body::from_stream(reply.bytes_stream()),
    )
        .into_response())
}

async fn download(sandbox: &Sandbox, path: &str) -> Result<Response, Refusal> {
    let read = sandbox.command("cat").arg(path).output().await;
    let read = read.expect("nsenter runs");
    if !read.status.success() {
        return Err(Refusal(404, format!("path '{path}' does not exist")));
    }
    Ok(read.stdout.into_response())
}

async fn upload(
    sandbox: &Sandbox,
    path: &str,
    kind: &str,
    body: Bytes,
) -> Result<Response, multer::Error> {
    let mut form = multer::Multipart::new(
        stream::iter([Ok::<_, Infallible>(body)]),
        multer::parse_boundary(kind)?,
    );
    let field = form
        .next_field()
        .await?
        .filter(|field| field.name() == Some("file"))
        .ok_or(multer::Error::IncompleteStream)?;
    let mut writer = sandbox
        .command("sh")
        .args(["-c", r#"mkdir -p "$(dirname "$0")" && cat >"$0""#, path])
        .stdin(Stdio::piped())
        .spawn()
        .expect("nsenter runs");
    writer
        .stdin
        .take()
        .expect("a pipe")
        .write_all(&field.bytes().await?)
        .await
        .ok();
    writer.wait().await.ok();
    Ok(
        Json(json!([{ "name": path.rsplit('/').next(), "type": "file", "path": path }]))
            .into_response(),
    )
}

/// What clients ask for in `keepalive-ping-interval`.
const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(50);

/// A stream that is cut has the start, a keepalive and the first output.
const EVENTS_BEFORE_CUT: usize = 3;

/// Reads the one message of a Connect stream: a byte of flags, four of length, and JSON.
fn open_envelope(body: &[u8]) -> Option<Value> {
    let (length, message) = body.strip_prefix(&[0])?.split_first_chunk::<4>()?;
    if u32::from_be_bytes(*length) as usize != message.len() {
        return None;
    }
    serde_json::from_slice(message).ok()
}

fn envelope(flags: u8, message: Value) -> Vec<u8> {
    let message = message.to_string();
    [
        &[flags][..],
        &(message.len() as u32).to_be_bytes(),
        message.as_bytes(),
    ]
    .concat()
}

fn data(name: &'static str, pipe: Option<impl AsyncRead>) -> impl futures::Stream<Item = Value> {
    ReaderStream::with_capacity(pipe.expect("a pipe"), 32 << 10).map(
        move |read| json!({ "data": { name: BASE64_STANDARD.encode(read.unwrap_or_default()) } }),
    )
}

/// Starts a process and streams its events. As on E2B, the process goes on if its stream is
/// dropped, and the stream lasts until its pipes close.
fn start(sandbox: &Sandbox, process: &Value, most_events: usize) -> Response {
    let texts = |name: &str| {
        process[name]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    let variables = process["envs"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name, value.as_str()?)));
    let mut child = sandbox
        .command(process["cmd"].as_str().unwrap_or_default())
        .args(texts("args"))
        .envs(variables)
        .spawn()
        .expect("nsenter runs");
    let begun = stream::iter([
        json!({ "start": { "pid": child.id() } }),
        json!({ "keepalive": {} }),
    ]);
    let printed = stream::select(
        data("stdout", child.stdout.take()),
        data("stderr", child.stderr.take()),
    );
    let printed = stream::unfold(Box::pin(printed), |mut printed| async move {
        let next = tokio::time::timeout(KEEPALIVE, printed.next()).await;
        let event = match next {
            Ok(event) => event?,
            Err(_) => json!({ "keepalive": {} }),
        };
        Some((event, printed))
    });
    let ended = stream::once(async move {
        match child.wait().await.ok().and_then(|status| status.code()) {
            Some(0) => json!({ "end": { "exited": true, "status": "exit status 0" } }),
            Some(code) => {
                json!({
                    "end": {
                        "exitCode": code,
                        "exited": true,
                        "status": format!("exit status {code}"),
                    },
                })
            }
            None => json!({ "end": { "exitCode": -1, "status": "signal: killed" } }),
        }
    });
    let events = begun
        .chain(printed)
        .chain(ended)
        .map(|event| envelope(0, json!({ "event": event })))
        .chain(stream::iter([envelope(2, json!({}))]));
    let body = Body::from_stream(events.take(most_events).map(Ok::<_, Infallible>));
    ([("content-type", "application/connect+json")], body).into_response()
}
