//! The stored record of a session. A turn is written in one go.

use std::time::Duration;

use airlock_protocol::AuditEntry;
use airlock_retry::{Again, Pauses, retry};
use airlock_store::{ChatEnding, Store};
use airlock_types::Secrets;
use anyhow::Result;
use serde_json::{Value, json};

/// Each attempt also waits up to ten seconds for a connection.
const ENDING_PAUSES: Pauses = Pauses::of(Duration::from_secs(2)).attempts(4);

pub struct Transcript<'a> {
    store: &'a Store,
    secrets: &'a Secrets,
    pub thread_id: String,
    saved: i64,
    unsaved: Vec<Value>,
}

impl<'a> Transcript<'a> {
    pub async fn begin(
        store: &'a Store,
        secrets: &'a Secrets,
        caller: &AuditEntry,
        title: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let title = format!(
            "{} – {}",
            airlock_types::names::shorten(title, 400),
            chrono::Utc::now().format("%F")
        );
        Ok(Self {
            store,
            secrets,
            thread_id: store.begin_chat(caller, &title, timeout).await?,
            saved: 0,
            unsaved: Vec::new(),
        })
    }

    /// In the shape of Seizu's history, with the model and its tool calls as `metadata`.
    pub fn add(&mut self, role: &str, text: &str, metadata: Value) {
        let id = format!(
            "{}-{}",
            self.thread_id,
            self.saved + self.unsaved.len() as i64
        );
        self.unsaved.push(json!({ "id": id, "role": role, "text": self.secrets.mask(text), "metadata": metadata }));
    }

    /// Adds to the newest message, which must not be saved yet.
    pub fn note_call(&mut self, call: Value) {
        if let Some(calls) = self
            .unsaved
            .last_mut()
            .and_then(|message| message["metadata"]["tool_calls"].as_array_mut())
        {
            calls.push(call);
        }
    }

    /// Stores the messages that were added since the last time.
    pub async fn save(&mut self) -> Result<()> {
        self.write(None).await?;
        self.saved += self.unsaved.len() as i64;
        self.unsaved.clear();
        Ok(())
    }

    /// Stores the last messages and the ending. If the store stays down, that is only logged.
    pub async fn end(&self, ending: &ChatEnding) {
        let warn = |fault: &anyhow::Error| {
            tracing::warn!(
                thread = self.thread_id,
                "the end of a transcript is not stored: {fault:#}"
            );
        };
        let attempt = || async { self.write(Some(ending)).await.inspect_err(warn) };
        retry(ENDING_PAUSES, attempt, |_| Again::Soon).await.ok();
    }

    async fn write(&self, ending: Option<&ChatEnding>) -> Result<()> {
        self.store
            .extend_chat(&self.thread_id, self.saved, &self.unsaved, ending)
            .await
    }
}
