//! One simulated run: the first, a child or a continuation.

use std::time::Duration;

use airlock_types::{Limits, Repositories};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calls::{Answer, Reply};
use crate::raw::{self, CallId};
use crate::{Error, Result};

/// A run's place among the world's runs. A continuation takes that of the run before it.
pub type RunId = usize;
/// The run that the test started.
pub const FIRST_RUN: RunId = 0;

pub struct Run {
    pub phase: String,
    pub repositories: Repositories,
    /// The names and values of the settings that the plugin sees.
    pub settings: Vec<(String, String)>,
    /// How many parents are above it.
    pub depth: u32,
    /// Whether it is a child or a continuation.
    pub is_launched: bool,
    pub stage: RunStage,
    pub cancelled_at: Option<Duration>,
    pub is_cleaning_up: bool,
    /// Whether a stub has answered that a call was cancelled. A fixture of a cancelled run does so.
    pub has_stubbed_cancellation: bool,
    /// What the host left out of its rows and replies.
    pub dropped: Vec<String>,
}

/// Whether a run can take a turn.
pub enum RunStage {
    Ready,
    /// It is a child that was cancelled before it was sent, and so its plugin is never called.
    Withdrawn,
    /// It is blocked until one of these calls ends.
    Awaiting(Vec<CallId>),
    Ended,
}

/// A run that is yet to begin, with its input.
pub struct Start {
    pub run: Run,
    pub input: raw::Input,
}

/// How a run ended, after all its continuations.
pub enum Ending {
    Completed {
        result: RunResult,
        /// What the host left out of its rows and replies.
        dropped: Vec<String>,
    },
    Failed(Error),
    Cancelled,
}

/// What a plugin's function returned, in the form in which a fixture has a child's.
#[derive(Serialize, Deserialize)]
pub struct RunResult {
    #[serde(default)]
    pub output: Value,
    pub problems: Vec<String>,
}

impl Run {
    pub fn new(phase: String, repositories: Repositories, settings: Vec<(String, String)>) -> Self {
        Self {
            phase,
            repositories,
            settings,
            depth: 0,
            is_launched: false,
            stage: RunStage::Ready,
            cancelled_at: None,
            is_cleaning_up: false,
            has_stubbed_cancellation: false,
            dropped: Vec::new(),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled_at.is_some()
    }

    /// Adds to the account of what was left out. A note that it has already is not repeated.
    pub fn note_dropped(&mut self, notes: Vec<String>) {
        for note in notes {
            if !self.dropped.contains(&note) {
                self.dropped.push(note);
            }
        }
    }

    /// Refuses the calls of a cancelled run, unless it is cleaning up.
    pub fn check_may_call(&self) -> Result<()> {
        if self.is_cancelled() && !self.is_cleaning_up {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// Gives the time at which the run is stopped, if it is cleaning up.
    pub fn cleanup_deadline(&self) -> Option<Duration> {
        if !self.is_cleaning_up {
            return None;
        }
        let timeout = Duration::from_secs(Limits::default().cleanup_seconds);
        Some(self.cancelled_at? + timeout)
    }
}

impl Ending {
    /// Gives the answer that the run's parent gets.
    pub fn into_answer(self) -> Answer {
        match self {
            Self::Completed { result, dropped } => Ok(Reply {
                value: json!(result),
                dropped,
            }),
            Self::Failed(error) => Err(Error::failed(error)),
            Self::Cancelled => Err(Error::Cancelled),
        }
    }
}

impl From<raw::Outcome> for RunResult {
    fn from(outcome: raw::Outcome) -> Self {
        Self {
            output: serde_json::from_str(&outcome.output).expect("the SDK wrote this JSON"),
            problems: outcome.problems,
        }
    }
}
