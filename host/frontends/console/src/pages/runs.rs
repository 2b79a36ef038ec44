//! The list of runs, and the buttons of a run's page.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use airlock_api::{Download, SEES_RESULTS};
use airlock_runs::{RunSummary, workflow_of};
use airlock_store::Kind;
use airlock_types::{RunStatus, WorkflowId};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::response::IntoResponse;

use super::run_path;
use crate::Console;
use crate::access::Visitor;
use crate::page::{Failure, PageResult, go_to, page};
use crate::parts::{Badge, When, took};

const RUNS_SHOWN: usize = 50;

#[derive(Template)]
#[template(path = "runs.html")]
struct List {
    /// There is no table while Temporal is down.
    runs: Option<RunTable>,
}

/// A table of runs, each with a link to its page.
#[derive(Template)]
#[template(path = "parts/runs.html")]
pub struct RunTable {
    rows: Vec<Row>,
    /// Whether any is still running, so that the page keeps itself up to date.
    is_live: bool,
}

struct Row {
    id: WorkflowId,
    name: String,
    status: Badge,
    started: When,
    took: String,
}

impl RunTable {
    pub async fn new(console: &Console, runs: &[RunSummary]) -> anyhow::Result<Self> {
        let mut rows = Vec::new();
        // Runs of one type and one stored workflow share a name, which is looked up once.
        let mut names = HashMap::new();
        for run in runs {
            let name = match names.entry((&run.kind, workflow_of(&run.workflow_id))) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(name_of(console, run).await?),
            };
            rows.push(Row {
                id: run.workflow_id.clone(),
                name: name.clone(),
                status: Badge::of(run.status),
                started: When::of(run.started_at),
                took: took(run.started_at, run.ended_at),
            });
        }
        let is_live = runs.iter().any(|run| run.status == RunStatus::Running);
        Ok(Self { rows, is_live })
    }
}

/// Gives the name of a run's stored workflow, or else the run's type.
pub async fn name_of(console: &Console, run: &RunSummary) -> anyhow::Result<String> {
    if run.is_definition()
        && let Some(id) = workflow_of(&run.workflow_id)
        && let Some(document) = console.api.store.document(&Kind::Workflow.key(id)).await?
    {
        return Ok(document.name);
    }
    Ok(run.kind.clone())
}

/// Shows the open and the recent runs.
pub async fn list(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> PageResult {
    if visitor.temporal_is_down {
        return page("Runs", &List { runs: None });
    }
    let runs = console.api.runs.list(RUNS_SHOWN).await?;
    let table = RunTable::new(&console, &runs).await?;
    page("Runs", &List { runs: Some(table) })
}

/// Starts a run again from what failed, and goes to the new run.
pub async fn retry(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<WorkflowId>,
) -> PageResult {
    visitor.require(SEES_RESULTS)?;
    let run = api.runs.retry(&api.planner, &visitor.user.id, &id).await?;
    go_to(&run_path(&run.workflow_id))
}

/// Asks a run, and its children, to stop.
pub async fn cancel(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<WorkflowId>,
) -> PageResult {
    api.runs.cancel(&id, None).await?;
    go_to(&run_path(&id))
}

/// Gives the receipts of a run and its children as a file, with one envelope on each line.
pub async fn receipts(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<WorkflowId>,
) -> PageResult {
    visitor.require(SEES_RESULTS)?;
    let receipts = console.api.store.receipts_of(&id).await?;
    if receipts.is_empty() {
        return Err(Failure::missing(
            "receipt; it may have passed AIRLOCK_KEEP_AUDIT_DAYS",
        ));
    }
    let lines: String = receipts
        .into_iter()
        .map(|receipt| receipt.envelope + "\n")
        .collect();
    Ok(Download::new("receipts.jsonl", "application/jsonl", lines.into()).into_response())
}
