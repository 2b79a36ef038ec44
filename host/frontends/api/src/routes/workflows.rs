//! Stored workflows, under their own routes and under the legacy ones of scheduled queries.

use airlock_definition::{ScheduledQuery, StoredWorkflow, Workflow};
use airlock_policy::User;
use airlock_protocol::slot_of;
use airlock_runs::{RunDetail, is_run_of, live_status};
use airlock_schedules::{Seeded, parse_at};
use airlock_store::{Document, Kind, LastRun, ScheduleSync, Version, WatchError};
use airlock_types::Refusal;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::runs::{Options, SEES_RESULTS};
use super::{Names, Route, history_of, merged, show_versions, stamp_of};
use crate::body::Body;
use crate::{Answer, Api, ApiError};

const READ: &str = "workflows:read";
const WRITE: &str = "workflows:write";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Staged,
    /// It sees only what was saved in it.
    Legacy,
}

#[derive(Deserialize, JsonSchema)]
struct SeedRequest {
    /// The text of the configuration file.
    yaml: String,
    /// Store new and changed workflows paused.
    #[serde(default)]
    paused: bool,
}

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::new(
            "POST /seed",
            WRITE,
            "Load a configuration file, all or nothing",
            seed,
        )
        .body::<SeedRequest>()
        .takes_a_file(),
        Route::new(
            "POST /workflows/{id}/runs/{temporal_workflow_id}/{run_id}/cancel",
            WRITE,
            "Cancel a running or waiting run",
            cancel,
        ),
    ];
    for (form, base, runs) in [
        (Form::Staged, "/workflows", "runs"),
        (Form::Legacy, "/scheduled-queries", "workflow-runs"),
    ] {
        let with_body = if form == Form::Staged {
            Route::body::<Workflow>
        } else {
            Route::body::<ScheduledQuery>
        };
        routes.extend([
            Route::new(&format!("GET {base}"), READ, "List workflows", move |api| {
                list(api, form)
            }),
            with_body(Route::new(
                &format!("POST {base}"),
                WRITE,
                "Create a workflow",
                move |api, user, body| create(api, user, body, form),
            )),
            Route::new(
                &format!("GET {base}/{{id}}"),
                READ,
                "Show a workflow",
                move |api, path| show(api, path, form),
            ),
            with_body(Route::new(
                &format!("PUT {base}/{{id}}"),
                WRITE,
                "Add a version",
                move |api, user, path, body| update(api, user, path, body, form),
            )),
            Route::new(
                &format!("DELETE {base}/{{id}}"),
                "workflows:delete",
                "Delete a workflow and its schedule",
                move |api, path| delete(api, path, form),
            ),
            Route::new(
                &format!("POST {base}/{{id}}/run"),
                WRITE,
                "Run it now",
                move |api, path| run(api, path, form),
            ),
            Route::new(
                &format!("GET {base}/{{id}}/versions"),
                READ,
                "List its versions, newest first",
                move |api, path| versions(api, path, form),
            ),
            Route::new(
                &format!("GET {base}/{{id}}/versions/{{version}}"),
                READ,
                "Show a version",
                move |api, path| versions(api, path, form),
            ),
            Route::new(
                &format!("GET {base}/{{id}}/{runs}"),
                READ,
                "List its runs and their children",
                list_runs,
            )
            .query(&["limit"]),
            Route::new(
                &format!("GET {base}/{{id}}/{runs}/{{temporal_workflow_id}}/{{run_id}}"),
                READ,
                "A run's activities",
                run_detail,
            ),
        ]);
    }
    routes
}

impl Form {
    fn id(self, id: &str) -> Value {
        json!({ if self == Self::Staged { "workflow_id" } else { "scheduled_query_id" }: id })
    }

    fn body(self, stored: &Value) -> Option<Value> {
        Some(
            stored[if self == Self::Staged {
                "workflow"
            } else {
                "legacy"
            }]
            .clone(),
        )
        .filter(|body| !body.is_null())
    }

    fn read(self, api: &Api, body: &Value) -> Result<StoredWorkflow, ApiError> {
        if self == Self::Staged {
            return parse_at::<Workflow>(body)
                .map_err(ApiError::malformed)?
                .checked()
                .map_err(ApiError::malformed);
        }
        let query: ScheduledQuery = parse_at(body).map_err(ApiError::malformed)?;
        api.graph
            .parameters_of(&query.cypher)
            .map_err(ApiError::rejected)?;
        query.checked().map_err(ApiError::malformed)
    }

    fn item(
        self,
        document: &Document,
        last: LastRun,
        sync: ScheduleSync,
        watch: WatchError,
    ) -> Option<Value> {
        let status = match &sync.error {
            _ if sync.version != document.version => "pending",
            Some(_) => "error",
            None => "synced",
        };
        let state = json!({
            "last_run_status": last.last_run_status, "last_run_at": last.last_run_at, "last_errors": last.last_errors,
            "schedule_sync_status": status, "schedule_sync_error": sync.error, "schedule_synced_at": sync.synced_at,
            "paused_reason": sync.paused_reason, "watch_error": watch.0.filter(|_| document.body["workflow"]["watch_scans"] != json!([])),
        });
        Some(merged([
            self.id(&document.key.id),
            self.body(&document.body)?,
            history_of(document),
            state,
        ]))
    }
}

