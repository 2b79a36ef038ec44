//! How a workflow ends.

use airlock_protocol::labels::{SKIPPED_MEMO, WITH_ERRORS_MEMO};
use airlock_runs::memos::{ending_memo, root_memo};
use airlock_runs::timeouts::{WORKFLOW_TASK_TIMEOUT, proto_duration};
use airlock_types::names::shorten;
use airlock_types::{RunStatus, WorkflowId};
use temporalio_common::protos::coresdk::workflow_commands::workflow_command::Variant as Command;
use temporalio_common::protos::coresdk::workflow_commands::{
    CancelWorkflowExecution, CompleteWorkflowExecution, ContinueAsNewWorkflowExecution,
    FailWorkflowExecution, ModifyWorkflowProperties,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::protos::temporal::api::failure::v1::Failure;

const MAX_FAILURE_BYTES: usize = 16 << 10;

/// The last thing that a run tells Temporal. Each payload is a `RunResult`, or the next run's
/// `Start`.
pub enum Ending {
    Completed(Payload),
    CompletedWithErrors(Payload),
    /// A stored workflow's run got no turn.
    Skipped(Payload),
    Failed(String),
    Cancelled,
    Continued {
        input: Payload,
        root: WorkflowId,
    },
}

impl Ending {
    /// Gives the word under which the metrics count it.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Completed(_) => RunStatus::Completed.as_str(),
            Self::CompletedWithErrors(_) => RunStatus::CompletedWithErrors.as_str(),
            Self::Skipped(_) => RunStatus::Skipped.as_str(),
            Self::Failed(_) => RunStatus::Failed.as_str(),
            Self::Cancelled => RunStatus::Cancelled.as_str(),
            Self::Continued { .. } => "continued",
        }
    }

    pub fn into_commands(self) -> Vec<Command> {
        match self {
            Self::Completed(result) => vec![complete(result)],
            Self::CompletedWithErrors(result) => vec![mark(WITH_ERRORS_MEMO), complete(result)],
            Self::Skipped(result) => vec![mark(SKIPPED_MEMO), complete(result)],
            Self::Failed(message) => vec![fail(&message)],
            Self::Cancelled => vec![CancelWorkflowExecution::default().into()],
            Self::Continued { input, root } => vec![continue_as_new(input, &root)],
        }
    }
}

fn mark(memo: &str) -> Command {
    let upserted_memo = Some(ending_memo(memo));
    ModifyWorkflowProperties { upserted_memo }.into()
}

fn complete(result: Payload) -> Command {
    let result = Some(result);
    CompleteWorkflowExecution { result }.into()
}

fn fail(message: &str) -> Command {
    let message = shorten(message, MAX_FAILURE_BYTES);
    let failure = Some(Failure::application_failure(message, true));
    FailWorkflowExecution { failure }.into()
}

fn continue_as_new(input: Payload, root: &WorkflowId) -> Command {
    let next = ContinueAsNewWorkflowExecution {
        arguments: vec![input],
        memo: root_memo(root),
        workflow_task_timeout: proto_duration(WORKFLOW_TASK_TIMEOUT),
        ..Default::default()
    };
    next.into()
}
