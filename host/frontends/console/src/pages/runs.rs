use std::collections::HashMap;

use airlock_api::SEES_RESULTS;
use airlock_runs::{RunSummary, workflow_of};
use airlock_store::Kind;
use airlock_types::{Refusal, RunStatus, WorkflowId};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};

use super::run_path;
use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, go_to, page};
use crate::parts::{Badge, When, took};

const RUNS_SHOWN: usize = 50;

struct Row {
    id: String,
    name: String,
    status: Badge,
    started: When,
    took: String,
}

#[derive(Template)]
#[template(path = "parts/runs.html")]
pub struct RunTable {
    rows: Vec<Row>,
    is_live: bool,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct List {
    runs: Option<RunTable>,
}

impl RunTable {
    pub async fn new(console: &Console, runs: Vec<RunSummary>) -> anyhow::Result<Self> {
        let (mut rows, mut names) = (Vec::new(), HashMap::new());
        for run in &runs {
            let subject = (run.kind.as_str(), workflow_of(&run.workflow_id));
            let name = match names.get(&subject) {
                Some(name) => String::clone(name),
                None => name_of(console, run).await?,
            };
            names.insert(subject, name.clone());
            let (status, started) = (Badge::of(run.status), When::of(run.started_at));
            rows.push(Row {
                id: run.workflow_id.to_string(),
                name,
                status,
                started,
                took: took(run.started_at, run.ended_at),
            });
        }
        Ok(Self {
            rows,
            is_live: runs.iter().any(|run| run.status == RunStatus::Running),
        })
    }
}

/// A stored workflow's name, or else the run's type.
pub async fn name_of(console: &Console, run: &RunSummary) -> anyhow::Result<String> {
    let stored = match workflow_of(&run.workflow_id).filter(|_| run.is_definition()) {
        Some(id) => console.api.store.document(&Kind::Workflow.key(id)).await?,
        None => None,
    };
    Ok(stored.map_or_else(|| run.kind.clone(), |document| document.name))
}

pub async fn list(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> Answer {
    let runs = match visitor.temporal_is_down {
        true => None,
        false => Some(RunTable::new(&console, console.api.runs.list(RUNS_SHOWN).await?).await?),
    };
    page("Runs", &List { runs })
}

pub async fn retry(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<WorkflowId>,
) -> Answer {
    visitor
        .user
        .check(Some(SEES_RESULTS))
        .map_err(Refusal::Denied)?;
    go_to(&run_path(
        &api.runs
            .retry(&api.planner, &visitor.user.id, &id)
            .await?
            .workflow_id,
    ))
}

pub async fn cancel(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<WorkflowId>,
) -> Answer {
    api.runs.cancel(&id, None).await?;
    go_to(&run_path(&id))
}
