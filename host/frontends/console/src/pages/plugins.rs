use airlock_api::Approval;
use airlock_catalog::{Entry, Review, State as PluginState};
use airlock_types::{Digest, Refusal};
use askama::Template;
use axum::extract::{Path, State};
use axum::{Extension, Form};

use super::Switch;
use crate::Console;
use crate::access::Visitor;
use crate::editor::Field;
use crate::page::{Answer, go_to, page};
use crate::parts::{Badge, Drawing};

#[derive(Template)]
#[template(path = "plugins.html")]
struct List {
    /// Each with its state and description.
    entries: Vec<(Entry, Badge, String)>,
}

#[derive(Template)]
#[template(path = "parts/review.html")]
struct Reviewed {
    review: Review,
    drawing: Drawing,
    parameters: Vec<Field>,
}

#[derive(Template)]
#[template(path = "plugin.html")]
struct Detail<'a> {
    visitor: &'a Visitor,
    name: &'a str,
    is_disabled: bool,
    previous: Option<Digest>,
    /// Each with its state, and why that is not `ready`.
    serving: Option<(Reviewed, Badge, Option<String>)>,
    waiting: Option<(Reviewed, Badge, Option<String>)>,
}

fn badge(entry: &Entry) -> Badge {
    Badge::of(serde_json::json!(entry.state).as_str().unwrap_or_default())
}

pub async fn list(State(Console { api, .. }): State<Console>) -> Answer {
    let mut entries = Vec::new();
    for entry in api.catalog.list().await? {
        let description = match entry
            .digest
            .as_ref()
            .filter(|_| entry.state != PluginState::Invalid)
        {
            Some(digest) => api
                .components
                .contract(digest)
                .await?
                .manifest
                .description
                .clone(),
            None => String::new(),
        };
        let state = badge(&entry);
        entries.push((entry, state, description));
    }
    page("Plugins", &List { entries })
}

pub async fn show(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
) -> Answer {
    let ((serving, waiting), entries) =
        (api.catalog.reviews(&name).await?, api.catalog.list().await?);
    let actions = api.components.capabilities().actions();
    let reviewed = |review: Option<Review>| {
        let review = review?;
        let entry = entries
            .iter()
            .find(|entry| entry.digest.as_ref() == Some(&review.digest))?;
        let drawing = Drawing::new(review.digest.short(), &review.manifest, &actions);
        let parameters = Field::all(&review.manifest.parameters_schema);
        Some((
            Reviewed {
                review,
                drawing,
                parameters,
            },
            badge(entry),
            entry.reason.clone(),
        ))
    };
    let is_disabled = entries
        .iter()
        .any(|entry| entry.name == name && entry.state == PluginState::Disabled);
    page(
        &name,
        &Detail {
            visitor: &visitor,
            name: &name,
            is_disabled,
            previous: api.store.previous_version(&name).await?,
            serving: reviewed(serving),
            waiting: reviewed(waiting),
        },
    )
}

/// `name` is known to be a plugin's, and so is safe in a path.
fn back_to(name: &str, done: Result<(), Refusal>) -> Answer {
    done?;
    go_to(&format!("/plugins/{name}"))
}

pub async fn approve(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    Form(approval): Form<Approval>,
) -> Answer {
    back_to(
        &name,
        api.catalog
            .approve(&name, &approval.digest, &visitor.user.id)
            .await,
    )
}

pub async fn roll_back(
    State(Console { api, .. }): State<Console>,
    Path(name): Path<String>,
    Form(shown): Form<Approval>,
) -> Answer {
    back_to(
        &name,
        api.catalog.roll_back(&name, Some(&shown.digest)).await,
    )
}

pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Path(name): Path<String>,
    Form(switch): Form<Switch>,
) -> Answer {
    back_to(
        &name,
        api.catalog.set_disabled(&name, !switch.enabled).await,
    )
}
