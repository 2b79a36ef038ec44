//! Any run, by its workflow ID. What a run read is shown only to those who could run it themselves.

use std::time::Duration;

use airlock_policy::User;
use airlock_protocol::Definition;
use airlock_runs::{Recording, Run, RunSummary};
use airlock_store::{AuditRecord, Event, Kind};
use airlock_types::Refusal;
use airlock_types::names::is_within;
use airlock_types::raw_json::RawRows;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Route;
use crate::body::BodyWithRows;
use crate::{Answer, Api, ApiError};

/// A result can hold anything from the graph, whoever started the run.
pub const SEES_RESULTS: &str = "query:execute";
const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_LISTED: usize = 1000;

/// One of: a plugin's `type`, with its parameters and rows; a `definition`; a stored `workflow`'s ID or name.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunRequest {
    #[serde(rename = "type")]
    pub plugin: Option<String>,
    pub parameters: Map<String, Value>,
    #[schemars(with = "Option<Vec<Value>>")]
    pub rows: Option<RawRows>,
    pub definition: Option<Definition>,
    pub workflow: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// Pass it as `after` for the next page.
    pub position: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    limit: Option<usize>,
    wait_ms: u64,
    after: i64,
    run_id: String,
}

impl Options {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(20).min(MAX_LISTED)
    }
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /runs", "workflows:write", "Start a run", start)
            .body::<RunRequest>()
            .takes_a_file(),
        Route::new("GET /runs", "workflows:read", "List recent runs", list).query(&["limit"]),
        Route::new(
            "GET /runs/{id}",
            "workflows:write",
            "A run and its output, as soon as it ends",
            show,
        )
        .query(&["wait_ms"]),
        Route::new(
            "POST /runs/{id}/cancel",
            "workflows:write",
            "Ask a run to stop",
            cancel,
        ),
        Route::new(
            "POST /runs/{id}/retry",
            "workflows:write",
            "Start a run that repeats what failed",
            retry,
        ),
        Route::new(
            "GET /runs/{id}/events",
            "workflows:write",
            "A page of a run's logs, progress and phases",
            events,
        )
        .query(&["after"]),
        Route::new(
            "GET /runs/{id}/recording",
            "workflows:write",
            "All that it takes to replay a plugin's run",
            recording,
        )
        .query(&["run_id"]),
        Route::new(
            "GET /runs/{id}/audit",
            "audit:read",
            "The audit records of a run and its children",
            audit,
        ),
    ]
}

async fn start(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    BodyWithRows(request): BodyWithRows<RunRequest>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let RunRequest {
        plugin,
        parameters,
        rows,
        definition,
        workflow,
    } = request;
    let is_bare = parameters.is_empty() && rows.is_none();
    let run = match (plugin, definition, workflow) {
        (Some(name), None, None) => {
            api.runs
                .start_plugin(&api.planner, &user.id, &name, parameters, rows)
                .await
        }
        (None, Some(definition), None) if is_bare => {
            api.runs
                .start_definition(&api.planner, &user.id, definition)
                .await
        }
        (None, None, Some(workflow)) if is_bare => {
            match api.store.find(Kind::Workflow, &workflow).await?.as_slice() {
                [found] => api.runs.start_manually(&found.key.id).await,
                [] => Err(Refusal::NotFound(format!(
                    "no stored workflow has the ID or name {workflow:?}"
                ))),
                several => {
                    let ids = Vec::from_iter(several.iter().map(|found| found.key.id.as_str()))
                        .join(", ");
                    Err(Refusal::Conflict(format!(
                        "several workflows have that name; give one of the IDs {ids}"
                    )))
                }
            }
        }
        _ => Err(Refusal::Invalid(
            "give a `type`, with its `parameters` and `rows`, or a `definition`, or a `workflow`"
                .into(),
        )),
    };
    Ok((StatusCode::CREATED, Json(run?)))
}

async fn list(State(api): State<Api>, Query(options): Query<Options>) -> Answer<Vec<RunSummary>> {
    Ok(Json(api.runs.list(options.limit()).await?))
}

async fn show(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Answer<Run> {
    user.check(Some(SEES_RESULTS)).map_err(Refusal::Denied)?;
    Ok(Json(
        api.runs
            .show(&id, Duration::from_millis(options.wait_ms).min(MAX_WAIT))
            .await?,
    ))
}

async fn cancel(State(api): State<Api>, Path(id): Path<String>) -> Answer<Run> {
    api.runs.cancel(&id, "").await?;
    Ok(Json(Run {
        output: Value::Null,
        error: None,
        ..api.runs.show(&id, Duration::ZERO).await?
    }))
}

async fn retry(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    user.check(Some(SEES_RESULTS)).map_err(Refusal::Denied)?;
    Ok((
        StatusCode::CREATED,
        Json(api.runs.retry(&api.planner, &user.id, &id).await?),
    ))
}

async fn events(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Answer<EventPage> {
    user.check(Some(SEES_RESULTS)).map_err(Refusal::Denied)?;
    let page = api
        .store
        .events_after(&api.runs.root_of(&id).await?, options.after)
        .await?;
    let position = page.last().map_or(options.after, |(position, _)| *position);
    let events = page
        .into_iter()
        .map(|(_, event)| event)
        .filter(|event| is_within(&event.workflow_id, &id))
        .collect();
    Ok(Json(EventPage { events, position }))
}

async fn recording(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Answer<Recording> {
    user.check(Some(SEES_RESULTS)).map_err(Refusal::Denied)?;
    Ok(Json(api.runs.recording(&id, &options.run_id).await?))
}

/// Audit records outlast Temporal's memory of a run, so an ID that it has forgotten is taken for a root.
async fn audit(State(api): State<Api>, Path(id): Path<String>) -> Answer<Vec<AuditRecord>> {
    let root = api.runs.root_of(&id).await;
    let mut records = api.store.audit_of(root.as_ref().unwrap_or(&id)).await?;
    if records.is_empty() {
        root?;
    }
    records.retain(|record| is_within(&record.entry.workflow_id, &id));
    Ok(Json(records))
}
