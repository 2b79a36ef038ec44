//! Spells requests as Temporal commands.

use std::time::Duration;

use airlock_protocol::labels::{SKIPPED_MEMO, WITH_ERRORS_MEMO};
use airlock_runs::memos::{ending_memo, root_memo};
use airlock_runs::timeouts::{WORKFLOW_TASK_TIMEOUT, proto_duration};
use airlock_types::{CallError, Execution, PluginName, WorkflowId};
use temporalio_common::protos::coresdk::child_workflow::{
    ChildWorkflowCancellationType, ParentClosePolicy,
};
use temporalio_common::protos::coresdk::common::NamespacedWorkflowExecution;
use temporalio_common::protos::coresdk::workflow_commands::workflow_command::Variant as Command;
use temporalio_common::protos::coresdk::workflow_commands::{
    ActivityCancellationType, CancelTimer, CancelWorkflowExecution, CompleteWorkflowExecution,
    ContinueAsNewWorkflowExecution, FailWorkflowExecution, ModifyWorkflowProperties,
    RequestCancelActivity, RequestCancelExternalWorkflowExecution, ScheduleActivity,
    ScheduleLocalActivity, StartChildWorkflowExecution, StartTimer,
};
use temporalio_common::protos::temporal::api::common::v1::{Payload, RetryPolicy};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_sdk_core::WorkerConfig;

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(15);
/// For a call that cannot be begun again, and so must outlast a short outage of Temporal.
const COSTLY_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(35);
/// The activity keeps its own time. Temporal's limit is this much later, for the gate and for stopping.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(60);
const LOCAL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub enum Request {
    Timer(Duration),
    Activity(ActivityRequest),
    Child {
        workflow_id: WorkflowId,
        plugin: PluginName,
        root: WorkflowId,
        input: Payload,
    },
}

#[derive(Debug, Clone)]
pub struct ActivityRequest {
    pub id: String,
    pub name: String,
    pub input: Payload,
    pub quick: bool,
    pub runs_once: bool,
    pub timeout: Duration,
    /// It holds no worker while it waits, and someone else completes it. It is tried again after
    /// each `timeout`, which adds nothing to history.
    pub completed_by_others: bool,
    pub elsewhere: Option<Elsewhere>,
}

/// A task queue other than the run's own.
#[derive(Debug, Clone)]
pub struct Elsewhere {
    pub queue: String,
    /// How long an activity may wait there for a worker.
    pub timeout: Duration,
    /// What the call ends with if no worker comes.
    pub unserved: CallError,
}

impl Request {
    /// It must not queue behind other calls, nor they behind it, as either may be what it waits for.
    pub fn only_waits(&self) -> bool {
        matches!(
            self,
            Self::Timer(_)
                | Self::Activity(ActivityRequest {
                    completed_by_others: true,
                    ..
                })
        )
    }

    /// The command that starts it, and the one that would cancel it.
    pub fn into_commands(self, seq: u32) -> (Command, Command) {
        match self {
            Self::Timer(duration) => {
                let start_to_fire_timeout = proto_duration(duration.max(Duration::from_millis(1)));
                (
                    StartTimer {
                        seq,
                        start_to_fire_timeout,
                    }
                    .into(),
                    CancelTimer { seq }.into(),
                )
            }
            Self::Activity(activity) => (
                activity.on_task_queue(seq),
                RequestCancelActivity { seq }.into(),
            ),
            Self::Child {
                workflow_id,
                plugin,
                root,
                input,
            } => {
                // By workflow ID alone: core's own way of cancelling a child names its first run, and so
                // misses one that has continued as new.
                let child = NamespacedWorkflowExecution {
                    workflow_id: workflow_id.to_string(),
                    ..Default::default()
                };
                let cancel = RequestCancelExternalWorkflowExecution {
                    seq,
                    workflow_execution: Some(child),
                    ..Default::default()
                };
                let start = StartChildWorkflowExecution {
                    seq,
                    workflow_id: workflow_id.to_string(),
                    workflow_type: plugin.to_string(),
                    input: vec![input],
                    memo: root_memo(&root),
                    workflow_task_timeout: proto_duration(WORKFLOW_TASK_TIMEOUT),
                    parent_close_policy: ParentClosePolicy::RequestCancel.into(),
                    cancellation_type: ChildWorkflowCancellationType::WaitCancellationCompleted
                        .into(),
                    ..Default::default()
                };
                (start.into(), cancel.into())
            }
        }
    }
}

