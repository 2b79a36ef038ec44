//! The web pages. They are rendered here, and all but the live updates work without script.

mod access;
mod editor;
mod login;
mod page;
mod pages;
mod parts;

use std::sync::Arc;

use airlock_api::Api;
use airlock_types::Permission;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{MethodRouter, get, post};
use secrecy::SecretString;

use pages::{chats, people, plugins, reports, run, runs, workflows};

const MAX_FORM_BYTES: usize = 4 << 20;
const READ: Permission = Permission::WorkflowsRead;
const WRITE: Permission = Permission::WorkflowsWrite;
const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/console.css",
        "text/css",
        include_str!("../assets/console.css"),
    ),
    (
        "/assets/console.js",
        "text/javascript",
        include_str!("../assets/console.js"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
];

/// The URLs have no slash at their end.
pub struct Settings {
    pub public_url: Option<String>,
    pub temporal_ui: Option<String>,
    pub client_secret: Option<SecretString>,
}

#[derive(Clone)]
struct Console {
    api: Api,
    settings: Arc<Settings>,
}

/// Each path with the permission that the REST route for the same thing needs.
fn guarded() -> Vec<(&'static str, Permission, MethodRouter<Console>)> {
    vec![
        ("/", READ, get(workflows::list)),
        (
            "/workflows/new",
            WRITE,
            get(editor::create).post(editor::submit),
        ),
        ("/workflows/{id}", READ, get(workflows::show)),
        (
            "/workflows/{id}/versions/{version}",
            READ,
            get(workflows::version),
        ),
        (
            "/workflows/{id}/edit",
            WRITE,
            get(editor::edit).post(editor::submit),
        ),
        ("/workflows/{id}/run", WRITE, post(workflows::run)),
        (
            "/workflows/{id}/enabled",
            WRITE,
            post(workflows::set_enabled),
        ),
        (
            "/workflows/{id}/delete",
            Permission::WorkflowsDelete,
            post(workflows::delete),
        ),
        ("/workflows/{id}/offer", WRITE, post(workflows::offer)),
        ("/workflows/{id}/accept", WRITE, post(workflows::accept)),
        (
            "/schedules/enabled",
            WRITE,
            post(workflows::set_all_enabled),
        ),
        ("/runs", READ, get(runs::list)),
        ("/runs/{id}", READ, get(run::show)),
        ("/runs/{id}/cancel", WRITE, post(runs::cancel)),
        ("/runs/{id}/retry", WRITE, post(runs::retry)),
        ("/chats/{id}", Permission::ChatUse, get(chats::show)),
        ("/plugins", READ, get(plugins::list)),
        ("/plugins/{name}", READ, get(plugins::show)),
        (
            "/plugins/{name}/approve",
            Permission::PluginsWrite,
            post(plugins::approve),
        ),
        (
            "/plugins/{name}/enabled",
            Permission::PluginsWrite,
            post(plugins::set_enabled),
        ),
        (
            "/plugins/{name}/rollback",
            Permission::PluginsWrite,
            post(plugins::roll_back),
        ),
        ("/reports", Permission::ReportsRead, get(reports::list)),
        ("/reports/{id}", Permission::ReportsRead, get(reports::show)),
        ("/users", Permission::UsersRead, get(people::users)),
        (
            "/users/{id}/enabled",
            Permission::UsersWrite,
            post(people::set_enabled),
        ),
        ("/audit", Permission::AuditRead, get(people::audit)),
    ]
}

pub fn router(api: Api, settings: Settings) -> Router<Api> {
    let console = Console {
        api,
        settings: Arc::new(settings),
    };
    let mut router = Router::new()
        .route("/login", get(login::show).post(login::with_token))
        .route("/login/provider", get(login::leave))
        .route(login::CALLBACK, get(login::come_back))
        .route("/logout", post(login::sign_out));
    for (path, permission, handler) in guarded() {
        router = router.route(
            path,
            handler.route_layer(from_fn_with_state(
                (console.clone(), permission),
                access::guard,
            )),
        );
    }
    for (path, kind, text) in ASSETS {
        router = router.route(
            path,
            get(async move || ([(header::CONTENT_TYPE, kind)], text)),
        );
    }
    router
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(from_fn(access::protect))
        .with_state(console)
}
