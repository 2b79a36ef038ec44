//! API tokens. Only a hash is kept, so the store holds no secret.

use airlock_types::UserId;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::users::read_profile;
use crate::{Profile, Store, new_id, now, time};

/// Tells an API token from a JWT, and lets scanners find one that has leaked.
pub const TOKEN_PREFIX: &str = "airlock_";

#[derive(Debug, Serialize)]
pub struct Token {
    pub id: String,
    pub user_id: UserId,
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

pub fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub(crate) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Store {
    /// Gives its ID, and the secret, which cannot be read again.
    pub async fn create_token(&self, user: &UserId) -> Result<(String, String)> {
        let (id, secret) = (new_id(), format!("{TOKEN_PREFIX}{}", new_secret()));
        let insert = sqlx::query(
            "INSERT INTO tokens (id, sha256, user_id, created_at) VALUES ($1, $2, $3, $4)",
        );
        insert
            .bind(&id)
            .bind(hash(&secret))
            .bind(user.as_str())
            .bind(now())
            .execute(&self.writer)
            .await?;
        Ok((id, secret))
    }

    /// False if there is no such token.
    pub async fn revoke_token(&self, id: &str) -> Result<bool> {
        let update =
            sqlx::query("UPDATE tokens SET revoked_at = COALESCE(revoked_at, $2) WHERE id = $1")
                .bind(id)
                .bind(now());
        Ok(update.execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let rows: Vec<(String, String, i64, Option<i64>)> = sqlx::query_as(
            "SELECT id, user_id, created_at, revoked_at FROM tokens ORDER BY created_at",
        )
        .fetch_all(&self.readers)
        .await?;
        Ok(rows
            .into_iter()
            .map(|(id, user_id, created, revoked)| Token {
                id,
                user_id: user_id.into(),
                created_at: time(created),
                revoked_at: revoked.map(time),
            })
            .collect())
    }

    pub async fn bearer_of(&self, secret: &str) -> Result<Option<Profile>> {
        let find = sqlx::query(
            "SELECT users.* FROM tokens JOIN users ON users.id = tokens.user_id WHERE sha256 = $1 AND revoked_at IS NULL",
        );
        find.bind(hash(secret))
            .fetch_optional(&self.readers)
            .await?
            .as_ref()
            .map(read_profile)
            .transpose()
    }
}
