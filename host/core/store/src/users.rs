use airlock_policy::{PluginStanding, Role, User};
use airlock_types::{Digest, UserId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Store, identifier, new_id, now, time};

/// The issuer of the users that Airlock makes itself: the local one, and those of API tokens.
pub const OWN_ISSUER: &str = "airlock";

/// A user, in the shape of Seizu's API.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub user_id: UserId,
    #[serde(flatten)]
    pub identity: Identity,
    #[schemars(with = "String")]
    pub created_at: DateTime<Utc>,
    #[schemars(with = "String")]
    pub last_login: DateTime<Utc>,
    #[schemars(with = "Option<String>")]
    pub archived_at: Option<DateTime<Utc>>,
    #[schemars(with = "Option<String>")]
    pub role_seen_at: Option<DateTime<Utc>>,
}

/// What a token says of its bearer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub iss: String,
    pub sub: String,
    pub email: Option<String>,
    pub display_name: Option<String>,
    pub preferred_username: Option<String>,
    pub role: String,
}

impl Profile {
    /// What people know them by.
    pub fn name(&self) -> &str {
        self.identity
            .email
            .as_ref()
            .or(self.identity.preferred_username.as_ref())
            .unwrap_or(&self.identity.sub)
    }
}

impl Store {
    /// Adds one of Airlock's own users, or sets its role.
    pub async fn save_user(&self, id: &UserId, role: &str) -> Result<()> {
        sqlx::query(
            "INSERT INTO users (id, subject, username, role, created_at, last_login) VALUES ($1, $1, $1, $2, $3, $3)
             ON CONFLICT (id) DO UPDATE SET role = $2",
        )
        .bind(id.as_str())
        .bind(role)
        .bind(now())
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Creates or refreshes the user behind a token that was issued at `issued`. An older token
    /// never brings an older role back.
    pub async fn sign_in(&self, identity: &Identity, issued: DateTime<Utc>) -> Result<Profile> {
        let Identity {
            iss,
            sub,
            email,
            display_name,
            preferred_username,
            role,
        } = identity;
        let find = || {
            sqlx::query("SELECT * FROM users WHERE issuer = $1 AND subject = $2")
                .bind(iss)
                .bind(sub)
        };
        let known = find()
            .fetch_optional(&self.readers)
            .await?
            .as_ref()
            .map(read_profile)
            .transpose()?;
        let is_current = |known: &Profile| {
            known.role_seen_at > Some(issued)
                || (known.role_seen_at == Some(issued) && known.identity == *identity)
        };
        if let Some(known) = known.filter(is_current) {
            return Ok(known);
        }
        sqlx::query(
            "INSERT INTO users (id, issuer, subject, email, display_name, username, role, role_seen_at, created_at, last_login)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
             ON CONFLICT (issuer, subject) DO UPDATE
             SET email = $4, display_name = $5, username = $6, role = $7, role_seen_at = $8, last_login = $9
             WHERE users.role_seen_at <= $8",
        )
        .bind(new_id())
        .bind(iss)
        .bind(sub)
        .bind(email.clone())
        .bind(display_name.clone())
        .bind(preferred_username.clone())
        .bind(role)
        .bind(issued.timestamp_millis())
        .bind(now())
        .execute(&self.writer)
        .await?;
        read_profile(&find().fetch_one(&self.readers).await?)
    }

    pub async fn profile(&self, id: &UserId) -> Result<Option<Profile>> {
        sqlx::query("SELECT * FROM users WHERE id = $1")
            .bind(id.as_str())
            .fetch_optional(&self.readers)
            .await?
            .as_ref()
            .map(read_profile)
            .transpose()
    }

    pub async fn profiles(&self) -> Result<Vec<Profile>> {
        sqlx::query("SELECT * FROM users ORDER BY created_at, id")
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_profile)
            .collect()
    }

    pub async fn set_user_archived(&self, id: &UserId, archived: bool) -> Result<()> {
        let update = sqlx::query("UPDATE users SET archived_at = $2 WHERE id = $1")
            .bind(id.as_str())
            .bind(archived.then(now));
        Ok(update.execute(&self.writer).await.map(drop)?)
    }

    pub async fn role(&self, name: &str) -> Result<Role> {
        if Role::is_built_in(name) {
            return Ok(Role::new(name, Vec::new()));
        }
        let stored =
            sqlx::query_scalar("SELECT body FROM documents WHERE kind = 'role' AND name = $1")
                .bind(name);
        let body: Option<String> = stored.fetch_optional(&self.readers).await?;
        let mut body: serde_json::Value =
            serde_json::from_str(body.as_deref().unwrap_or(r#"{"permissions": []}"#))?;
        Ok(Role::new(
            name,
            serde_json::from_value(body["permissions"].take())?,
        ))
    }

    /// What the gate in an activity reads, in one query as it runs on every call. A user that the
    /// store does not know counts as archived.
    pub async fn standing(
        &self,
        user: &UserId,
        plugin: Option<(&str, &Digest)>,
    ) -> Result<(User, PluginStanding)> {
        type Time = Option<i64>;
        let (role, archived_at, role_seen_at, approved_at, disabled_at): (
            Option<String>,
            Time,
            Time,
            Time,
            Time,
        ) = sqlx::query_as(
            "SELECT (SELECT role FROM users WHERE id = $1),
                    (SELECT archived_at FROM users WHERE id = $1),
                    (SELECT role_seen_at FROM users WHERE id = $1),
                    (SELECT approved_at FROM approvals WHERE digest = $2),
                    (SELECT disabled_at FROM plugins WHERE name = $3)",
        )
        .bind(user.as_str())
        .bind(plugin.map_or("", |(_, digest)| &digest.0))
        .bind(plugin.map_or("", |(name, _)| name))
        .fetch_one(&self.readers)
        .await?;
        let user = User {
            id: user.to_owned(),
            archived: role.is_none() || archived_at.is_some(),
            role: self.role(&role.unwrap_or_default()).await?,
            role_age: role_seen_at
                .map(|seen| (Utc::now() - time(seen)).to_std().unwrap_or_default()),
        };
        Ok((
            user,
            PluginStanding {
                approved: approved_at.is_some(),
                disabled: disabled_at.is_some(),
            },
        ))
    }
}

pub(crate) fn read_profile(row: &AnyRow) -> Result<Profile> {
    let optional_time = |column| row.try_get::<Option<i64>, _>(column).map(|at| at.map(time));
    Ok(Profile {
        user_id: identifier(row, "id")?,
        identity: Identity {
            iss: row.try_get("issuer")?,
            sub: row.try_get("subject")?,
            email: row.try_get("email")?,
            display_name: row.try_get("display_name")?,
            preferred_username: row.try_get("username")?,
            role: row.try_get("role")?,
        },
        created_at: time(row.try_get("created_at")?),
        last_login: time(row.try_get("last_login")?),
        archived_at: optional_time("archived_at")?,
        role_seen_at: optional_time("role_seen_at")?,
    })
}
