//! Small facts about a workflow or the installation. Each has one kind of writer, so none overwrites another's.

use std::collections::{BTreeMap, HashMap};

use airlock_types::{RunId, UserId, WorkflowStatus};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Store, new_id};

pub trait Note: Serialize + DeserializeOwned + Default {
    const TOPIC: &str;
}

/// Written by the run that holds the workflow's slot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LastRun {
    pub last_run_status: Option<WorkflowStatus>,
    /// When it started.
    pub last_run_at: Option<DateTime<Utc>>,
    /// When the last run that ended clean did so.
    pub last_success_at: Option<DateTime<Utc>>,
    /// Newest first.
    pub last_errors: Vec<RunError>,
    /// The last run to have written its end here, so that a retry adds nothing.
    pub concluded_by: RunId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunError {
    #[schemars(with = "String")]
    pub timestamp: DateTime<Utc>,
    pub error: String,
}

/// Written by the run that holds the workflow's slot.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HandledSyncs {
    pub stamps: BTreeMap<String, i64>,
    /// The run that took the newest of them, so that it still has them when it is retried.
    pub taken_by: RunId,
}

/// Written by the scheduler.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ScheduleSync {
    /// The version of the workflow that the rest is about.
    pub version: i64,
    pub error: Option<String>,
    pub paused_reason: Option<String>,
    pub synced_at: Option<DateTime<Utc>>,
}

/// Written by a watch's polls: why the last one could start nothing.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WatchError(pub Option<String>);

/// The ID of the report.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Dashboard(pub Option<String>);

/// The public key whose signature of a digest was last checked.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Signer(pub Option<String>);

/// Whether schedules, watches and triggers start nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SchedulesPaused(pub bool);

/// When this store was last restored from a backup, and so may lack what Temporal refers to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Restored(pub Option<DateTime<Utc>>);

/// The user who may take a workflow over, and the version that they were offered.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Offer(pub Option<(UserId, i64)>);

macro_rules! topics {
    ($($note:ty = $topic:literal),*) => {
        $(impl Note for $note {
            const TOPIC: &str = $topic;
        })*
    };
}

topics!(
    LastRun = "last_run",
    HandledSyncs = "handled_syncs",
    ScheduleSync = "schedule_sync",
    WatchError = "watch_error",
    Dashboard = "dashboard",
    Signer = "signer",
    SchedulesPaused = "schedules_paused",
    Restored = "restored",
    Offer = "offer"
);

impl Store {
    /// `subject` is a workflow's ID, a digest, or empty.
    pub async fn note<T: Note>(&self, subject: &str) -> Result<T> {
        let read = sqlx::query_scalar("SELECT note FROM notes WHERE topic = $1 AND subject = $2")
            .bind(T::TOPIC)
            .bind(subject);
        let note: Option<String> = read.fetch_optional(&self.readers).await?;
        Ok(note
            .map(|note| serde_json::from_str(&note))
            .transpose()?
            .unwrap_or_default())
    }

    /// By subject.
    pub async fn notes<T: Note>(&self) -> Result<HashMap<String, T>> {
        let read =
            sqlx::query_as("SELECT subject, note FROM notes WHERE topic = $1").bind(T::TOPIC);
        let rows: Vec<(String, String)> = read.fetch_all(&self.readers).await?;
        rows.into_iter()
            .map(|(subject, note)| Ok((subject, serde_json::from_str(&note)?)))
            .collect()
    }

    pub async fn set_note<T: Note>(&self, subject: &str, note: &T) -> Result<()> {
        let write = sqlx::query(
            "INSERT INTO notes (topic, subject, note) VALUES ($1, $2, $3) ON CONFLICT (topic, subject) DO UPDATE SET note = $3",
        );
        Ok(write
            .bind(T::TOPIC)
            .bind(subject)
            .bind(serde_json::to_string(note)?)
            .execute(&self.writer)
            .await
            .map(drop)?)
    }

    /// Tells this store's schedules from those of anything else in the same namespace.
    pub async fn installation(&self) -> Result<String> {
        let create = sqlx::query(
            "INSERT INTO notes (topic, subject, note) VALUES ('installation', '', $1) ON CONFLICT DO NOTHING",
        );
        create.bind(new_id()).execute(&self.writer).await?;
        Ok(
            sqlx::query_scalar("SELECT note FROM notes WHERE topic = 'installation'")
                .fetch_one(&self.readers)
                .await?,
        )
    }
}
