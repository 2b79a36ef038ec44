use airlock_policy::User;
use anyhow::Result;

use crate::{Store, now};

impl Store {
    /// Adds the user, or sets the role of one that exists.
    pub async fn save_user(&self, id: &str, role: &str) -> Result<()> {
        sqlx::query("INSERT INTO users (id, role) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET role = $2")
            .bind(id)
            .bind(role)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    pub async fn set_user_archived(&self, id: &str, archived: bool) -> Result<()> {
        sqlx::query("UPDATE users SET archived_at = $2 WHERE id = $1")
            .bind(id)
            .bind(archived.then(now))
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}

/// A user that the store does not know has no rights.
pub(crate) fn user_from(id: &str, role: Option<String>, archived_at: Option<i64>) -> User {
    User { id: id.to_owned(), archived: role.is_none() || archived_at.is_some(), role: role.unwrap_or_default() }
}
