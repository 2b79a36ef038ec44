use airlock_types::{LogLevel, RunStatus, WorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Store, now};

const PAGE: i64 = 1000;

/// Something for a person to see while a run goes on. Nothing is decided from events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub workflow_id: WorkflowId,
    /// Counts up within one Temporal run, so that a repeated workflow task adds nothing.
    pub number: u32,
    #[schemars(with = "String")]
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EventKind {
    Log {
        level: LogLevel,
        message: String,
    },
    Progress {
        done: u64,
        total: Option<u64>,
        message: String,
    },
    Phase {
        name: String,
    },
    Activity {
        label: String,
        status: RunStatus,
    },
}

impl Store {
    pub async fn add_events(
        &self,
        root: &WorkflowId,
        run_id: &str,
        events: &[Event],
    ) -> Result<()> {
        // Or a later position could be seen first, and a follower would never read the earlier one.
        let mut transaction = self.exclusively(&format!("events:{root}")).await?;
        for event in events {
            sqlx::query(
                "INSERT INTO run_events (root, run_id, number, event, stored_at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (run_id, number) DO NOTHING",
            )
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

    /// The newest phases and activities of a run and those below it, or its newest logs and progress. Oldest first.
    pub async fn newest_events(
        &self,
        root: &WorkflowId,
        run: &WorkflowId,
        of_structure: bool,
        limit: u32,
    ) -> Result<Vec<Event>> {
        // A quote inside a message is escaped, so no message passes for these fields.
        let list = sqlx::query_scalar(
            r#"SELECT event FROM run_events WHERE root = $1 AND SUBSTR(event, 1, LENGTH($2) + 1) IN ($2 || '"', $2 || ':')
               AND (event LIKE '%"kind":"phase"%' OR event LIKE '%"kind":"activity"%') = $3
               ORDER BY position DESC LIMIT $4"#,
        );
        let list = list
            .bind(root.as_str())
            .bind(format!(r#"{{"workflow_id":"{run}"#))
            .bind(of_structure)
            .bind(i64::from(limit));
        let events: Vec<String> = list.fetch_all(&self.readers).await?;
        events
            .iter()
            .rev()
            .map(|event| Ok(serde_json::from_str(event)?))
            .collect()
    }

    /// One page of the events of `root` and the runs below it, each with its position.
    pub async fn events_after(
        &self,
        root: &WorkflowId,
        position: i64,
    ) -> Result<Vec<(i64, Event)>> {
        let rows: Vec<(i64, String)> = sqlx::query_as(
            "SELECT position, event FROM run_events WHERE root = $1 AND position > $2 ORDER BY position LIMIT $3",
        )
        .bind(root.as_str())
        .bind(position)
        .bind(PAGE)
        .fetch_all(&self.readers)
        .await?;
        rows.into_iter()
            .map(|(position, event)| Ok((position, serde_json::from_str(&event)?)))
            .collect()
    }
}