impl ActivityRequest {
    /// Temporal retries without end, since a fault of the host must wait and not fail. The attempts
    /// that an action allows are counted in its audit record.
    fn on_task_queue(self, seq: u32) -> Command {
        let (timeout, heartbeat, cancellation, longest_pause) = match self.completed_by_others {
            true => (
                self.timeout,
                None,
                ActivityCancellationType::TryCancel,
                Duration::from_secs(1),
            ),
            false => (
                self.timeout + TIMEOUT_MARGIN,
                Some(if self.runs_once {
                    COSTLY_HEARTBEAT_TIMEOUT
                } else {
                    HEARTBEAT_TIMEOUT
                }),
                ActivityCancellationType::WaitCancellationCompleted,
                Execution::LONGEST_PAUSE,
            ),
        };
        let retry_policy = RetryPolicy {
            initial_interval: proto_duration(Duration::from_secs(1)),
            maximum_interval: proto_duration(longest_pause),
            backoff_coefficient: 2.0,
            ..Default::default()
        };
        ScheduleActivity {
            seq,
            activity_id: self.id,
            activity_type: self.name,
            arguments: vec![self.input],
            start_to_close_timeout: proto_duration(timeout),
            schedule_to_start_timeout: self
                .elsewhere
                .as_ref()
                .and_then(|elsewhere| proto_duration(elsewhere.timeout)),
            task_queue: self
                .elsewhere
                .map(|elsewhere| elsewhere.queue)
                .unwrap_or_default(),
            heartbeat_timeout: heartbeat.and_then(proto_duration),
            retry_policy: Some(retry_policy),
            cancellation_type: cancellation.into(),
            ..Default::default()
        }
        .into()
    }

    /// One try inside the workflow task.
    pub fn locally(&self, seq: u32) -> Command {
        ScheduleLocalActivity {
            seq,
            activity_id: self.id.clone(),
            activity_type: self.name.clone(),
            arguments: vec![self.input.clone()],
            start_to_close_timeout: proto_duration(LOCAL_TIMEOUT),
            include_arguments_in_marker: true,
            retry_policy: Some(RetryPolicy {
                maximum_attempts: 1,
                ..Default::default()
            }),
            cancellation_type: ActivityCancellationType::WaitCancellationCompleted.into(),
            ..Default::default()
        }
        .into()
    }
}

/// Children, and most activities, stay where their run is. Replay does not compare this.
pub fn address(command: &mut Command, worker: &WorkerConfig) {
    match command {
        Command::ScheduleActivity(activity) if activity.task_queue.is_empty() => {
            activity.task_queue.clone_from(&worker.task_queue)
        }
        Command::StartChildWorkflowExecution(child) => {
            child.task_queue.clone_from(&worker.task_queue);
            child.namespace.clone_from(&worker.namespace);
        }
        Command::RequestCancelExternalWorkflowExecution(cancel) => {
            cancel
                .workflow_execution
                .get_or_insert_default()
                .namespace
                .clone_from(&worker.namespace);
        }
        _ => {}
    }
}

/// How a workflow ends.
pub enum Ending {
    /// `mark` is the memo for an end that is not a clean one.
    Completed {
        result: Payload,
        mark: Option<&'static str>,
    },
    Failed(String),
    Cancelled,
    Continued {
        input: Payload,
        root: WorkflowId,
    },
}

impl Ending {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Completed {
                mark: Some(WITH_ERRORS_MEMO),
                ..
            } => "completed_with_errors",
            Self::Completed {
                mark: Some(SKIPPED_MEMO),
                ..
            } => "skipped",
            Self::Completed { .. } => "completed",
            Self::Failed(_) => "failed",
            Self::Cancelled => "cancelled",
            Self::Continued { .. } => "continued",
        }
    }

    pub fn into_commands(self) -> Vec<Command> {
        match self {
            Self::Completed { result, mark } => {
                let mark = mark.map(|mark| {
                    ModifyWorkflowProperties {
                        upserted_memo: Some(ending_memo(mark)),
                    }
                    .into()
                });
                mark.into_iter()
                    .chain([CompleteWorkflowExecution {
                        result: Some(result),
                    }
                    .into()])
                    .collect()
            }
            Self::Failed(message) => {
                vec![
                    FailWorkflowExecution {
                        failure: Some(Failure::application_failure(message, true)),
                    }
                    .into(),
                ]
            }
            Self::Cancelled => vec![CancelWorkflowExecution::default().into()],
            Self::Continued { input, root } => {
                let next = ContinueAsNewWorkflowExecution {
                    arguments: vec![input],
                    memo: root_memo(&root),
                    workflow_task_timeout: proto_duration(WORKFLOW_TASK_TIMEOUT),
                    ..Default::default()
                };
                vec![next.into()]
            }
        }
    }
}
