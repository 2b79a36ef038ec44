use airlock_api::READS_ANY_CHAT;
use airlock_store::ChatSession;
use airlock_types::Permission;
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use serde_json::Value;

use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, Failure, page};
use crate::parts::{Badge, When, markdown, shown};

struct Message {
    role: String,
    /// Rendered, for the model's own words.
    html: Option<String>,
    text: String,
    calls: Vec<ToolCall>,
}

struct ToolCall {
    name: String,
    outcome: Badge,
    arguments: String,
    result: String,
}

#[derive(Template)]
#[template(path = "chat.html")]
struct Transcript<'a> {
    session: &'a ChatSession,
    status: Badge,
    started: When,
    budget: String,
    messages: Vec<Message>,
}

pub fn is_readable(session: &ChatSession, visitor: &Visitor) -> bool {
    visitor.may(Permission::ChatUse)
        && (visitor.may(READS_ANY_CHAT) || session.user_id.includes(&visitor.user.id))
}

fn message(stored: &Value) -> Message {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let call = |call: &Value| ToolCall {
        name: text(&call["name"]),
        outcome: Badge::of(text(&call["outcome"])),
        arguments: format!("{:#}", call["arguments"]),
        result: text(&call["result"]),
    };
    Message {
        role: text(&stored["role"]),
        html: (stored["role"] == "assistant").then(|| markdown(&text(&stored["text"]))),
        text: text(&stored["text"]),
        calls: stored["metadata"]["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .map(call)
            .collect(),
    }
}

pub async fn show(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Answer {
    let session = api
        .store
        .chats("", &id, 1)
        .await?
        .pop()
        .filter(|session| is_readable(session, &visitor));
    let session = session.ok_or_else(|| Failure::missing("session"))?;
    let transcript = Transcript {
        session: &session,
        status: Badge::of(&session.ending.run_status),
        started: When::of(session.created_at),
        budget: shown(&session.ending.budget),
        messages: api
            .store
            .chat_messages(&id)
            .await?
            .iter()
            .map(message)
            .collect(),
    };
    page(&session.title, &transcript)
}
