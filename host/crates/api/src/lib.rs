//! The REST routes, and the bodies that they share with the command line.

mod error;
mod local_only;
mod plugins;
mod runs;

use std::sync::Arc;

use airlock_catalog::Catalog;
use airlock_policy::User;
use airlock_runs::Runs;
use airlock_store::Store;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::{Value, json};

use error::ApiError;
pub use plugins::{Approval, PluginDetail};
pub use runs::{EventPage, RunRequest};

/// Room for a rows file at its limit.
const MAX_BODY_BYTES: usize = airlock_definition::MAX_ROWS_BYTES as usize + (1 << 20);

#[derive(Clone)]
pub struct Api {
    pub catalog: Arc<Catalog>,
    pub runs: Runs,
    pub store: Store,
}

impl Api {
    /// Routes with no login, for loopback only. Every request acts as the local user.
    pub fn local_router(self) -> Router {
        Router::new()
            .route("/", get(async || "Airlock is running. Try `airlock plugin list`.\n"))
            .route("/healthz", get(health))
            .route("/api/v1/plugins", get(plugins::list))
            .route("/api/v1/plugins/{name}", get(plugins::show))
            .route("/api/v1/plugins/{name}/approve", post(plugins::approve))
            .route("/api/v1/plugins/{name}/disable", post(plugins::disable))
            .route("/api/v1/plugins/{name}/enable", post(plugins::enable))
            .route("/api/v1/runs", get(runs::list).post(runs::start))
            .route("/api/v1/runs/{id}", get(runs::show))
            .route("/api/v1/runs/{id}/cancel", post(runs::cancel))
            .route("/api/v1/runs/{id}/events", get(runs::events))
            .route("/api/v1/runs/{id}/audit", get(runs::audit))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn(local_only::refuse_foreign))
            .with_state(self)
    }

    /// The acting user, if they hold `permission`.
    async fn authorize(&self, permission: &str) -> Result<&'static str, ApiError> {
        self.catalog.check_standing(User::LOCAL, Some(permission), None).await?;
        Ok(User::LOCAL)
    }
}

const READ: &str = "workflows:read";
const WRITE: &str = "workflows:write";

async fn health(State(api): State<Api>) -> Result<Json<Value>, ApiError> {
    api.runs.temporal().check().await?;
    api.store.served_plugins().await?;
    Ok(Json(json!({ "status": "ok" })))
}
