//! The table of routes. A route cannot be added without saying who may call it.

pub mod chats;
mod config;
mod controls;
mod library;
mod people;
pub mod plugins;
mod reports;
pub mod runs;
mod workflows;

use airlock_store::{Document, Key, Version};
use axum::Json;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::access::Access;
use crate::{Answer, Api, ApiError};

const MAX_BODY_BYTES: usize = 4 << 20;
/// Room for a rows file at its limit.
const MAX_FILE_BODY_BYTES: usize = airlock_definition::MAX_ROWS_BYTES as usize + (1 << 20);

pub struct Route {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub summary: String,
    pub handler: MethodRouter<Api>,
    pub query: &'static [&'static str],
    pub body: Option<Value>,
    pub max_body_bytes: usize,
}

impl Route {
    /// `line` is a method and a path below `/api/v1`, such as `GET /me`.
    fn open<T: 'static>(
        line: &str,
        access: Access,
        summary: &str,
        handler: impl Handler<T, Api>,
    ) -> Self {
        let (method, path) = line
            .split_once(' ')
            .expect("a route is a method and a path");
        let method: Method = method.parse().expect("a route starts with a method");
        let handler = on(
            MethodFilter::try_from(method.clone()).expect("the method is a usual one"),
            handler,
        );
        Self {
            method,
            path: format!("/api/v1{path}"),
            access,
            summary: summary.into(),
            handler,
            query: &[],
            body: None,
            max_body_bytes: MAX_BODY_BYTES,
        }
    }

    fn new<T: 'static>(
        line: &str,
        permission: &'static str,
        summary: &str,
        handler: impl Handler<T, Api>,
    ) -> Self {
        Self::open(line, Access::Holding(permission), summary, handler)
    }

    fn body<T: JsonSchema>(self) -> Self {
        let generator = SchemaSettings::default()
            .with(|settings| settings.inline_subschemas = true)
            .into_generator();
        Self {
            body: Some(generator.into_root_schema_for::<T>().into()),
            ..self
        }
    }

    fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    fn takes_a_file(self) -> Self {
        Self {
            max_body_bytes: MAX_FILE_BODY_BYTES,
            ..self
        }
    }
}

pub fn all() -> Vec<Route> {
    [
        config::routes,
        people::routes,
        plugins::routes,
        runs::routes,
        workflows::routes,
        controls::routes,
        reports::routes,
        library::routes,
        chats::routes,
    ]
    .iter()
    .flat_map(|routes| routes())
    .collect()
}

/// The fields of all of `parts` in one object. A later part wins.
fn merged(parts: impl IntoIterator<Item = Value>) -> Value {
    parts
        .into_iter()
        .filter_map(|part| {
            if let Value::Object(fields) = part {
                Some(fields)
            } else {
                None
            }
        })
        .flatten()
        .collect()
}

fn history_of(document: &Document) -> Value {
    let Document {
        version,
        created_at,
        created_by,
        updated_at,
        updated_by,
        ..
    } = document;
    json!({ "current_version": version, "created_at": created_at, "created_by": created_by, "updated_at": updated_at, "updated_by": updated_by })
}

fn stamp_of(version: &Version) -> Value {
    json!({ "version": version.version, "created_at": version.created_at, "created_by": version.created_by, "comment": version.comment })
}

/// All versions of a document, or the one that the path names. `show` may leave a version out.
async fn show_versions(
    api: &Api,
    key: &Key,
    number: Option<&str>,
    show: impl Fn(&Version) -> Option<Value>,
) -> Answer {
    let Some(number) = number else {
        let all = Vec::from_iter(api.store.versions(key).await?.iter().filter_map(show));
        return Ok(Json(json!({ "versions": all })));
    };
    let found = api.store.version(key, number.parse().unwrap_or(0)).await?;
    found
        .as_ref()
        .and_then(show)
        .map(Json)
        .ok_or_else(|| ApiError::missing("version"))
}

/// The parameters that a path may have.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Names {
    id: String,
    set_id: String,
    version: Option<String>,
    temporal_workflow_id: String,
    run_id: String,
}