async fn find(api: &Api, id: &str, form: Form) -> Result<Document, ApiError> {
    let found = api.store.document(&Kind::Workflow.key(id)).await?;
    found
        .filter(|document| form.body(&document.body).is_some())
        .ok_or_else(|| ApiError::missing("workflow"))
}

async fn list(State(api): State<Api>, form: Form) -> Answer {
    let (mut last_runs, mut syncs) = (
        api.store.notes::<LastRun>().await?,
        api.store.notes::<ScheduleSync>().await?,
    );
    let (queues, mut watches) = (
        api.store.queue_lengths().await?,
        api.store.notes::<WatchError>().await?,
    );
    let item = |document: &Document| {
        let id = &document.key.id;
        let mut last = last_runs.remove(id).unwrap_or_default();
        let live = live_status(
            queues
                .get(&slot_of(id))
                .map_or(0, |length| *length as usize),
        );
        last.last_run_status = live.map(str::to_owned).or(last.last_run_status);
        form.item(
            document,
            last,
            syncs.remove(id).unwrap_or_default(),
            watches.remove(id).unwrap_or_default(),
        )
    };
    let items = Vec::from_iter(
        api.store
            .documents(Kind::Workflow, "")
            .await?
            .iter()
            .filter_map(item),
    );
    Ok(Json(
        json!({ if form == Form::Staged { "workflows" } else { "scheduled_queries" }: items }),
    ))
}

async fn show(State(api): State<Api>, Path(id): Path<String>, form: Form) -> Answer {
    let document = find(&api, &id, form).await?;
    Ok(Json(
        form.item(
            &document,
            api.store.note(&id).await?,
            api.store.note(&id).await?,
            api.store.note(&id).await?,
        )
        .unwrap_or_default(),
    ))
}

pub(super) async fn show_staged(api: State<Api>, id: Path<String>) -> Answer {
    show(api, id, Form::Staged).await
}

async fn create(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Body(body): Body,
    form: Form,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let id = api
        .workflows
        .save(None, None, form.read(&api, &body)?, &user.id)
        .await?;
    Ok((StatusCode::CREATED, show(State(api), Path(id), form).await?))
}

async fn update(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Body(body): Body,
    form: Form,
) -> Answer {
    find(&api, &id, form).await?;
    let id = api
        .workflows
        .save(Some(id), None, form.read(&api, &body)?, &user.id)
        .await?;
    show(State(api), Path(id), form).await
}

async fn delete(State(api): State<Api>, Path(id): Path<String>, form: Form) -> Answer {
    find(&api, &id, form).await?;
    api.workflows.delete(&id).await?;
    Ok(Json(form.id(&id)))
}

async fn run(
    State(api): State<Api>,
    Path(id): Path<String>,
    form: Form,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    find(&api, &id, form).await?;
    let run = api.runs.start_manually(&id).await?;
    let started = json!({ "temporal_workflow_id": run.workflow_id, "run_id": run.run_id, "run_requested_at": chrono::Utc::now() });
    Ok((StatusCode::ACCEPTED, Json(merged([form.id(&id), started]))))
}

async fn versions(State(api): State<Api>, Path(names): Path<Names>, form: Form) -> Answer {
    let show = |version: &Version| {
        Some(merged([
            form.id(&names.id),
            form.body(&version.body)?,
            stamp_of(version),
        ]))
    };
    show_versions(
        &api,
        &find(&api, &names.id, form).await?.key,
        names.version.as_deref(),
        show,
    )
    .await
}

async fn list_runs(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Answer {
    find(&api, &id, Form::Staged).await?;
    Ok(Json(
        json!({ "runs": api.runs.runs_of(&id, options.limit()).await? }),
    ))
}

async fn run_detail(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(names): Path<Names>,
) -> Answer<RunDetail> {
    find(&api, &names.id, Form::Staged).await?;
    Ok(Json(
        api.runs
            .detail(
                &names.id,
                &names.temporal_workflow_id,
                &names.run_id,
                user.holds(WRITE) && user.holds(SEES_RESULTS),
            )
            .await?,
    ))
}

async fn cancel(State(api): State<Api>, Path(names): Path<Names>) -> Result<StatusCode, ApiError> {
    find(&api, &names.id, Form::Staged).await?;
    if !is_run_of(&names.id, &names.temporal_workflow_id) {
        return Err(Refusal::NotFound("that is not a run of this workflow".into()).into());
    }
    api.runs
        .cancel(&names.temporal_workflow_id, &names.run_id)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn seed(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Body(request): Body<SeedRequest>,
) -> Answer<Seeded> {
    Ok(Json(
        api.workflows
            .seed(&request.yaml, request.paused, &user)
            .await?,
    ))
}
