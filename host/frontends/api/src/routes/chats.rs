//! Transcripts. To anyone but the users that a session acted as, it does not exist.

use airlock_policy::User;
use airlock_store::ChatSession;
use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::runs::Options;
use super::{Route, merged};
use crate::{Answer, Api, ApiError};

const READ: &str = "chat:use";
pub const READS_ANY_CHAT: &str = "chat:schedule:read_all";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thread {
    thread_id: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /chat/sessions",
            READ,
            "List agent sessions, newest first",
            list,
        )
        .query(&["limit"]),
        Route::new(
            "GET /chat/sessions/{id}",
            READ,
            "A session, with its transcript",
            show,
        ),
        Route::new("GET /chat/history", READ, "A session's messages", history)
            .query(&["thread_id"]),
    ]
}

async fn visible(
    api: &Api,
    user: &User,
    thread_id: &str,
    limit: usize,
) -> Result<Vec<ChatSession>, ApiError> {
    Ok(api
        .store
        .chats(
            if user.holds(READS_ANY_CHAT) {
                ""
            } else {
                &user.id
            },
            thread_id,
            limit,
        )
        .await?)
}

fn item(session: &ChatSession) -> Value {
    merged([json!(session), json!({ "origin": "workflow" })])
}

async fn list(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Query(options): Query<Options>,
) -> Answer {
    Ok(Json(
        json!({ "sessions": Vec::from_iter(visible(&api, &user, "", options.limit()).await?.iter().map(item)) }),
    ))
}

async fn show(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Answer {
    let found = visible(&api, &user, &id, 1)
        .await?
        .pop()
        .filter(|session| session.thread_id == id);
    let session = found.ok_or_else(|| ApiError::missing("session"))?;
    Ok(Json(merged([
        item(&session),
        json!({ "messages": api.store.chat_messages(&id).await? }),
    ])))
}

async fn history(api: State<Api>, user: Extension<User>, Query(asked): Query<Thread>) -> Answer {
    Ok(Json(
        json!({ "messages": show(api, user, Path(asked.thread_id)).await?.0["messages"].take() }),
    ))
}
