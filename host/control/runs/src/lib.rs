//! Runs as Temporal knows them: starting, reading and cancelling.

mod connection;
mod detail;
mod fold;
mod history;
pub mod memos;
pub mod payloads;
mod queues;
mod read;
mod recorded;
mod recording;
mod report;
mod retry;
mod search;
mod settings;
mod start;
mod stored;
pub mod timeouts;

use airlock_store::Store;
use airlock_types::{Refusal, WorkflowId};
use temporalio_client::tonic::{Code, Status};

pub use connection::Temporal;
pub use detail::{Activity, NewestActivities, RunDetail};
pub use read::RunInTree;
pub use recording::{Recording, Replayable};
pub use report::{ExecutionStatus, Run, RunSummary};
pub use settings::{ClientCertificate, TemporalSettings, TlsSettings};
pub use stored::{WorkflowRun, is_run_of, run_prefix, workflow_of};

/// Starts, reads and cancels runs. Their large values are in the store, and all else in Temporal.
#[derive(Clone)]
pub struct Runs {
    temporal: Temporal,
    store: Store,
}

impl Runs {
    pub fn new(temporal: Temporal, store: Store) -> Self {
        Self { temporal, store }
    }

    pub fn temporal(&self) -> &Temporal {
        &self.temporal
    }

    fn refusal(&self, workflow_id: &WorkflowId, status: &Status) -> Refusal {
        match status.code() {
            Code::NotFound | Code::InvalidArgument => no_such_run(workflow_id),
            _ => self.temporal.failure(status).into(),
        }
    }
}

fn no_such_run(workflow_id: &WorkflowId) -> Refusal {
    let shown = airlock_types::names::shorten(workflow_id, 200);
    Refusal::NotFound(format!(
        "there is no run {shown:?}; `airlock runs list` shows the recent ones"
    ))
}
