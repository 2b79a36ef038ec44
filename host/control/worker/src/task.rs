//! What a workflow asks of an activity. It is recorded in history, and so has to stay readable.

use std::time::Duration;

use airlock_catalog::PluginRequest;
use airlock_definition::{BuiltInCall, Definition, Notice, Recipient};
use airlock_engine::{Call, Reply};
use airlock_policy::Handle;
use airlock_runs::protocol::Cause;
use airlock_store::{AuditEntry, Budget, Ticket, Verdict};
use airlock_types::{CallError, Execution};
use serde::{Deserialize, Serialize};

/// The host's own steps: short, and harmless to repeat.
pub const BOOKKEEPING: Execution = Execution {
    quick: true,
    attempts: u32::MAX,
    timeout: Duration::from_secs(60),
};

/// Each retry looks for holders that died without giving their permit back. Those far back in the
/// queue look less often, or a long queue would keep Temporal busy with nothing else.
pub fn awaiting_a_permit(ahead: u64) -> Execution {
    Execution {
        quick: false,
        attempts: u32::MAX,
        timeout: Duration::from_secs(15 + ahead.min(600)),
    }
}

/// The input of every activity.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// Owns the result, if that is large.
    pub root: String,
    pub task: Task,
}

/// The result of every activity. A denial is a result too, so replay never consults policy.
pub type Answer = Result<Reply, CallError>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// `entry` is the driver's stamp: the user, digest and phase that the second gate trusts.
    Call {
        entry: AuditEntry,
        budget: Budget,
        call: Call,
    },
    Release(Handle),
    /// Gates a child or a continuation.
    Admit {
        entry: AuditEntry,
        budget: Budget,
    },
    /// Audits calls that never reach an activity of their own.
    Record(Vec<(AuditEntry, Verdict)>),
    /// Answers `true` if the ticket already holds a permit, or else how many are ahead of it.
    JoinQueue(Ticket),
    AwaitPermit(Ticket),
    LeaveQueues(Vec<Ticket>),
    Plan {
        definition: Definition,
        user: String,
    },
    Prepare(PluginRequest),
    BuiltIn {
        entry: AuditEntry,
        call: BuiltInCall,
    },
    /// Answers with a [`Slot`].
    TakeSlot(Ticket),
    /// Answers with a [`Resolved`].
    Resolve {
        workflow: String,
        cause: Cause,
        run_id: String,
    },
    /// Answers with the [`Task::Notify`] for each who is to hear of it, or with null.
    Conclude {
        workflow: String,
        cause: Cause,
        ticket: Ticket,
        conclusion: Conclusion,
    },
    Poll {
        workflow: String,
        poll_id: String,
    },
    Notify {
        entry: AuditEntry,
        recipient: Recipient,
        notice: Notice,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Running,
    Waiting,
    Full,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolved {
    Run {
        actor: String,
        definition: Box<Definition>,
    },
    Skip(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Completed {
        errors: Vec<String>,
        triggers: Vec<String>,
    },
    Failed(String),
    /// A skipped or cancelled run leaves the last status as it was.
    Nothing,
}

impl Task {
    /// The handle that ties it to one worker.
    pub fn homed_handle(&self) -> Option<&Handle> {
        let handles = match self {
            Self::Call { call, .. } => &call.handles[..],
            Self::Release(handle) => std::slice::from_ref(handle),
            _ => &[],
        };
        handles.iter().find(|handle| handle.home.is_some())
    }

    /// The activity type that Temporal shows.
    pub fn name(&self) -> &str {
        match self {
            Self::Call { entry, .. } | Self::Admit { entry, .. } | Self::BuiltIn { entry, .. } => {
                &entry.action
            }
            Self::Release(_) => "airlock.release",
            Self::Record(_) => "airlock.record",
            Self::JoinQueue(_) => "airlock.join_queue",
            Self::AwaitPermit(_) => "airlock.await_permit",
            Self::LeaveQueues(_) => "airlock.leave_queues",
            Self::Plan { .. } => "airlock.plan",
            Self::Prepare(_) => "airlock.prepare",
            Self::TakeSlot(_) => "airlock.take_slot",
            Self::Resolve { .. } => "airlock.resolve",
            Self::Conclude { .. } => "airlock.conclude",
            Self::Poll { .. } => "airlock.poll",
            Self::Notify { .. } => "airlock.notify",
        }
    }
}
