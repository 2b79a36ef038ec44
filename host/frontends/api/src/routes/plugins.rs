use airlock_catalog::{Entry, Review};
use airlock_policy::User;
use airlock_types::Digest;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Route;
use crate::body::Body;
use crate::{Answer, Api};

#[derive(Serialize, Deserialize)]
pub struct PluginDetail {
    pub serving: Option<Review>,
    pub waiting: Option<Review>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The digest that the approver reviewed.
    #[schemars(with = "String")]
    pub digest: Digest,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /plugins",
            "workflows:read",
            "List plugins, waiting updates and bad files",
            list,
        ),
        Route::new(
            "GET /plugins/{name}",
            "workflows:read",
            "The version that serves and the one that waits",
            show,
        ),
        Route::new(
            "POST /plugins/{name}/approve",
            "plugins:write",
            "Approve the digest that waits",
            approve,
        )
        .body::<Approval>(),
        Route::new(
            "POST /plugins/{name}/rollback",
            "plugins:write",
            "Serve the version before",
            roll_back,
        ),
        Route::new(
            "POST /plugins/{name}/disable",
            "plugins:write",
            "Refuse its runs and calls",
            |api, name| set_disabled(api, name, true),
        ),
        Route::new(
            "POST /plugins/{name}/enable",
            "plugins:write",
            "Undo disabling",
            |api, name| set_disabled(api, name, false),
        ),
    ]
}

async fn list(State(api): State<Api>) -> Answer<Vec<Entry>> {
    Ok(Json(api.catalog.list().await?))
}

async fn show(State(api): State<Api>, Path(name): Path<String>) -> Answer<PluginDetail> {
    let (serving, waiting) = api.catalog.reviews(&name).await?;
    Ok(Json(PluginDetail { serving, waiting }))
}

async fn approve(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(name): Path<String>,
    Body(approval): Body<Approval>,
) -> Answer<Vec<Entry>> {
    api.catalog
        .approve(&name, &approval.digest, &user.id)
        .await?;
    entries_named(&api, &name).await
}

async fn roll_back(State(api): State<Api>, Path(name): Path<String>) -> Answer<Vec<Entry>> {
    api.catalog.roll_back(&name, None).await?;
    entries_named(&api, &name).await
}

async fn set_disabled(
    State(api): State<Api>,
    Path(name): Path<String>,
    disabled: bool,
) -> Answer<Vec<Entry>> {
    api.catalog.set_disabled(&name, disabled).await?;
    entries_named(&api, &name).await
}

async fn entries_named(api: &Api, name: &str) -> Answer<Vec<Entry>> {
    Ok(Json(
        api.catalog
            .list()
            .await?
            .into_iter()
            .filter(|entry| entry.name == name)
            .collect(),
    ))
}
