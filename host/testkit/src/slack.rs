//! A stand-in for the Slack methods that share a file and post a message.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Loopback;

/// The only token that the stand-in accepts.
pub const SLACK_TOKEN: &str = "xoxb-test-token";

/// A file that was uploaded.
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

/// A running stand-in. Channels that start with `C` are public, and those with `G` are private with
/// the bot in them. It answers its first request for an upload with 429.
pub struct SlackStandIn {
    pub api_url: String,
    workspace: Shared,
    _server: Loopback,
}

type Arguments = HashMap<String, String>;

impl SlackStandIn {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let workspace = Shared::default();
        let router = Router::new()
            .route("/api/{method}", post(call))
            .route("/upload/{number}", post(upload))
            .with_state(workspace.clone());
        let server = Loopback::serve(|_| router);
        workspace.lock().url.clone_from(&server.url);
        Self {
            api_url: format!("{}/api", server.url),
            workspace,
            _server: server,
        }
    }

    /// Gives the arguments of each `chat.postMessage`.
    pub fn messages(&self) -> Vec<HashMap<String, String>> {
        self.workspace.lock().messages.clone()
    }

    /// Gives each file whose upload has begun.
    pub fn uploads(&self) -> Vec<SlackUpload> {
        self.workspace.lock().uploads.clone()
    }
}

async fn call(
    State(workspace): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Form(arguments): Form<Arguments>,
) -> Response {
    let token = headers.get("authorization");
    if token.is_none_or(|token| *token != format!("Bearer {SLACK_TOKEN}")) {
        return Json(refusal("invalid_auth")).into_response();
    }
    let mut workspace = workspace.lock();
    let reply = match method.as_str() {
        "conversations.join" => join(&arguments["channel"]),
        "files.getUploadURLExternal" if !workspace.has_limited => {
            workspace.has_limited = true;
            return rate_limited();
        }
        "files.getUploadURLExternal" => workspace.begin_upload(&arguments),
        "files.completeUploadExternal" => workspace.complete_upload(arguments),
        "chat.postMessage" => workspace.post_message(arguments),
        _ => refusal("unknown_method"),
    };
    Json(reply).into_response()
}

async fn upload(
    State(workspace): State<Shared>,
    Path(number): Path<usize>,
    content: String,
) -> &'static str {
    workspace.lock().uploads[number].content = content;
    "OK"
}

impl Workspace {
    fn begin_upload(&mut self, arguments: &Arguments) -> Value {
        let number = self.uploads.len();
        self.uploads.push(SlackUpload {
            filename: arguments["filename"].clone(),
            length: arguments["length"].parse().expect("a length"),
            ..SlackUpload::default()
        });
        let upload_url = format!("{}/upload/{number}", self.url);
        json!({ "ok": true, "upload_url": upload_url, "file_id": format!("F{number}") })
    }

    fn complete_upload(&mut self, arguments: Arguments) -> Value {
        if !arguments["channels"].split(',').all(is_channel) {
            return refusal("channel_not_found");
        }
        let files: Value = serde_json::from_str(&arguments["files"]).expect("`files` is JSON");
        let Some(upload) = self.whole_upload(&files[0]["id"]) else {
            return refusal("file_not_found");
        };
        upload.shared = arguments;
        json!({ "ok": true, "files": files })
    }

    /// Finds the upload with this ID, if all of its content has arrived.
    fn whole_upload(&mut self, id: &Value) -> Option<&mut SlackUpload> {
        let number: usize = id.as_str()?.strip_prefix('F')?.parse().ok()?;
        let upload = self.uploads.get_mut(number)?;
        (upload.content.len() == upload.length).then_some(upload)
    }

    fn post_message(&mut self, arguments: Arguments) -> Value {
        if !is_channel(&arguments["channel"]) {
            return refusal("channel_not_found");
        }
        let reply = json!({ "ok": true, "channel": arguments["channel"], "ts": "1.0" });
        self.messages.push(arguments);
        reply
    }
}

fn join(channel: &str) -> Value {
    if !channel.starts_with('C') {
        return refusal("method_not_supported_for_channel_type");
    }
    json!({ "ok": true, "channel": { "id": channel } })
}

fn is_channel(id: &str) -> bool {
    id.starts_with(['C', 'G'])
}

fn refusal(error: &str) -> Value {
    json!({ "ok": false, "error": error })
}

fn rate_limited() -> Response {
    let body = Json(refusal("ratelimited"));
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], body).into_response()
}
