use std::time::Duration;

use airlock_catalog::Refusal;
use airlock_definition::Definition;
use airlock_runs::{Run, RunSummary};
use airlock_store::{AuditRecord, Event};
use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Api, ApiError, READ, WRITE};

const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_LISTED: usize = 1000;

/// Either a plugin's `type`, with its parameters and rows, or a `definition`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunRequest {
    #[serde(rename = "type")]
    pub plugin: Option<String>,
    pub parameters: Map<String, Value>,
    pub rows: Option<Vec<Value>>,
    pub definition: Option<Definition>,
}

#[derive(Serialize, Deserialize)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// Pass it as `after` for the next page.
    pub position: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    limit: Option<usize>,
    wait_ms: u64,
    after: i64,
}

pub async fn start(
    State(api): State<Api>,
    body: Result<Json<RunRequest>, JsonRejection>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let user = api.authorize(WRITE).await?;
    let run = match body?.0 {
        RunRequest { plugin: Some(name), parameters, rows, definition: None } => {
            api.runs.start_plugin(&api.catalog, user, &name, parameters, rows).await
        }
        RunRequest { definition: Some(definition), plugin: None, rows: None, parameters } if parameters.is_empty() => {
            api.runs.start_definition(&api.catalog, user, definition).await
        }
        _ => Err(Refusal::Invalid("give either a `type`, with its `parameters` and `rows`, or a `definition`".into())),
    };
    Ok((StatusCode::CREATED, Json(run?)))
}

pub async fn list(State(api): State<Api>, Query(options): Query<Options>) -> Result<Json<Vec<RunSummary>>, ApiError> {
    api.authorize(READ).await?;
    Ok(Json(api.runs.list(options.limit.unwrap_or(20).min(MAX_LISTED)).await?))
}

pub async fn show(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Result<Json<Run>, ApiError> {
    api.authorize(READ).await?;
    Ok(Json(api.runs.show(&id, Duration::from_millis(options.wait_ms).min(MAX_WAIT)).await?))
}

pub async fn cancel(State(api): State<Api>, Path(id): Path<String>) -> Result<Json<Run>, ApiError> {
    api.authorize(WRITE).await?;
    api.runs.cancel(&id).await?;
    Ok(Json(api.runs.show(&id, Duration::ZERO).await?))
}

pub async fn events(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Result<Json<EventPage>, ApiError> {
    api.authorize(READ).await?;
    let page = api.store.events_after(&api.runs.root_of(&id).await?, options.after).await?;
    let position = page.last().map_or(options.after, |(position, _)| *position);
    let events = page.into_iter().map(|(_, event)| event).filter(|event| is_within(&event.workflow_id, &id)).collect();
    Ok(Json(EventPage { events, position }))
}

pub async fn audit(State(api): State<Api>, Path(id): Path<String>) -> Result<Json<Vec<AuditRecord>>, ApiError> {
    api.authorize(READ).await?;
    let mut records = api.store.audit_of(&api.runs.root_of(&id).await?).await?;
    records.retain(|record| is_within(&record.entry.workflow_id, &id));
    Ok(Json(records))
}

/// A child's workflow ID extends its parent's.
fn is_within(workflow_id: &str, ancestor: &str) -> bool {
    workflow_id.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}
