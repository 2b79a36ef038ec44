//! The list of users.

use airlock_store::Profile;
use airlock_types::UserId;
use askama::Template;
use axum::extract::{Path, State};
use axum::{Extension, Form};

use super::Switch;
use crate::Console;
use crate::access::Visitor;
use crate::page::{PageResult, go_to, page};
use crate::parts::{Badge, When};

#[derive(Template)]
#[template(path = "users.html")]
struct List<'a> {
    visitor: &'a Visitor,
    rows: Vec<Row>,
}

struct Row {
    user: Profile,
    state: Badge,
    last_login: When,
}

impl Row {
    fn new(user: Profile) -> Self {
        let state = if user.archived_at.is_some() {
            "archived"
        } else {
            "active"
        };
        Self {
            state: Badge::of(state),
            last_login: When::of(user.last_login),
            user,
        }
    }
}

/// Shows all users, archived ones included.
pub async fn list(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> PageResult {
    let users = api.store.profiles().await?;
    let list = List {
        visitor: &visitor,
        rows: users.into_iter().map(Row::new).collect(),
    };
    page("Users", &list)
}

/// Restores or archives a user.
pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<UserId>,
    Form(switch): Form<Switch>,
) -> PageResult {
    if switch.enabled {
        api.store.set_user_archived(&id, false).await?;
    } else {
        api.archive(&id, &visitor.user).await?;
    }
    go_to("/users")
}
