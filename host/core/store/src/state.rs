//! What plugins keep from one run to the next.

use airlock_protocol::AuditEntry;
use airlock_types::PluginName;
use anyhow::Result;
use sqlx::{Any, AnyConnection, Transaction};

use crate::Store;
use crate::connection::Dialect;

const READ: &str = "SELECT value FROM plugin_state WHERE plugin = $1 AND name = $2";

const LIST: &str = "
    SELECT name, value FROM plugin_state
    WHERE plugin = $1 AND name >= $2 AND name > $3 AND SUBSTR(name, 1, LENGTH($2)) = $2
    ORDER BY name LIMIT $4";
/// Postgres orders text by the database's language, unless it is told to order its bytes.
const LIST_IN_POSTGRES: &str = r#"
    SELECT name, value FROM plugin_state
    WHERE plugin = $1 AND name COLLATE "C" > $3 AND SUBSTR(name, 1, LENGTH($2)) = $2
    ORDER BY name COLLATE "C" LIMIT $4"#;

/// A change to one key of a plugin's state.
pub struct StateWrite<'a> {
    /// Whose state it is.
    pub plugin: &'a PluginName,
    /// The key to change.
    pub key: &'a str,
    /// Its new value, as JSON. None removes the key.
    pub value: Option<&'a str>,
    /// How many keys the plugin may have.
    pub max_keys: i64,
}

/// What became of a write.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    /// It took effect.
    Applied,
    /// The key is new, and the plugin has as many as it may.
    TooManyKeys,
}

/// What became of a write that depended on the key's value.
#[derive(Debug, PartialEq, Eq)]
pub enum Swap {
    /// The key held what was expected.
    Matched(Written),
    /// Nothing was written, as the key holds this instead.
    Found(Option<String>),
}

impl Store {
    /// Reads one key of a plugin's state, as JSON.
    pub async fn state(&self, plugin: &PluginName, key: &str) -> Result<Option<String>> {
        let read = sqlx::query_scalar(READ).bind(plugin.as_str()).bind(key);
        Ok(read.fetch_optional(&self.readers).await?)
    }

    /// Lists the keys with a prefix that come after `after`, each with its value, in the order of
    /// their bytes.
    pub async fn list_state(
        &self,
        plugin: &PluginName,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, String)>> {
        let statement = match self.dialect {
            Dialect::Sqlite => LIST,
            Dialect::Postgres => LIST_IN_POSTGRES,
        };
        let list = sqlx::query_as(statement)
            .bind(plugin.as_str())
            .bind(prefix)
            .bind(after)
            .bind(i64::from(limit));
        Ok(list.fetch_all(&self.readers).await?)
    }

    /// Writes or removes one key of a plugin's state.
    pub async fn write_state(&self, write: &StateWrite<'_>) -> Result<Written> {
        let mut transaction = self.lock_state(write.plugin).await?;
        let written = write.apply(&mut transaction).await?;
        transaction.commit().await?;
        Ok(written)
    }

    /// Makes a write if `is_expected` accepts the key's value. A `call` takes effect only once.
    pub async fn swap_state(
        &self,
        write: &StateWrite<'_>,
        call: &AuditEntry,
        is_expected: impl FnOnce(Option<&str>) -> bool,
    ) -> Result<Swap> {
        let mut transaction = self.lock_state(write.plugin).await?;
        // Every return before the commit takes this row back.
        let noted = sqlx::query(
            "INSERT INTO plugin_state_swaps (run_id, call_number, root) VALUES ($1, $2, $3)
             ON CONFLICT (run_id, call_number) DO NOTHING",
        )
        .bind(call.run_id.as_str())
        .bind(i64::from(call.call_number))
        .bind(call.root.as_str())
        .execute(&mut *transaction)
        .await?;
        if noted.rows_affected() == 0 {
            return Ok(Swap::Matched(Written::Applied));
        }
        let read = sqlx::query_scalar(READ)
            .bind(write.plugin.as_str())
            .bind(write.key);
        let found: Option<String> = read.fetch_optional(&mut *transaction).await?;
        if !is_expected(found.as_deref()) {
            return Ok(Swap::Found(found));
        }
        let written = write.apply(&mut transaction).await?;
        if written == Written::Applied {
            transaction.commit().await?;
        }
        Ok(Swap::Matched(written))
    }

    async fn lock_state(&self, plugin: &PluginName) -> Result<Transaction<'static, Any>> {
        self.exclusively(&format!("state:{plugin}")).await
    }
}

impl StateWrite<'_> {
    async fn apply(&self, connection: &mut AnyConnection) -> Result<Written> {
        let Some(value) = self.value else {
            sqlx::query("DELETE FROM plugin_state WHERE plugin = $1 AND name = $2")
                .bind(self.plugin.as_str())
                .bind(self.key)
                .execute(connection)
                .await?;
            return Ok(Written::Applied);
        };
        let put = sqlx::query(
            "INSERT INTO plugin_state (plugin, name, value) SELECT $1, $2, $3
             WHERE (SELECT COUNT(*) FROM plugin_state WHERE plugin = $1 AND name <> $2) < $4
             ON CONFLICT (plugin, name) DO UPDATE SET value = $3",
        )
        .bind(self.plugin.as_str())
        .bind(self.key)
        .bind(value)
        .bind(self.max_keys)
        .execute(connection)
        .await?;
        if put.rows_affected() == 0 {
            return Ok(Written::TooManyKeys);
        }
        Ok(Written::Applied)
    }
}
