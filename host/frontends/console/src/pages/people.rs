//! Users, and what was done in their name.

use airlock_store::{AuditFilter, AuditRecord, Profile};
use airlock_types::{Permission, UserId};
use askama::Template;
use axum::extract::{Path, Query, State};
use axum::{Extension, Form};
use chrono::{DateTime, TimeDelta};
use serde::Deserialize;

use super::{PAGE_LENGTH, Switch};
use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, go_to, link, page};
use crate::parts::{Badge, Names, When};

#[derive(Template)]
#[template(path = "users.html")]
struct Users<'a> {
    visitor: &'a Visitor,
    users: Vec<(Profile, Badge, When)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    user: String,
    plugin: String,
    action: String,
    outcome: String,
    /// Milliseconds since the epoch.
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit<'a> {
    filter: &'a Filter,
    users: Vec<Profile>,
    records: Vec<(AuditRecord, String, Badge)>,
    older: Option<String>,
}

pub async fn users(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> Answer {
    let row = |user: Profile| {
        let (state, seen) = (
            Badge::of(if user.archived_at.is_some() {
                "archived"
            } else {
                "active"
            }),
            When::of(user.last_login),
        );
        (user, state, seen)
    };
    page(
        "Users",
        &Users {
            visitor: &visitor,
            users: api.store.profiles().await?.into_iter().map(row).collect(),
        },
    )
}

pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<UserId>,
    Form(switch): Form<Switch>,
) -> Answer {
    match switch.enabled {
        true => api.store.set_user_archived(&id, false).await?,
        false => api.archive(&id, &visitor.user).await?,
    }
    go_to("/users")
}

pub async fn audit(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(filter): Query<Filter>,
) -> Answer {
    let Filter {
        user,
        plugin,
        action,
        outcome,
        before,
    } = &filter;
    let asked = AuditFilter {
        user: user.clone(),
        plugin: plugin.trim().to_lowercase(),
        action: action.trim().to_lowercase(),
        outcome: outcome.clone(),
        before: before.and_then(DateTime::from_timestamp_millis),
        limit: Some(2 * PAGE_LENGTH),
    };
    let (records, names) = (
        console.api.store.search_audit(&asked).await?,
        Names::read(&console, &visitor).await?,
    );
    // The next page repeats the last millisecond, so that none of its records falls between the two.
    let older = records.get(2 * PAGE_LENGTH as usize - 1).map(|last| {
        let overlap = TimeDelta::milliseconds((last.recorded_at < records[0].recorded_at).into());
        let before = (last.recorded_at + overlap).timestamp_millis().to_string();
        link(
            "/audit",
            &[
                ("user", user),
                ("plugin", plugin),
                ("action", action),
                ("outcome", outcome),
                ("before", &before),
            ],
        )
    });
    let row = |record: AuditRecord| {
        let (user, outcome) = (names.of(&record.entry.user), Badge::of(record.outcome));
        (record, user, outcome)
    };
    let users = if visitor.may(Permission::UsersRead) {
        console.api.store.profiles().await?
    } else {
        Vec::new()
    };
    page(
        "Audit log",
        &Audit {
            filter: &filter,
            users,
            records: records.into_iter().map(row).collect(),
            older,
        },
    )
}
