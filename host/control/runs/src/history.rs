//! Reads Temporal's histories.

use airlock_protocol::{RunResult, Start};
use airlock_store::Removed;
use airlock_types::{Refusal, RunId, WorkflowId};
use serde::de::DeserializeOwned;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    GetWorkflowExecutionHistoryRequest, GetWorkflowExecutionHistoryReverseRequest,
};

use crate::Runs;
use crate::payloads::{first, unpack};
use crate::read::execution;

/// Temporal counts a page in writes, each of a few events.
const NEWEST_WRITES: i32 = 30;

impl Runs {
    pub async fn history(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
    ) -> Result<Vec<HistoryEvent>, Refusal> {
        self.read_history(workflow_id, run_id, true).await
    }

    /// What a run was started with. None once retention has removed that.
    pub async fn input(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
    ) -> Result<Option<Start>, Refusal> {
        let opening = self
            .read_history(workflow_id, run_id, false)
            .await?
            .into_iter()
            .next();
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) =
            opening.and_then(|event| event.attributes)
        else {
            return Ok(None);
        };
        match self.recorded(first(started.input).as_ref()).await {
            Err(Refusal::Conflict(_)) => Ok(None),
            input => input,
        }
    }

    async fn read_history(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
        whole: bool,
    ) -> Result<Vec<HistoryEvent>, Refusal> {
        let mut request = GetWorkflowExecutionHistoryRequest {
            namespace: self.temporal.namespace(),
            execution: execution(workflow_id, Some(run_id)),
            maximum_page_size: if whole { 0 } else { 1 },
            ..Default::default()
        };
        let mut events = Vec::new();
        loop {
            let read = self
                .temporal
                .service()
                .get_workflow_execution_history(request.clone().into_request())
                .await;
            let page = read
                .map_err(|status| self.refusal(workflow_id, &status))?
                .into_inner();
            events.extend(page.history.unwrap_or_default().events);
            request.next_page_token = page.next_page_token;
            if request.next_page_token.is_empty() || !(whole || events.is_empty()) {
                return Ok(events);
            }
        }
    }

    /// None unless the run has completed.
    pub(crate) async fn result(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
    ) -> Result<Option<RunResult>, Refusal> {
        let Some(Attributes::WorkflowExecutionCompletedEventAttributes(completed)) =
            self.last_event(workflow_id, Some(run_id)).await?
        else {
            return Ok(None);
        };
        self.recorded(first(completed.result).as_ref()).await
    }

    /// It is a conflict if retention has removed the value.
    pub(crate) async fn recorded<T: DeserializeOwned>(
        &self,
        payload: Option<&Payload>,
    ) -> Result<Option<T>, Refusal> {
        let Some(payload) = payload else {
            return Ok(None);
        };
        unpack(payload, &self.store)
            .await
            .map(Some)
            .map_err(unreadable)
    }

    /// The end of a history, oldest first.
    pub(crate) async fn newest_events(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
    ) -> Result<Vec<HistoryEvent>, Refusal> {
        let request = GetWorkflowExecutionHistoryReverseRequest {
            namespace: self.temporal.namespace(),
            execution: execution(workflow_id, Some(run_id)),
            maximum_page_size: NEWEST_WRITES,
            ..Default::default()
        };
        let read = self
            .temporal
            .service()
            .get_workflow_execution_history_reverse(request.into_request())
            .await;
        let page = read
            .map_err(|status| self.refusal(workflow_id, &status))?
            .into_inner();
        Ok(page
            .history
            .unwrap_or_default()
            .events
            .into_iter()
            .rev()
            .collect())
    }
}

/// Says why a recorded value cannot be read. It is a conflict if retention has removed the value.
pub(crate) fn unreadable(fault: anyhow::Error) -> Refusal {
    if fault.is::<Removed>() {
        return Refusal::Conflict(Removed.to_string());
    }
    fault.into()
}
