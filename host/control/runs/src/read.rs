use std::time::Duration;

use airlock_protocol::RunResult;
use airlock_protocol::labels::POLL_WORKFLOW;
use airlock_store::Removed;
use airlock_types::{Refusal, RunId, RunStatus, WorkflowId};
use serde_json::Value;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::enums::v1::HistoryEventFilterType;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflow::v1::{
    PendingActivityInfo, WorkflowExecutionInfo,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest,
    ListWorkflowExecutionsRequest,
};

use crate::memos::root_in;
use crate::payloads::{first, unpack};
use crate::{Run, RunSummary, Runs, no_such_run};

/// How many pages a listing looks at, so that it ends on a queue full of foreign ones.
const MAX_LISTED_PAGES: usize = 50;

impl Runs {
    /// The newest run under this ID, after waiting up to `patience` for it to end.
    pub async fn show(&self, workflow_id: &WorkflowId, patience: Duration) -> Result<Run, Refusal> {
        let mut awaited = None;
        if !patience.is_zero() {
            let ending = tokio::time::timeout(patience, self.last_event(workflow_id, None)).await;
            awaited = ending.ok().transpose()?.flatten();
        }
        let RunSummary { run_id, status, .. } = (&self.describe(workflow_id).await?).into();
        let last_event = match awaited {
            _ if status == RunStatus::Running => None,
            None | Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(_)) => {
                self.last_event(workflow_id, Some(&run_id)).await?
            }
            ending => ending,
        };
        let (output, error) = match last_event {
            Some(Attributes::WorkflowExecutionCompletedEventAttributes(completed)) => {
                let payload = first(completed.result).unwrap_or_default();
                let result = match unpack::<RunResult>(&payload, &self.store).await {
                    Err(error) if error.is::<Removed>() => RunResult {
                        dropped: vec![Removed.to_string()],
                        ..RunResult::default()
                    },
                    result => result?,
                };
                let errors = Vec::from_iter(result.errors().cloned()).join("\n");
                (
                    result.output,
                    Some(errors).filter(|errors| !errors.is_empty()),
                )
            }
            Some(Attributes::WorkflowExecutionFailedEventAttributes(failed)) => {
                (Value::Null, failed.failure.map(|failure| failure.message))
            }
            Some(Attributes::WorkflowExecutionTerminatedEventAttributes(terminated)) => (
                Value::Null,
                Some(format!(
                    "the run was terminated in Temporal: {}",
                    terminated.reason
                )),
            ),
            Some(Attributes::WorkflowExecutionTimedOutEventAttributes(_)) => {
                (Value::Null, Some("the run timed out".into()))
            }
            _ => (Value::Null, None),
        };
        Ok(Run {
            workflow_id: workflow_id.to_owned(),
            run_id,
            status,
            output,
            error,
        })
    }

    /// The run that the user started, which is this one or an ancestor of it.
    pub async fn root_of(&self, workflow_id: &WorkflowId) -> Result<WorkflowId, Refusal> {
        Ok(self.summary(workflow_id).await?.1)
    }

    /// The newest run under this ID, and its root.
    pub async fn summary(
        &self,
        workflow_id: &WorkflowId,
    ) -> Result<(RunSummary, WorkflowId), Refusal> {
        let info = self.describe(workflow_id).await?;
        let root = root_in(info.memo.as_ref()).filter(|root| !root.is_empty());
        Ok((
            (&info).into(),
            root.unwrap_or_else(|| workflow_id.to_owned()),
        ))
    }

    /// The runs below this one, with every link of a chain of continuations. Open ones first, then the newest.
    pub async fn descendants(
        &self,
        workflow_id: &WorkflowId,
        limit: usize,
    ) -> Result<Vec<RunSummary>, Refusal> {
        let query = format!(
            "WorkflowId STARTS_WITH {}",
            quoted(&format!("{workflow_id}:"))
        );
        Ok(self
            .search(query, limit)
            .await?
            .iter()
            .map(RunSummary::from)
            .collect())
    }

    /// The runs that users started on this task queue: open ones first, then the newest.
    pub async fn list(&self, limit: usize) -> Result<Vec<RunSummary>, Refusal> {
        let queue = quoted(&self.temporal.settings.task_queue);
        let query = format!(
            "TaskQueue = {queue} AND ParentWorkflowId IS NULL \
             AND ExecutionStatus != 'ContinuedAsNew' AND WorkflowType != '{POLL_WORKFLOW}'"
        );
        Ok(self
            .search(query, limit)
            .await?
            .iter()
            .map(RunSummary::from)
            .collect())
    }

    /// Whether `root` or any run below it is open.
    pub async fn has_open_runs(&self, root: &WorkflowId) -> Result<bool, Refusal> {
        match self.describe(root).await {
            Ok(info) if info.close_time.is_none() => return Ok(true),
            Err(fault @ Refusal::Fault(_)) => return Err(fault),
            _ => {}
        }
        let query = format!(
            "WorkflowId STARTS_WITH {} AND ExecutionStatus = 'Running'",
            quoted(&format!("{root}:"))
        );
        Ok(!self.search(query, 1).await?.is_empty())
    }

    pub(crate) async fn search(
        &self,
        query: String,
        limit: usize,
    ) -> Result<Vec<WorkflowExecutionInfo>, Refusal> {
        let page_size = limit.clamp(50, 1000) as i32;
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.temporal.namespace(),
            page_size,
            query,
            ..Default::default()
        };
        let mut found = Vec::new();
        for _ in 0..MAX_LISTED_PAGES {
            let listed = self
                .temporal
                .service()
                .list_workflow_executions(request.clone().into_request())
                .await;
            let page = listed
                .map_err(|status| self.temporal.failure(&status))?
                .into_inner();
            found.extend(
                page.executions
                    .into_iter()
                    .filter(|info| root_in(info.memo.as_ref()).is_some()),
            );
            request.next_page_token = page.next_page_token;
            if found.len() >= limit || request.next_page_token.is_empty() {
                break;
            }
        }
        found.truncate(limit);
        Ok(found)
    }

    pub(crate) async fn describe(
        &self,
        workflow_id: &WorkflowId,
    ) -> Result<WorkflowExecutionInfo, Refusal> {
        Ok(self.describe_run(workflow_id, None).await?.0)
    }

    /// Refuses a workflow that Airlock did not start.
    pub(crate) async fn describe_run(
        &self,
        workflow_id: &WorkflowId,
        run_id: Option<&RunId>,
    ) -> Result<(WorkflowExecutionInfo, Vec<PendingActivityInfo>), Refusal> {
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.temporal.namespace(),
            execution: execution(workflow_id, run_id),
        };
        let described = self
            .temporal
            .service()
            .describe_workflow_execution(request.into_request())
            .await;
        let described = described
            .map_err(|status| self.refusal(workflow_id, &status))?
            .into_inner();
        let info = described
            .workflow_execution_info
            .filter(|info| root_in(info.memo.as_ref()).is_some());
        Ok((
            info.ok_or_else(|| no_such_run(workflow_id))?,
            described.pending_activities,
        ))
    }

    /// Waits for the event that closes a run. None if Temporal's long poll ends first.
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
        let read = self
            .temporal
            .service()
            .get_workflow_execution_history(request.into_request())
            .await;
        let history = read
            .map_err(|status| self.refusal(workflow_id, &status))?
            .into_inner()
            .history;
        Ok(history.and_then(|mut history| history.events.pop()?.attributes))
    }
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

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
