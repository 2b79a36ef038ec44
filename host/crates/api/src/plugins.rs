use airlock_catalog::{Entry, Review};
use airlock_policy::Digest;
use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};

use crate::{Api, ApiError, READ, WRITE};

#[derive(Serialize, Deserialize)]
pub struct PluginDetail {
    pub serving: Option<Review>,
    pub waiting: Option<Review>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The digest that the approver reviewed.
    pub digest: Digest,
}

type Entries = Result<Json<Vec<Entry>>, ApiError>;

pub async fn list(State(api): State<Api>) -> Entries {
    api.authorize(READ).await?;
    Ok(Json(api.catalog.list().await?))
}

pub async fn show(State(api): State<Api>, Path(name): Path<String>) -> Result<Json<PluginDetail>, ApiError> {
    api.authorize(READ).await?;
    let (serving, waiting) = api.catalog.reviews(&name).await?;
    Ok(Json(PluginDetail { serving, waiting }))
}

pub async fn approve(
    State(api): State<Api>,
    Path(name): Path<String>,
    body: Result<Json<Approval>, JsonRejection>,
) -> Entries {
    let approver = api.authorize(WRITE).await?;
    api.catalog.approve(&name, &body?.digest, approver).await?;
    entries_named(&api, &name).await
}

pub async fn disable(State(api): State<Api>, Path(name): Path<String>) -> Entries {
    set_disabled(&api, &name, true).await
}

pub async fn enable(State(api): State<Api>, Path(name): Path<String>) -> Entries {
    set_disabled(&api, &name, false).await
}

async fn set_disabled(api: &Api, name: &str, disabled: bool) -> Entries {
    api.authorize(WRITE).await?;
    api.catalog.set_disabled(name, disabled).await?;
    entries_named(api, name).await
}

async fn entries_named(api: &Api, name: &str) -> Entries {
    Ok(Json(api.catalog.list().await?.into_iter().filter(|entry| entry.name == name).collect()))
}
