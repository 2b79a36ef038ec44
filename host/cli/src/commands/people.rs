//! Users and their tokens.

use airlock_policy::Role;
use airlock_store::{Kind, Profile, Store};
use airlock_types::UserId;
use airlock_types::names::check_snake;
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::arguments::{Token, User};
use crate::client::Client;
use crate::output::{note, report, table};

pub async fn user(client: &Client, command: User, as_json: bool) -> Result<()> {
    let mut users = all(client).await?;
    if let User::Archive { user } | User::Restore { user } = &command {
        let verb = if matches!(command, User::Archive { .. }) {
            "archive"
        } else {
            "restore"
        };
        users = vec![
            client
                .post(&["users", &find(&users, user)?.user_id, verb], &())
                .await?,
        ];
    }
    let row = |user: &Profile| {
        [
            user.user_id.as_str(),
            user.name(),
            &user.identity.role,
            if user.archived_at.is_some() {
                "archived"
            } else {
                "active"
            },
        ]
        .map(str::to_owned)
    };
    report(as_json, &users, |users| {
        table(["ID", "NAME", "ROLE", "STATE"], users.iter().map(row))
    })
}

pub async fn all(client: &Client) -> Result<Vec<Profile>> {
    Ok(serde_json::from_value(
        client.get::<Value>(&["users"], &[]).await?["users"].take(),
    )?)
}

pub fn find<'a>(users: &'a [Profile], wanted: &str) -> Result<&'a Profile> {
    let is_named = |user: &&Profile| {
        [&user.identity.email, &user.identity.preferred_username]
            .into_iter()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(wanted))
    };
    match (
        users.iter().find(|user| user.user_id.as_str() == wanted),
        Vec::from_iter(users.iter().filter(is_named)).as_slice(),
    ) {
        (Some(user), _) | (None, &[user]) => Ok(user),
        (None, found) => bail!(
            "{} users are called {wanted:?}; give an ID from `airlock user list`",
            found.len()
        ),
    }
}

/// Works on the store itself, so that there can be a first administrator.
pub async fn token(store: &Store, command: Token, as_json: bool) -> Result<()> {
    match command {
        Token::Create { name, role } => {
            check_snake("the name", &name).map_err(|reason| anyhow!(reason))?;
            let user = UserId::from(format!("token:{name}"));
            let known = store
                .profile(&user)
                .await?
                .map(|profile| profile.identity.role);
            let role = role.or(known).unwrap_or_else(|| "seizu-viewer".into());
            let is_stored = store
                .find(Kind::Role, &role)
                .await?
                .iter()
                .any(|found| found.name == role);
            ensure!(
                Role::is_built_in(&role) || is_stored,
                "there is no role {role:?}; the built-in ones are {}",
                Role::built_in().map(|role| role.name).join(", ")
            );
            store.save_user(&user, &role).await?;
            let (id, token) = store.create_token(&user).await?;
            note(&format!(
                "token {id} acts as {user}, with the role {role}; it is not shown again"
            ));
            report(
                as_json,
                &json!({ "id": id, "user_id": user, "role": role, "token": token }),
                |_| token.clone(),
            )
        }
        Token::List => report(as_json, &store.tokens().await?, |tokens| {
            let row = |token: &airlock_store::Token| {
                [
                    token.id.clone(),
                    token.user_id.to_string(),
                    token.created_at.date_naive().to_string(),
                    if token.revoked_at.is_some() {
                        "revoked"
                    } else {
                        "active"
                    }
                    .into(),
                ]
            };
            table(["ID", "USER", "CREATED", "STATE"], tokens.iter().map(row))
        }),
        Token::Revoke { id } => {
            ensure!(
                store.revoke_token(&id).await?,
                "there is no token with that ID; `airlock token list` shows them"
            );
            report(as_json, &json!({ "id": id, "revoked": true }), |_| {
                format!("token {id} is revoked")
            })
        }
    }
}
