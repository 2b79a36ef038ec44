//! The transcript of an agent's session.

use airlock_api::READS_ANY_CHAT;
use airlock_store::ChatSession;
use airlock_types::Permission;
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use serde_json::Value;

use super::{items, text};
use crate::Console;
use crate::access::Visitor;
use crate::page::{Failure, PageResult, page};
use crate::parts::{Badge, When, markdown, value_html};

#[derive(Template)]
#[template(path = "chat.html")]
struct Transcript<'a> {
    session: &'a ChatSession,
    status: Badge,
    started: When,
    /// What it has spent, as HTML.
    budget: String,
    messages: Vec<Message<'a>>,
}

struct Message<'a> {
    role: &'a str,
    text: &'a str,
    /// The text as Markdown renders it, if these are the model's own words.
    html: Option<String>,
    calls: Vec<ToolCall<'a>>,
}

struct ToolCall<'a> {
    name: &'a str,
    outcome: Badge,
    arguments: String,
    result: &'a str,
}

impl<'a> Message<'a> {
    fn new(stored: &'a Value) -> Self {
        let role = text(&stored["role"]);
        let words = text(&stored["text"]);
        let calls = items(&stored["metadata"]["tool_calls"]);
        Self {
            role,
            text: words,
            html: (role == "assistant").then(|| markdown(words)),
            calls: calls.iter().map(ToolCall::new).collect(),
        }
    }
}

impl<'a> ToolCall<'a> {
    fn new(stored: &'a Value) -> Self {
        Self {
            name: text(&stored["name"]),
            outcome: Badge::of(text(&stored["outcome"])),
            arguments: format!("{:#}", stored["arguments"]),
            result: text(&stored["result"]),
        }
    }
}

/// Says whether a visitor may read a session: one that acted as them, or any if they may read all.
pub fn is_readable(session: &ChatSession, visitor: &Visitor) -> bool {
    let is_theirs = session.user_id.includes(&visitor.user.id);
    visitor.may(Permission::ChatUse) && (is_theirs || visitor.may(READS_ANY_CHAT))
}

/// Shows a session. One that the visitor may not read is reported as missing.
pub async fn show(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(thread_id): Path<String>,
) -> PageResult {
    let any_user = "";
    let found = api.store.chats(any_user, &thread_id, 1).await?.pop();
    let Some(session) = found.filter(|session| is_readable(session, &visitor)) else {
        return Err(Failure::missing("session"));
    };
    let messages = api.store.chat_messages(&thread_id).await?;
    let transcript = Transcript {
        session: &session,
        status: Badge::of(&session.ending.run_status),
        started: When::of(session.created_at),
        budget: value_html(&session.ending.budget),
        messages: messages.iter().map(Message::new).collect(),
    };
    page(&session.title, &transcript)
}
