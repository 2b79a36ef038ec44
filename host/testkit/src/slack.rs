//! A stand-in for the Slack methods that share a file and post a message.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use serde_json::{Value, json};

use crate::Loopback;

pub const SLACK_TOKEN: &str = "xoxb-test-token";

#[derive(Debug, Clone, Default)]
pub struct SlackUpload {
    pub filename: String,
    pub content: String,
    /// The arguments of `files.completeUploadExternal`.
    pub shared: HashMap<String, String>,
    length: usize,
}

#[derive(Default)]
struct Workspace {
    url: String,
    uploads: Vec<SlackUpload>,
    messages: Vec<HashMap<String, String>>,
    has_limited: bool,
}

type Shared = Arc<Mutex<Workspace>>;

/// Channels that start with `C` are public, and with `G` private with the bot in them. It answers
/// its first request for an upload with 429.
pub struct SlackStandIn {
    pub api_url: String,
    workspace: Shared,
    _server: Loopback,
}

impl SlackStandIn {
    pub fn start() -> Self {
        let workspace = Shared::default();
        let router = Router::new()
            .route("/api/{method}", post(method))
            .route("/upload/{number}", post(upload));
        let server = Loopback::serve(|_| router.with_state(workspace.clone()));
        workspace
            .lock()
            .expect("no handler panicked")
            .url
            .clone_from(&server.url);
        Self {
            api_url: format!("{}/api", server.url),
            workspace,
            _server: server,
        }
    }

    /// The arguments of each `chat.postMessage`.
    pub fn messages(&self) -> Vec<HashMap<String, String>> {
        self.workspace
            .lock()
            .expect("no handler panicked")
            .messages
            .clone()
    }

    pub fn uploads(&self) -> Vec<SlackUpload> {
        self.workspace
            .lock()
            .expect("no handler panicked")
            .uploads
            .clone()
    }
}

async fn method(
    State(workspace): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> Response {
    let mut workspace = workspace.lock().expect("no handler panicked");
    let refuse = |error: &str| json!({ "ok": false, "error": error });
    let reply = match method.as_str() {
        _ if headers
            .get("authorization")
            .is_none_or(|token| *token != format!("Bearer {SLACK_TOKEN}")) =>
        {
            refuse("invalid_auth")
        }
        "conversations.join" if form["channel"].starts_with('C') => {
            json!({ "ok": true, "channel": { "id": form["channel"] } })
        }
        "conversations.join" => refuse("method_not_supported_for_channel_type"),
        "files.getUploadURLExternal" if !std::mem::replace(&mut workspace.has_limited, true) => {
            return (
                StatusCode::TOO_MANY_REQUESTS,
                [("retry-after", "1")],
                Json(refuse("ratelimited")),
            )
                .into_response();
        }
        "files.getUploadURLExternal" => {
            let number = workspace.uploads.len();
            let length = form["length"].parse().expect("a length");
            workspace.uploads.push(SlackUpload {
                filename: form["filename"].clone(),
                length,
                ..SlackUpload::default()
            });
            json!({
                "ok": true,
                "upload_url": format!("{}/upload/{number}", workspace.url),
                "file_id": format!("F{number}"),
            })
        }
        "files.completeUploadExternal"
            if !form["channels"]
                .split(',')
                .all(|channel| channel.starts_with(['C', 'G'])) =>
        {
            refuse("channel_not_found")
        }
        "files.completeUploadExternal" => {
            let files: Value = serde_json::from_str(&form["files"]).expect("`files` is JSON");
            let number = files[0]["id"]
                .as_str()
                .and_then(|id| id.strip_prefix('F')?.parse::<usize>().ok());
            match number
                .and_then(|number| workspace.uploads.get_mut(number))
                .filter(|upload| upload.content.len() == upload.length)
            {
                Some(upload) => {
                    upload.shared = form;
                    json!({ "ok": true, "files": files })
                }
                None => refuse("file_not_found"),
            }
        }
        "chat.postMessage" if !form["channel"].starts_with(['C', 'G']) => {
            refuse("channel_not_found")
        }
        "chat.postMessage" => {
            workspace.messages.push(form.clone());
            json!({ "ok": true, "channel": form["channel"], "ts": "1.0" })
        }
        _ => refuse("unknown_method"),
    };
    Json(reply).into_response()
}

async fn upload(
    State(workspace): State<Shared>,
    Path(number): Path<usize>,
    content: String,
) -> &'static str {
    workspace.lock().expect("no handler panicked").uploads[number].content = content;
    "OK"
}
