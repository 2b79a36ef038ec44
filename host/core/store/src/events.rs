//! What a run tells a person as it goes: its logs, progress, phases and activities.

use airlock_types::{LogLevel, RunStatus, WorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Row;

use crate::columns::json_in;
use crate::{Store, now};

const PAGE: i64 = 1000;

/// Something for a person to see while a run goes on. Nothing is decided from events.
// `Store::newest_events` searches the JSON as text, so `workflow_id` must stay the first field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The run that it is about.
    pub workflow_id: WorkflowId,
    /// Its number, which counts up within one Temporal run, so that a repeated workflow task adds
    /// nothing.
    pub number: u32,
    /// When it happened.
    #[schemars(with = "String")]
    pub at: DateTime<Utc>,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an event tells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EventKind {
    /// The run wrote a line to its log.
    Log {
        /// How much the line matters.
        level: LogLevel,
        /// The line's text.
        message: String,
    },
    /// The run said how far it has come.
    Progress {
        /// How many items it has done.
        done: u64,
        /// How many there are in all, if it knows.
        total: Option<u64>,
        /// What it is working on.
        message: String,
    },
    /// The run entered a phase.
    Phase {
        /// The phase's name.
        name: String,
    },
    /// An activity of a definition began or ended.
    Activity {
        /// Which activity it is.
        label: String,
        /// How it stands.
        status: RunStatus,
    },
}

impl Store {
    /// Adds events of the Temporal run `run_id`, but for those whose numbers it has already.
    pub async fn add_events(
        &self,
        root: &WorkflowId,
        run_id: &str,
        events: &[Event],
    ) -> Result<()> {
        let statement = "
            INSERT INTO run_events (root, run_id, number, event, stored_at)
            VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (run_id, number) DO NOTHING";
        // Without the lock a later position could be seen first, and a follower would never read
        // the earlier one.
        let mut transaction = self.exclusively(&format!("events:{root}")).await?;
        for event in events {
            sqlx::query(statement)
                .bind(root.as_str())
                .bind(run_id)
                .bind(i64::from(event.number))
                .bind(serde_json::to_string(event)?)
                .bind(now())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Lists the newest events of `run` and the runs below it, oldest first.
    ///
    /// With `of_structure` they are its phases and activities, and otherwise its logs and progress.
    pub async fn newest_events(
        &self,
        root: &WorkflowId,
        run: &WorkflowId,
        of_structure: bool,
        limit: u32,
    ) -> Result<Vec<Event>> {
        // An event's text starts with its run's ID. A quote ends that; a colon leads to a child.
        let start = format!(r#"{{"workflow_id":"{run}"#);
        // A quote inside a message is escaped, so no message passes for these fields.
        let statement = r#"
            SELECT event FROM run_events
            WHERE root = $1 AND SUBSTR(event, 1, LENGTH($2) + 1) IN ($2 || '"', $2 || ':')
            AND (event LIKE '%"kind":"phase"%' OR event LIKE '%"kind":"activity"%') = $3
            ORDER BY position DESC LIMIT $4"#;
        let rows = sqlx::query(statement)
            .bind(root.as_str())
            .bind(start)
            .bind(of_structure)
            .bind(i64::from(limit))
            .fetch_all(&self.readers)
            .await?;
        rows.iter().rev().map(|row| json_in(row, "event")).collect()
    }

    /// Lists the next page of events after `position`, of `root` and the runs below it.
    pub async fn events_after(
        &self,
        root: &WorkflowId,
        position: i64,
    ) -> Result<Vec<(i64, Event)>> {
        let statement = "
            SELECT position, event FROM run_events WHERE root = $1 AND position > $2
            ORDER BY position LIMIT $3";
        let rows = sqlx::query(statement)
            .bind(root.as_str())
            .bind(position)
            .bind(PAGE)
            .fetch_all(&self.readers)
            .await?;
        let mut events = Vec::new();
        for row in &rows {
            events.push((row.try_get("position")?, json_in(row, "event")?));
        }
        Ok(events)
    }
}
