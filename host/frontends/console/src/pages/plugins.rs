//! The list of plugins, and the page on which one is reviewed and approved.

use airlock_api::Approval;
use airlock_catalog::{Entry, Review, Reviews, State as PluginState};
use airlock_policy::Action;
use airlock_types::{Digest, PluginName};
use askama::Template;
use axum::extract::{Path, State};
use axum::{Extension, Form};
use serde_json::json;

use super::{Switch, text};
use crate::Console;
use crate::access::Visitor;
use crate::editor::Field;
use crate::page::{PageResult, go_to, page};
use crate::parts::{Badge, Drawing};

#[derive(Template)]
#[template(path = "plugins.html")]
struct List {
    rows: Vec<Row>,
}

struct Row {
    entry: Entry,
    state: Badge,
    description: String,
}

#[derive(Template)]
#[template(path = "plugin.html")]
struct Detail<'a> {
    visitor: &'a Visitor,
    name: &'a PluginName,
    is_disabled: bool,
    /// The version that a rollback would serve.
    previous: Option<Digest>,
    serving: Option<PluginVersion>,
    waiting: Option<PluginVersion>,
}

/// All that one version of a plugin asks for.
#[derive(Template)]
#[template(path = "parts/review.html")]
struct PluginVersion {
    review: Review,
    drawing: Drawing,
    parameters: Vec<Field>,
    state: Badge,
    /// Why its state is not `ready`.
    reason: Option<String>,
}

impl PluginVersion {
    /// Gives `None` if the version has left the catalog since it was reviewed.
    fn new(review: Review, entries: &[Entry], actions: &[Action]) -> Option<Self> {
        let entry = entries
            .iter()
            .find(|entry| entry.digest.as_ref() == Some(&review.digest))?;
        Some(Self {
            drawing: Drawing::new(review.digest.short(), &review.manifest, actions),
            parameters: Field::all(&review.manifest.parameters_schema),
            state: state_badge(entry),
            reason: entry.reason.clone(),
            review,
        })
    }
}

fn state_badge(entry: &Entry) -> Badge {
    Badge::of(text(&json!(entry.state)))
}

/// Shows the plugins, with waiting updates and bad files.
pub async fn list(State(Console { api, .. }): State<Console>) -> PageResult {
    let mut rows = Vec::new();
    for entry in api.catalog.list().await? {
        let description = match &entry.digest {
            Some(digest) if entry.state != PluginState::Invalid => {
                let contract = api.components.contract(digest).await?;
                contract.manifest.description.clone()
            }
            _ => String::new(),
        };
        let state = state_badge(&entry);
        rows.push(Row {
            entry,
            state,
            description,
        });
    }
    page("Plugins", &List { rows })
}

/// Shows the version of a plugin that serves, and the one that waits for approval.
pub async fn show(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<PluginName>,
) -> PageResult {
    let Reviews { serving, waiting } = api.catalog.reviews(&name).await?;
    let entries = api.catalog.list().await?;
    let actions = api.components.capabilities().actions();
    let version = |review| PluginVersion::new(review, &entries, &actions);
    let is_disabled = entries
        .iter()
        .any(|entry| entry.name.as_str() == name.as_str() && entry.state == PluginState::Disabled);
    let detail = Detail {
        visitor: &visitor,
        name: &name,
        is_disabled,
        previous: api.store.previous_version(&name).await?,
        serving: serving.and_then(version),
        waiting: waiting.and_then(version),
    };
    page(&name, &detail)
}

/// Approves the version whose digest the page showed.
pub async fn approve(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<PluginName>,
    Form(shown): Form<Approval>,
) -> PageResult {
    api.catalog
        .approve(&name, &shown.digest, &visitor.user.id)
        .await?;
    go_to_plugin(&name)
}

/// Serves the earlier version whose digest the page showed.
pub async fn roll_back(
    State(Console { api, .. }): State<Console>,
    Path(name): Path<PluginName>,
    Form(shown): Form<Approval>,
) -> PageResult {
    api.catalog.roll_back(&name, Some(&shown.digest)).await?;
    go_to_plugin(&name)
}

/// Enables or disables a plugin.
pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Path(name): Path<PluginName>,
    Form(switch): Form<Switch>,
) -> PageResult {
    api.catalog.set_disabled(&name, !switch.enabled).await?;
    go_to_plugin(&name)
}

/// Goes to a plugin's page. The catalog must have accepted `name`, which makes it safe in a path.
fn go_to_plugin(name: &PluginName) -> PageResult {
    go_to(&format!("/plugins/{name}"))
}
