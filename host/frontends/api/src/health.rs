//! Says whether the process is alive, and whether it can start runs. Anyone may ask.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;

use crate::{Api, ApiError, ApiResult};

/// The reply of a check that passes.
#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Health {
    Ok,
}

/// Passes whenever the process serves requests at all.
pub async fn alive() -> Json<Health> {
    Json(Health::Ok)
}

/// Passes if Temporal and the store both answer.
pub async fn ready(State(api): State<Api>) -> ApiResult<Json<Health>> {
    if let Err(cause) = api.runs.temporal().check().await {
        return Err(not_ready("Temporal", &cause));
    }
    if let Err(cause) = api.store.served_plugins().await {
        return Err(not_ready("the store", &cause));
    }
    Ok(Json(Health::Ok))
}

/// Names the service that is down. The caller may be anyone, so the cause goes only to the log.
fn not_ready(service: &str, cause: &anyhow::Error) -> ApiError {
    tracing::warn!("not ready: {cause:#}");
    let reason = format!("{service} does not answer; the host's log says why");
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, reason)
}
