//! The buttons that start, pause, hand over and delete a stored workflow.

use airlock_types::{StoredWorkflowId, UserId};
use axum::extract::{Path, State};
use axum::{Extension, Form};
use serde::Deserialize;

use crate::Console;
use crate::access::Visitor;
use crate::page::{PageResult, go_to};
use crate::pages::{Switch, run_path};

/// The form with which a workflow is offered, or an offer is answered.
#[derive(Deserialize)]
pub struct Handover {
    /// Whom it is offered to. With nobody, the offer is withdrawn or declined.
    user: Option<UserId>,
    /// The version that the new owner has read.
    version: Option<i64>,
}

/// Starts a run of the workflow, and goes to that run.
pub async fn run(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<StoredWorkflowId>,
) -> PageResult {
    // This refuses an ID that no workflow has.
    api.workflows.document(&id).await?;
    let run = api.runs.start_manually(&id).await?;
    go_to(&run_path(&run.workflow_id))
}

/// Pauses or resumes one workflow.
pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(switch): Form<Switch>,
) -> PageResult {
    api.workflows
        .set_enabled(&id, switch.enabled, &visitor.user.id)
        .await?;
    go_to_workflow(&id)
}

/// Pauses or resumes all schedules, watches and triggers.
pub async fn set_all_enabled(
    State(Console { api, .. }): State<Console>,
    Form(switch): Form<Switch>,
) -> PageResult {
    api.workflows.set_all_paused(!switch.enabled).await?;
    go_to("/")
}

/// Offers the workflow to another owner, or ends the offer.
pub async fn offer(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(handover): Form<Handover>,
) -> PageResult {
    api.workflows
        .offer(&id, handover.user.as_ref(), &visitor.user)
        .await?;
    go_to_workflow(&id)
}

/// Makes the visitor the owner of a workflow that was offered to them.
pub async fn accept(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(handover): Form<Handover>,
) -> PageResult {
    let version = handover.version.unwrap_or(0);
    api.workflows.accept(&id, version, &visitor.user.id).await?;
    go_to_workflow(&id)
}

/// Deletes the workflow, with its versions and its schedule.
pub async fn delete(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<StoredWorkflowId>,
) -> PageResult {
    // This refuses an ID that no workflow has.
    api.workflows.document(&id).await?;
    api.workflows.delete(&id).await?;
    go_to("/")
}

fn go_to_workflow(id: &StoredWorkflowId) -> PageResult {
    go_to(&format!("/workflows/{id}"))
}
