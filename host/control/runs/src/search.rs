//! Lists runs, through Temporal's visibility queries.

use airlock_protocol::labels::POLL_WORKFLOW;
use airlock_types::{Refusal, WorkflowId};
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::workflow::v1::WorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::ListWorkflowExecutionsRequest;

use crate::memos::is_airlocks;
use crate::{RunSummary, Runs};

/// How many pages a listing looks at, so that it ends on a queue full of foreign runs.
const MAX_LISTED_PAGES: usize = 50;

impl Runs {
    /// Lists the runs that users started on this task queue: open ones first, then the newest.
    pub async fn list(&self, limit: usize) -> Result<Vec<RunSummary>, Refusal> {
        let queue = quoted(&self.temporal.settings.task_queue);
        let query = format!(
            "TaskQueue = {queue} AND ParentWorkflowId IS NULL \
             AND ExecutionStatus != 'ContinuedAsNew' AND WorkflowType != '{POLL_WORKFLOW}'"
        );
        self.summaries(query, limit).await
    }

    /// Lists the runs below this one, continuations included: open ones first, then the newest.
    pub async fn descendants(
        &self,
        workflow_id: &WorkflowId,
        limit: usize,
    ) -> Result<Vec<RunSummary>, Refusal> {
        self.summaries(below(workflow_id), limit).await
    }

    /// Says whether `root` or any run below it is open.
    pub async fn has_open_runs(&self, root: &WorkflowId) -> Result<bool, Refusal> {
        match self.describe(root, None).await {
            Ok(described) if described.info.close_time.is_none() => return Ok(true),
            Err(fault @ Refusal::Fault(_)) => return Err(fault),
            Ok(_) | Err(_) => {}
        }
        let query = format!("{} AND ExecutionStatus = 'Running'", below(root));
        Ok(!self.search(query, 1).await?.is_empty())
    }

    pub(crate) async fn summaries(
        &self,
        query: String,
        limit: usize,
    ) -> Result<Vec<RunSummary>, Refusal> {
        let found = self.search(query, limit).await?;
        Ok(found.iter().map(RunSummary::from).collect())
    }

    /// Finds up to `limit` of Airlock's runs that match a visibility query.
    pub(crate) async fn search(
        &self,
        query: String,
        limit: usize,
    ) -> Result<Vec<WorkflowExecutionInfo>, Refusal> {
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.temporal.namespace(),
            page_size: limit.clamp(50, 1000) as i32,
            query,
            ..Default::default()
        };
        let mut service = self.temporal.service();
        let mut found = Vec::new();
        for _ in 0..MAX_LISTED_PAGES {
            let reply = service
                .list_workflow_executions(request.clone().into_request())
                .await;
            let page = reply
                .map_err(|status| self.temporal.failure(&status))?
                .into_inner();
            found.extend(page.executions.into_iter().filter(is_airlocks));
            request.next_page_token = page.next_page_token;
            if found.len() >= limit || request.next_page_token.is_empty() {
                break;
            }
        }
        found.truncate(limit);
        Ok(found)
    }
}

/// Gives the condition that matches the runs below this one.
fn below(workflow_id: &WorkflowId) -> String {
    let prefix = quoted(&format!("{workflow_id}:"));
    format!("WorkflowId STARTS_WITH {prefix}")
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
