//! The transcripts of agent sessions.

use std::time::Duration;

use airlock_protocol::AuditEntry;
use airlock_types::{Actor, WorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Store, identifier, new_id, now, time};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChatSession {
    pub thread_id: String,
    pub user_id: Actor,
    pub workflow_id: WorkflowId,
    pub title: String,
    #[schemars(with = "String")]
    pub created_at: DateTime<Utc>,
    #[schemars(with = "String")]
    pub updated_at: DateTime<Utc>,
    #[serde(flatten)]
    pub ending: ChatEnding,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ChatEnding {
    pub run_status: String,
    pub run_errors: Vec<String>,
    pub budget: Value,
}

impl Store {
    /// Gives the thread's ID.
    pub async fn begin_chat(
        &self,
        caller: &AuditEntry,
        title: &str,
        timeout: Duration,
    ) -> Result<String> {
        let thread_id = new_id();
        sqlx::query(
            "INSERT INTO chat_sessions (thread_id, user_id, root, workflow_id, title, created_at, updated_at, deadline)
             VALUES ($1, $2, $3, $4, $5, $6, $6, $7)",
        )
        .bind(&thread_id)
        .bind(caller.user.as_str())
        .bind(caller.root.as_str())
        .bind(caller.workflow_id.as_str())
        .bind(title.replace(char::is_control, " "))
        .bind(now())
        .bind(now() + i64::try_from(timeout.as_millis())?)
        .execute(&self.writer)
        .await?;
        Ok(thread_id)
    }

    /// `first` is the number of the first of these messages.
    pub async fn extend_chat(
        &self,
        thread_id: &str,
        first: i64,
        messages: &[Value],
        ending: Option<&ChatEnding>,
    ) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        for (number, message) in (first..).zip(messages) {
            sqlx::query(
                "INSERT INTO chat_messages (thread_id, number, message) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            )
            .bind(thread_id)
            .bind(number)
            .bind(message.to_string())
            .execute(&mut *transaction)
            .await?;
        }
        sqlx::query("UPDATE chat_sessions SET updated_at = $2, ending = $3 WHERE thread_id = $1")
            .bind(thread_id)
            .bind(now())
            .bind(ending.map(serde_json::to_string).transpose()?)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Newest first. An empty `user` or `thread_id` stands for any.
    pub async fn chats(
        &self,
        user: &str,
        thread_id: &str,
        limit: usize,
    ) -> Result<Vec<ChatSession>> {
        let list = sqlx::query(
            "SELECT * FROM chat_sessions WHERE ($2 = '' OR thread_id = $2)
             AND ($1 = '' OR REPLACE('+' || user_id || '+', '+' || $1 || '+', '') <> '+' || user_id || '+')
             ORDER BY created_at DESC LIMIT $3",
        );
        let rows = list
            .bind(user)
            .bind(thread_id)
            .bind(i64::try_from(limit)?)
            .fetch_all(&self.readers)
            .await?;
        rows.iter().map(read_session).collect()
    }

    /// Oldest first.
    pub async fn chats_of(&self, root: &WorkflowId) -> Result<Vec<ChatSession>> {
        let list = sqlx::query("SELECT * FROM chat_sessions WHERE root = $1 ORDER BY created_at")
            .bind(root.as_str());
        list.fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_session)
            .collect()
    }

    pub async fn chat_messages(&self, thread_id: &str) -> Result<Vec<Value>> {
        let read = sqlx::query_scalar(
            "SELECT message FROM chat_messages WHERE thread_id = $1 ORDER BY number",
        );
        let messages: Vec<String> = read.bind(thread_id).fetch_all(&self.readers).await?;
        messages
            .iter()
            .map(|message| Ok(serde_json::from_str(message)?))
            .collect()
    }
}

fn read_session(row: &AnyRow) -> Result<ChatSession> {
    let unended = if row.try_get::<i64, _>("deadline")? < now() {
        "interrupted"
    } else {
        "running"
    };
    let ending: Option<String> = row.try_get("ending")?;
    Ok(ChatSession {
        thread_id: row.try_get("thread_id")?,
        user_id: identifier(row, "user_id")?,
        workflow_id: identifier(row, "workflow_id")?,
        title: row.try_get("title")?,
        created_at: time(row.try_get("created_at")?),
        updated_at: time(row.try_get("updated_at")?),
        ending: match ending {
            Some(ending) => serde_json::from_str(&ending)?,
            None => ChatEnding {
                run_status: unended.into(),
                ..ChatEnding::default()
            },
        },
    })
}
