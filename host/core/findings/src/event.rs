//! A finding's history.

use airlock_types::WorkflowId;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::State;

/// When something happens to findings, and by whom.
#[derive(Debug, Clone)]
pub struct Occasion {
    /// The time.
    pub at: DateTime<Utc>,
    /// A person, a plugin or a source.
    pub by: String,
    /// The run, if it happens in one.
    pub run: Option<WorkflowId>,
}

impl Occasion {
    /// Makes one for this moment, outside any run.
    pub fn now(by: impl Into<String>) -> Self {
        Self {
            at: Utc::now(),
            by: by.into(),
            run: None,
        }
    }

    /// Puts it into a run.
    #[must_use]
    pub fn in_run(self, run: &WorkflowId) -> Self {
        Self {
            run: Some(run.clone()),
            ..self
        }
    }
}

airlock_types::spelled_enum! {
    /// What has happened to a finding.
    pub enum EventKind {
        /// It was first reported.
        Opened = "opened",
        /// It was fixed, and has come back.
        Reopened = "reopened",
        /// A source has begun or ceased to report it, or reports other versions.
        Reported = "reported",
        /// Another finding has turned out to be the same.
        Merged = "merged",
        /// A plugin has worked on it.
        Worked = "worked",
        /// A person has accepted it.
        Accepted = "accepted",
        /// It is to be tried again.
        Released = "released",
        /// It is gone.
        Fixed = "fixed",
    }
}

/// One entry of a finding's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// When it happened.
    #[schemars(with = "String")]
    pub at: DateTime<Utc>,
    /// What happened.
    pub kind: EventKind,
    /// The state that it left the finding in.
    pub state: State,
    /// A person, a plugin or a source.
    pub by: String,
    /// The particulars.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The run in which it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<WorkflowId>,
    /// The page of the pull request that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Whether the host signed a receipt in that run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_receipt: bool,
    /// This finding's share of what that run's agents cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend_usd: Option<f64>,
}
