//! What an operator reaches for when moving in, and on a bad night.

use airlock_policy::User;
use airlock_schedules::{Imported, Item};
use airlock_store::SchedulesPaused;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Route;
use super::workflows::show_staged;
use crate::body::Body;
use crate::{Answer, Api};

const WRITE: &str = "workflows:write";

#[derive(Deserialize, JsonSchema)]
struct Offered {
    /// Null withdraws or declines the offer.
    user_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Accepted {
    /// The version that the new owner has read.
    version: i64,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /schedules",
            "workflows:read",
            "Whether all schedules are paused",
            schedules,
        ),
        Route::new(
            "POST /schedules/pause",
            WRITE,
            "Let no schedule, watch or trigger start a run",
            |api| pause_all(api, true),
        ),
        Route::new("POST /schedules/resume", WRITE, "Undo pausing all", |api| {
            pause_all(api, false)
        }),
        Route::new(
            "POST /workflows/{id}/pause",
            WRITE,
            "Add a version that is disabled",
            |api, user, id| set_enabled(api, user, id, false),
        ),
        Route::new(
            "POST /workflows/{id}/resume",
            WRITE,
            "Add a version that is enabled",
            |api, user, id| set_enabled(api, user, id, true),
        ),
        Route::new(
            "POST /workflows/{id}/offer",
            WRITE,
            "Offer it to another owner",
            offer,
        )
        .body::<Offered>(),
        Route::new(
            "POST /workflows/{id}/accept",
            WRITE,
            "Become its owner",
            accept,
        )
        .body::<Accepted>(),
        // It names the authors of what it stores.
        Route::new(
            "POST /import",
            "users:write",
            "Store one of Seizu's documents, with its versions",
            import,
        )
        .takes_a_file(),
    ]
}

async fn schedules(State(api): State<Api>) -> Answer {
    Ok(Json(
        json!({ "paused": api.store.note::<SchedulesPaused>("").await?.0 }),
    ))
}

async fn pause_all(api: State<Api>, paused: bool) -> Answer {
    api.workflows.pause_all(paused).await?;
    schedules(api).await
}

async fn set_enabled(
    api: State<Api>,
    Extension(user): Extension<User>,
    id: Path<String>,
    enabled: bool,
) -> Answer {
    api.workflows.set_enabled(&id, enabled, &user.id).await?;
    show_staged(api, id).await
}

async fn offer(
    api: State<Api>,
    Extension(user): Extension<User>,
    id: Path<String>,
    Body(asked): Body<Offered>,
) -> Answer {
    api.workflows
        .offer(&id, asked.user_id.as_deref(), &user)
        .await?;
    show_staged(api, id).await
}

async fn accept(
    api: State<Api>,
    Extension(user): Extension<User>,
    id: Path<String>,
    Body(asked): Body<Accepted>,
) -> Answer {
    api.workflows.accept(&id, asked.version, &user.id).await?;
    show_staged(api, id).await
}

async fn import(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Body(item): Body<Item>,
) -> Answer<Imported> {
    Ok(Json(api.workflows.import(item, &user).await?))
}
