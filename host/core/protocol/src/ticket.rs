//! Places in the queues of semaphores.

use airlock_types::{RunId, StoredWorkflowId, WorkflowId};
use serde::{Deserialize, Serialize};

/// One place in a semaphore's queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The semaphore's name, which is unique in the store.
    pub semaphore: String,
    /// The ticket holds a permit while fewer than this many are ahead of it.
    pub permits: u32,
    /// Who took the ticket.
    pub holder: TicketHolder,
}

/// The call that took a ticket.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TicketHolder {
    /// The workflow ID of the call's run.
    pub workflow_id: WorkflowId,
    /// The call's run.
    pub run_id: RunId,
    /// The call's number in that run.
    pub call_number: u32,
}

/// Names the semaphore that a stored workflow's running and waiting run queue for.
pub fn slot_of(workflow: &StoredWorkflowId) -> String {
    format!("workflow/{workflow}")
}
