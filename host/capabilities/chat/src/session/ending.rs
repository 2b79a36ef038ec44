//! The end of a session: its status, the last of its transcript, and its reply.

use airlock_protocol::Reply;
use airlock_store::ChatEnding;
use airlock_types::names::shorten;
use airlock_types::{CallError, spelled_enum};
use serde_json::{Value, json};

use super::Session;
use crate::host::wit::{self, Status};
use crate::tools::ToolOutput;

const MAX_SUMMARY_BYTES: usize = 100_000;
const MAX_ERROR_BYTES: usize = 2000;

spelled_enum! {
    /// How a session ended, as its transcript says. History spells the reply's status differently.
    enum StoredStatus {
        Completed = "completed",
        Partial = "partial",
        BudgetExhausted = "budget_exhausted",
        Blocked = "blocked",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl From<Status> for StoredStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Partial => Self::Partial,
            Status::BudgetExhausted => Self::BudgetExhausted,
            Status::Blocked => Self::Blocked,
            Status::Failed => Self::Failed,
        }
    }
}

/// How the conversation with the model ended.
pub(super) enum SessionEnd {
    /// The model gave its final answer.
    Answered,
    FellShort(Shortfall),
    Cancelled,
}

/// Why a session did not complete.
pub(super) struct Shortfall {
    pub status: Status,
    pub cause: String,
}

impl Shortfall {
    pub fn failed(cause: impl Into<String>) -> Self {
        Self {
            status: Status::Failed,
            cause: cause.into(),
        }
    }

    pub fn budget_exhausted(cause: String) -> Self {
        Self {
            status: Status::BudgetExhausted,
            cause,
        }
    }
}

impl From<CallError> for Shortfall {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Denied(cause) => Self {
                status: Status::Blocked,
                cause,
            },
            CallError::Invalid(cause) | CallError::NotFound(cause) => Self::failed(cause),
            other => Self::failed(other.to_string()),
        }
    }
}

impl SessionEnd {
    fn status(&self, tools: &ToolOutput) -> Status {
        if let Self::FellShort(shortfall) = self {
            shortfall.status
        } else if !tools.blocked.is_empty() {
            Status::Blocked
        } else if !tools.problems.is_empty() {
            Status::Partial
        } else {
            Status::Completed
        }
    }

    /// Lists all that went wrong, beginning with what ended the session.
    fn errors(&self, tools: &ToolOutput) -> Vec<String> {
        let mut errors = Vec::new();
        if let Self::FellShort(shortfall) = self {
            errors.push(shortfall.cause.clone());
        }
        errors.extend(tools.blocked.iter().cloned());
        errors.extend(tools.problems.iter().cloned());
        errors
    }
}

impl Session<'_> {
    /// Stores how the session ended, and makes its reply, which may hold `result_bytes` of JSON.
    pub(super) async fn conclude(
        self,
        end: SessionEnd,
        result_bytes: usize,
    ) -> Result<Reply, CallError> {
        let secrets = &self.chat.secrets;
        let tools = self.toolbox.into_output();
        let status = end.status(&tools);
        let mut errors = end.errors(&tools);
        for error in &mut errors {
            secrets.mask_text(error);
        }
        errors.dedup();

        let was_cancelled = matches!(end, SessionEnd::Cancelled);
        let stored_status = if was_cancelled {
            StoredStatus::Cancelled
        } else {
            status.into()
        };
        let ending = ChatEnding {
            run_status: stored_status.to_string(),
            run_errors: errors.clone(),
            budget: json!(self.ledger),
        };
        self.transcript.end(&ending).await;
        if was_cancelled {
            return Err(CallError::Cancelled);
        }

        // Masking comes first, as the cut could leave part of a secret.
        let summary = secrets.mask(&self.summary);
        let room = MAX_SUMMARY_BYTES.min(result_bytes / 4);
        let rows = tools.rows.unwrap_or_default();
        let session = wit::Session {
            status,
            thread_id: self.transcript.thread_id,
            summary: shorten(&summary, room),
            error: (!errors.is_empty()).then(|| shorten(&errors.join("; "), MAX_ERROR_BYTES)),
            budget: ending.budget.to_string(),
            rows: rows.iter().map(Value::to_string).collect(),
            reports_written: tools.reports_written,
            is_mock: self.is_mock,
        };
        let mut reply = Reply::from(json!(session));
        if summary.len() > room {
            reply.dropped.push(format!(
                "a session's summary was cut at {room} bytes; its transcript has all of it"
            ));
        }
        Ok(reply)
    }
}
