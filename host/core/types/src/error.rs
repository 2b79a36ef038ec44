use serde::{Deserialize, Serialize};

/// A failure that a plugin can act on. It is recorded in history, so it never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum CallError {
    #[error("denied: {0}")]
    Denied(String),
    #[error("invalid: {0}")]
    Invalid(String),
    #[error("not found: {0}")]
    NotFound(String),
    #[error("unavailable: {0}")]
    Unavailable(String),
    #[error("timed out: {0}")]
    TimedOut(String),
    #[error("cancelled")]
    Cancelled,
    #[error("{0}")]
    Failed(String),
}

impl CallError {
    pub fn store(fault: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("the store failed: {fault:#}"))
    }
}
