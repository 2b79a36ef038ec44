//! Pieces that several pages show. Each escapes what it is given.

mod diff;
mod drawing;
mod markdown;
mod timeline;
mod value;

use std::collections::HashMap;
use std::fmt::Display;

use airlock_types::{Actor, Permission, UserId};
use askama::Template;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::Console;
use crate::access::Visitor;

pub use diff::Diff;
pub use drawing::Drawing;
pub use markdown::markdown;
pub use timeline::{Lane, Timeline};
pub use value::shown;

/// A status. Each tone has a sign of its own, so colour is never the only difference.
#[derive(Template)]
#[template(
    source = r#"<span class="badge {{ tone() }}">{{ status.replace("_", " ") }}</span>"#,
    ext = "html"
)]
pub struct Badge {
    status: String,
}

impl Badge {
    pub fn of(status: impl Display) -> Self {
        Self {
            status: status.to_string(),
        }
    }

    fn tone(&self) -> &'static str {
        match self.status.as_str() {
            "completed" | "success" | "ready" | "allowed" | "passed" | "fixed" | "merged"
            | "active" | "ok" => "good",
            "completed_with_errors"
            | "success_with_errors"
            | "awaiting_approval"
            | "partial"
            | "budget_exhausted"
            | "failures_commented"
            | "no_checks"
            | "blocked"
            | "refused" => "mixed",
            "failed" | "failure" | "invalid" | "denied" | "ci_failed" | "fix_failed"
            | "timed_out" | "error" | "terminated" | "interrupted" => "bad",
            "running" | "waiting" | "scheduled" => "busy",
            _ => "idle",
        }
    }
}

/// A time, by its distance from now.
#[derive(Template)]
#[template(
    source = r#"{% if let Some(at) = at %}<time datetime="{{ at.to_rfc3339() }}" title="{{ at.format("%F %T UTC") }}">{{ distance() }}</time>{% else %}<span class="quiet">–</span>{% endif %}"#,
    ext = "html"
)]
pub struct When {
    at: Option<DateTime<Utc>>,
}

impl When {
    pub fn of(at: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { at: at.into() }
    }

    fn distance(&self) -> String {
        let (at, now) = (self.at.unwrap_or_default(), Utc::now());
        let amount = match (at - now).num_minutes().abs() {
            0 if at <= now => return "just now".into(),
            minutes @ ..60 => format!("{} min", minutes.max(1)),
            minutes @ ..2880 => format!("{} h", minutes / 60),
            minutes @ ..20_160 => format!("{} days", minutes / 1440),
            _ => return at.format("%F").to_string(),
        };
        if at > now {
            format!("in {amount}")
        } else {
            format!("{amount} ago")
        }
    }
}

pub fn length(span: TimeDelta) -> String {
    match span.num_milliseconds().max(0) {
        milliseconds @ ..1000 => format!("{milliseconds} ms"),
        milliseconds @ ..60_000 => format!("{:.1} s", milliseconds as f64 / 1e3),
        ..3_600_000 => format!("{} min {} s", span.num_minutes(), span.num_seconds() % 60),
        _ => format!("{} h {} min", span.num_hours(), span.num_minutes() % 60),
    }
}

/// Until now, for what has not ended.
pub fn took(began: Option<DateTime<Utc>>, ended: Option<DateTime<Utc>>) -> String {
    began
        .map(|began| length(ended.unwrap_or_else(Utc::now) - began))
        .unwrap_or_default()
}

pub fn yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| serde_json::json!(value).to_string())
}

/// Users' names by ID. A visitor who may not read users sees IDs.
#[derive(Default)]
pub struct Names(HashMap<UserId, String>);

impl Names {
    pub async fn read(console: &Console, visitor: &Visitor) -> anyhow::Result<Self> {
        let profiles = if visitor.may(Permission::UsersRead) {
            console.api.store.profiles().await?
        } else {
            Vec::new()
        };
        Ok(Self(
            profiles
                .iter()
                .map(|profile| (profile.user_id.clone(), profile.name().to_owned()))
                .collect(),
        ))
    }

    pub fn of(&self, actor: &Actor) -> String {
        let name_of = |id: UserId| self.0.get(&id).cloned().unwrap_or_else(|| id.to_string());
        let names: Vec<_> = actor.users().map(name_of).collect();
        names.join(" and ")
    }
}
