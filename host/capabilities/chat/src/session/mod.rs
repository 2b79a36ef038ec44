//! A session from its request to its result. However it ends, its ledger and transcript are kept.

mod asking;
mod turns;

use std::time::Duration;

use airlock_engine::Caller;
use airlock_models::Tokens;
use airlock_protocol::{Call, Reply};
use airlock_store::ChatEnding;
use airlock_types::CallError;
use airlock_types::names::shorten;
use serde_json::{Value, json};

use crate::budget::Ledger;
use crate::host::wit::{self, Status};
use crate::model::Model;
use crate::tools::{Outcome, Toolbox};
use crate::transcript::Transcript;
use crate::{Chat, MAX_SESSION, opening};

const MAX_SUMMARY_BYTES: usize = 100_000;

/// Why a session did not complete.
struct Shortfall(Status, String);

impl From<CallError> for Shortfall {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Denied(reason) => Self(Status::Blocked, reason),
            CallError::Invalid(reason) | CallError::NotFound(reason) => {
                Self(Status::Failed, reason)
            }
            other => Self(Status::Failed, other.to_string()),
        }
    }
}

struct Session<'a> {
    chat: &'a Chat,
    caller: &'a Caller<'a>,
    began: tokio::time::Instant,
    ledger: Ledger,
    transcript: Transcript<'a>,
    toolbox: Toolbox<'a>,
    /// The final answer. Nothing that the model said on the way counts as one.
    summary: String,
    sets_temperature: bool,
}

pub async fn run(chat: &Chat, call: &Call, caller: &Caller<'_>) -> Result<Reply, CallError> {
    let request: wit::Request = call.arguments()?;
    let timeout = Duration::from_secs(request.timeout_seconds.into());
    if timeout.is_zero() || timeout > MAX_SESSION {
        return Err(CallError::Invalid(format!(
            "a session's timeout must be 1 to {} seconds",
            MAX_SESSION.as_secs()
        )));
    }
    let models = chat.models.choose();
    let is_priced = models
        .iter()
        .flatten()
        .flatten()
        .all(|model| model.price.is_some());
    let mut session = Session {
        chat,
        caller,
        began: tokio::time::Instant::now(),
        ledger: Ledger::new(&chat.settings.budget, is_priced, timeout),
        transcript: Transcript::begin(
            &chat.store,
            &chat.secrets,
            caller.entry,
            &request.title,
            timeout,
        )
        .await
        .map_err(CallError::store)?,
        toolbox: Toolbox::new(chat, call, &request, caller),
        summary: String::new(),
        sets_temperature: true,
    };
    let is_mock = matches!(models, Ok(None));
    let ended = caller
        .cancelled
        .run_until_cancelled(tokio::time::timeout(
            timeout,
            session.converse(&request, models),
        ))
        .await;
    let Session {
        mut ledger,
        transcript,
        toolbox,
        summary,
        ..
    } = session;
    let Outcome {
        blocked,
        shortfalls,
        rows,
        reports_written,
    } = toolbox.into_outcome();
    let ended = ended.map(|ended| {
        ended.unwrap_or_else(|_| {
            ledger.plan(Tokens::default(), None, timeout);
            Err(Shortfall(
                Status::BudgetExhausted,
                format!("the session timed out after {} seconds", timeout.as_secs()),
            ))
        })
    });

    let was_cancelled = ended.is_none();
    let (status, cause) = match ended {
        Some(Err(Shortfall(status, cause))) => (status, Some(cause)),
        _ if !blocked.is_empty() => (Status::Blocked, None),
        _ if !shortfalls.is_empty() => (Status::Partial, None),
        _ => (Status::Completed, None),
    };
    let mut errors = Vec::from_iter(
        cause
            .into_iter()
            .chain(blocked)
            .chain(shortfalls)
            .map(|error| chat.secrets.mask(&error)),
    );
    errors.dedup();
    let error = (!errors.is_empty()).then(|| shorten(&errors.join("; "), 2000));
    let run_status = if was_cancelled {
        "cancelled"
    } else {
        name_of(status)
    }
    .into();
    let ending = ChatEnding {
        run_status,
        run_errors: errors,
        budget: json!(ledger),
    };
    transcript.end(&ending).await;
    if was_cancelled {
        return Err(CallError::Cancelled);
    }
    let (summary, room) = (
        chat.secrets.mask(&summary),
        MAX_SUMMARY_BYTES.min(call.result_bytes / 4),
    );
    let dropped = (summary.len() > room).then(|| {
        format!("a session's summary was cut at {room} bytes; its transcript has all of it")
    });
    let session = wit::Session {
        status,
        thread_id: transcript.thread_id,
        summary: shorten(&summary, room),
        error,
        budget: json!(ledger).to_string(),
        rows: rows.iter().flatten().map(Value::to_string).collect(),
        reports_written,
        is_mock,
    };
    Ok(Reply {
        value: json!(session),
        handles: Vec::new(),
        dropped: Vec::from_iter(dropped),
    })
}

impl Session<'_> {
    async fn converse(
        &mut self,
        request: &wit::Request,
        models: Result<Option<[Model; 2]>, String>,
    ) -> Result<(), Shortfall> {
        let models = models.map_err(CallError::Invalid)?;
        let (message, required) =
            opening::first_message(request, &self.chat.store, self.caller).await?;
        self.transcript.add("user", &message, Value::Null);
        let Some(models) = models else {
            self.transcript
                .add("assistant", &message, json!({ "model": "mock" }));
            self.summary = message;
            return match request.row_schema {
                Some(_) => Err(Shortfall(
                    Status::Failed,
                    "CHAT_LLM_PROVIDER is mock, which hands in no rows".into(),
                )),
                None => Ok(()),
            };
        };
        self.toolbox.stock(&required).await?;
        self.take_turns(message, &models).await
    }
}

fn name_of(status: Status) -> &'static str {
    match status {
        Status::Completed => "completed",
        Status::Partial => "partial",
        Status::BudgetExhausted => "budget_exhausted",
        Status::Blocked => "blocked",
        Status::Failed => "failed",
    }
}
