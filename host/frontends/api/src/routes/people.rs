//! Users, and what was done in their name.

use airlock_policy::{Role, User};
use airlock_store::{AuditFilter, Profile};
use airlock_types::Refusal;
use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use serde_json::json;

use super::Route;
use crate::access::Access;
use crate::{Answer, Api, ApiError};

pub fn routes() -> Vec<Route> {
    vec![
        Route::open(
            "GET /me",
            Access::SignedIn,
            "The caller and their permissions",
            me,
        ),
        Route::new("GET /users", "users:read", "List users", list),
        Route::new("GET /users/{id}", "users:read", "Show a user", show),
        Route::new(
            "POST /users/{id}/archive",
            "users:write",
            "Shut a user out, and stop their runs at the next call",
            archive,
        ),
        Route::new(
            "POST /users/{id}/restore",
            "users:write",
            "Undo archiving",
            restore,
        ),
        Route::new(
            "GET /roles/builtin",
            "roles:read",
            "List the built-in roles",
            built_in_roles,
        ),
        Route::new(
            "GET /audit",
            "audit:read",
            "Audit records, newest first",
            audit,
        )
        .query(&["user", "plugin", "outcome", "action", "before", "limit"]),
    ]
}

impl Api {
    pub async fn archive(&self, id: &str, by: &User) -> Result<(), Refusal> {
        if by.id == id {
            return Err(Refusal::Conflict(
                "you could not undo archiving yourself; ask another administrator".into(),
            ));
        }
        Ok(self.store.set_user_archived(id, true).await?)
    }
}

async fn profile(api: &Api, id: &str) -> Result<Profile, ApiError> {
    api.store
        .profile(id)
        .await?
        .ok_or_else(|| ApiError::missing("user; `airlock user list` shows their IDs"))
}

async fn me(State(api): State<Api>, Extension(user): Extension<User>) -> Answer {
    Ok(Json(
        json!({ "user": profile(&api, &user.id).await?, "permissions": user.role.permissions }),
    ))
}

async fn list(State(api): State<Api>) -> Answer {
    Ok(Json(json!({ "users": api.store.profiles().await? })))
}

async fn show(State(api): State<Api>, Path(id): Path<String>) -> Answer<Profile> {
    profile(&api, &id).await.map(Json)
}

async fn archive(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Answer<Profile> {
    api.archive(&id, &user).await?;
    profile(&api, &id).await.map(Json)
}

async fn restore(State(api): State<Api>, Path(id): Path<String>) -> Answer<Profile> {
    api.store.set_user_archived(&id, false).await?;
    profile(&api, &id).await.map(Json)
}

async fn built_in_roles() -> Answer {
    let describe = |Role { name, permissions }| json!({ "role_id": format!("builtin:{name}"), "name": name, "permissions": permissions, "created_at": "", "updated_at": "", "created_by": "system" });
    Ok(Json(json!({ "roles": Role::built_in().map(describe) })))
}

async fn audit(State(api): State<Api>, Query(filter): Query<AuditFilter>) -> Answer {
    Ok(Json(
        json!({ "records": api.store.search_audit(&filter).await? }),
    ))
}
