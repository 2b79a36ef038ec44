//! The REST routes, and the bodies that they share with the command line.

mod access;
mod body;
mod error;
mod oidc;
mod openapi;
mod reply;
mod route;
mod routes;
mod scrape;
mod server;

use std::sync::Arc;

use airlock_catalog::{Catalog, Components, Planner};
use airlock_definition::GraphAccess;
use airlock_runs::Runs;
use airlock_schedules::Workflows;
use airlock_store::Store;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Json, Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Serialize;

pub use access::Login;
pub use error::{
    ApiError, ErrorBody, ErrorReason, MalformedBody, RuleErrors, ShapeError, status_of,
};
pub use oidc::{Oidc, OidcClient, OidcSettings};
pub use routes::chats::READS_ANY_CHAT;
pub use routes::config::ClientConfig;
pub use routes::controls::SchedulesState;
pub use routes::documents::{Authorship, VersionStamp};
pub use routes::people::UserList;
pub use routes::plugins::{Approval, PluginDetail};
pub use routes::reports::replies::{
    ReportAccess, ReportHeader, ReportItem, ReportPage, ReportVersion,
};
pub use routes::runs::{EventPage, RunRequest, SEES_RESULTS};
pub use routes::workflows::replies::{
    SyncStatus, WorkflowHealth, WorkflowItem, WorkflowList, WorkflowRef,
};
pub use server::serve;

#[derive(Clone)]
pub struct Api {
    pub catalog: Arc<Catalog>,
    pub components: Arc<Components>,
    pub planner: Arc<Planner>,
    pub graph: Arc<dyn GraphAccess>,
    pub runs: Runs,
    pub store: Store,
    pub workflows: Arc<Workflows>,
    pub login: Login,
    pub metrics: PrometheusHandle,
    /// The plugin folder, for tools on the same machine as `airlock dev`.
    pub dev_folder: Option<std::path::PathBuf>,
}

type ApiResult<T> = Result<T, ApiError>;

/// The reply of a health check that passes.
#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Health {
    Ok,
}

impl Api {
    pub fn router(self, pages: Router<Self>) -> Router {
        let routes = routes::all();
        // As text, the document takes far less memory than as a tree.
        let text = Bytes::from(openapi::document(&routes).to_string());
        let document = ([(header::CONTENT_TYPE, "application/json")], text);
        let mut router = pages.route("/api/openapi.json", get(async || document));
        for route in routes {
            let guard = middleware::from_fn_with_state((self.clone(), route.access), access::guard);
            router = router.route(
                &route.path,
                route
                    .handler
                    .route_layer(DefaultBodyLimit::max(route.max_body_bytes))
                    .route_layer(guard),
            );
        }
        self.finish(router.route("/metrics", get(scrape::of_server)))
    }

    /// All that a worker serves.
    pub fn health_router(self) -> Router {
        self.finish(Router::new().route("/metrics", get(scrape::of_process)))
    }

    fn finish(self, router: Router<Self>) -> Router {
        // With no login there is no orchestrator either, so `/healthz` says whether runs can start.
        let health = if matches!(self.login, Login::None) {
            get(ready)
        } else {
            get(async || Json(Health::Ok))
        };
        router
            .route("/healthz", health)
            .route("/readyz", get(ready))
            .fallback(async || {
                ApiError::new(
                    StatusCode::NOT_FOUND,
                    "there is no such route; /api/openapi.json lists them",
                )
            })
            .layer(middleware::from_fn_with_state(
                self.login.clone(),
                access::around_every_request,
            ))
            .with_state(self)
    }
}

/// Anyone may ask, so the cause goes to the log.
async fn ready(State(api): State<Api>) -> ApiResult<Json<Health>> {
    let checks = [
        ("Temporal", api.runs.temporal().check().await),
        ("the store", api.store.served_plugins().await.map(drop)),
    ];
    for (name, checked) in checks {
        if let Err(cause) = checked {
            tracing::warn!("not ready: {cause:#}");
            return Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{name} does not answer; the host's log says why"),
            ));
        }
    }
    Ok(Json(Health::Ok))
}
