//! Reads how one run stands, and how it ended.

use std::time::Duration;

use airlock_protocol::RunResult;
use airlock_store::Removed;
use airlock_types::{Refusal, RunId, RunStatus, WorkflowId};
use serde_json::Value;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::common::v1::{Payload, WorkflowExecution};
use temporalio_common::protos::temporal::api::enums::v1::HistoryEventFilterType;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflow::v1::{
    PendingActivityInfo, WorkflowExecutionInfo,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest,
};

use crate::memos::{is_airlocks, root_in};
use crate::payloads::{first, unpack};
use crate::{Run, RunSummary, Runs, no_such_run};

/// A run, and the run that the user started, which is itself or an ancestor.
pub struct RunInTree {
    pub run: RunSummary,
    pub root: WorkflowId,
}

/// What Temporal says of a run beside its history.
pub(crate) struct Described {
    pub info: WorkflowExecutionInfo,
    pub pending: Vec<PendingActivityInfo>,
}

impl Described {
    pub fn summary(&self) -> RunSummary {
        RunSummary::from(&self.info)
    }
}

impl Runs {
    /// Shows the newest run under this ID, after waiting up to `patience` for it to end.
    pub async fn show(&self, workflow_id: &WorkflowId, patience: Duration) -> Result<Run, Refusal> {
        let mut awaited = None;
        if !patience.is_zero() {
            let waiting = self.last_event(workflow_id, None);
            if let Ok(last_event) = tokio::time::timeout(patience, waiting).await {
                awaited = last_event?;
            }
        }
        let summary = self.describe(workflow_id, None).await?.summary();
        let mut run = Run {
            workflow_id: workflow_id.to_owned(),
            run_id: summary.run_id,
            status: summary.status,
            output: Value::Null,
            error: None,
        };
        if run.status == RunStatus::Running {
            return Ok(run);
        }
        let last_event = match awaited {
            None | Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(_)) => {
                self.last_event(workflow_id, Some(&run.run_id)).await?
            }
            ending => ending,
        };
        if let Some(last_event) = last_event {
            self.show_ending(&mut run, last_event).await?;
        }
        Ok(run)
    }

    /// Gives the run that the user started, which is this one or an ancestor of it.
    pub async fn root_of(&self, workflow_id: &WorkflowId) -> Result<WorkflowId, Refusal> {
        Ok(self.summary(workflow_id).await?.root)
    }

    /// Sums up the newest run under this ID.
    pub async fn summary(&self, workflow_id: &WorkflowId) -> Result<RunInTree, Refusal> {
        let described = self.describe(workflow_id, None).await?;
        let noted_root = root_in(described.info.memo.as_ref()).filter(|root| !root.is_empty());
        Ok(RunInTree {
            run: described.summary(),
            root: noted_root.unwrap_or_else(|| workflow_id.to_owned()),
        })
    }

    /// Describes a run, or with no `run_id` the newest. Refuses one that Airlock did not start.
    pub(crate) async fn describe(
        &self,
        workflow_id: &WorkflowId,
        run_id: Option<&RunId>,
    ) -> Result<Described, Refusal> {
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.temporal.namespace(),
            execution: execution(workflow_id, run_id),
        };
        let mut service = self.temporal.service();
        let reply = service
            .describe_workflow_execution(request.into_request())
            .await;
        let described = reply
            .map_err(|status| self.refusal(workflow_id, &status))?
            .into_inner();
        let Some(info) = described.workflow_execution_info.filter(is_airlocks) else {
            return Err(no_such_run(workflow_id));
        };
        Ok(Described {
            info,
            pending: described.pending_activities,
        })
    }

    /// Waits for the event that closes a run. Gives None if Temporal's long poll ends first.
    pub(crate) async fn last_event(
        &self,
        workflow_id: &WorkflowId,
        run_id: Option<&RunId>,
    ) -> Result<Option<Attributes>, Refusal> {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.temporal.namespace(),
            execution: execution(workflow_id, run_id),
            wait_new_event: true,
            history_event_filter_type: HistoryEventFilterType::CloseEvent.into(),
            ..Default::default()
        };
        let mut service = self.temporal.service();
        let reply = service
            .get_workflow_execution_history(request.into_request())
            .await;
        let page = reply
            .map_err(|status| self.refusal(workflow_id, &status))?
            .into_inner();
        let mut events = page.history.unwrap_or_default().events;
        Ok(events.pop().and_then(|event| event.attributes))
    }

    /// Fills in a run's output and error from the event that closed it.
    async fn show_ending(&self, run: &mut Run, last_event: Attributes) -> Result<(), Refusal> {
        match last_event {
            Attributes::WorkflowExecutionCompletedEventAttributes(completed) => {
                let payload = first(completed.result).unwrap_or_default();
                let result = self.result_or_note(&payload).await?;
                run.error = error_of(&result);
                run.output = result.output;
            }
            Attributes::WorkflowExecutionFailedEventAttributes(failed) => {
                run.error = failed.failure.map(|failure| failure.message);
            }
            Attributes::WorkflowExecutionTerminatedEventAttributes(terminated) => {
                let reason = terminated.reason;
                run.error = Some(format!("the run was terminated in Temporal: {reason}"));
            }
            Attributes::WorkflowExecutionTimedOutEventAttributes(_) => {
                run.error = Some("the run timed out".into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads a result. One that retention has removed becomes a note that says so.
    async fn result_or_note(&self, payload: &Payload) -> anyhow::Result<RunResult> {
        match unpack(payload, &self.store).await {
            Err(error) if error.is::<Removed>() => Ok(RunResult {
                dropped: vec![Removed.to_string()],
                ..RunResult::default()
            }),
            result => result,
        }
    }
}

/// Joins a result's errors into one text, if it has any.
pub(crate) fn error_of(result: &RunResult) -> Option<String> {
    let errors: Vec<_> = result.errors().map(String::as_str).collect();
    if errors.is_empty() {
        return None;
    }
    Some(errors.join("\n"))
}

/// Names a run for Temporal. With no `run_id` that is the newest under the workflow ID.
pub(crate) fn execution(
    workflow_id: &WorkflowId,
    run_id: Option<&RunId>,
) -> Option<WorkflowExecution> {
    Some(WorkflowExecution {
        workflow_id: workflow_id.to_string(),
        run_id: run_id.map(RunId::to_string).unwrap_or_default(),
    })
}
