//! What plugins keep from one run to the next.

use airlock_types::PluginName;
use anyhow::Result;

use crate::Store;

impl Store {
    pub async fn state(&self, plugin: &PluginName, key: &str) -> Result<Option<String>> {
        let read =
            sqlx::query_scalar("SELECT value FROM plugin_state WHERE plugin = $1 AND name = $2");
        Ok(read
            .bind(plugin.as_str())
            .bind(key)
            .fetch_optional(&self.readers)
            .await?)
    }

    /// False if the key is new, and the plugin has `max_keys` already.
    pub async fn put_state(
        &self,
        plugin: &PluginName,
        key: &str,
        value: &str,
        max_keys: i64,
    ) -> Result<bool> {
        let write = sqlx::query(
            "INSERT INTO plugin_state (plugin, name, value) SELECT $1, $2, $3
             WHERE (SELECT COUNT(*) FROM plugin_state WHERE plugin = $1 AND name <> $2) < $4
             ON CONFLICT (plugin, name) DO UPDATE SET value = $3",
        );
        Ok(write
            .bind(plugin.as_str())
            .bind(key)
            .bind(value)
            .bind(max_keys)
            .execute(&self.writer)
            .await?
            .rows_affected()
            > 0)
    }

    pub async fn remove_state(&self, plugin: &PluginName, key: &str) -> Result<()> {
        let remove = sqlx::query("DELETE FROM plugin_state WHERE plugin = $1 AND name = $2");
        Ok(remove
            .bind(plugin.as_str())
            .bind(key)
            .execute(&self.writer)
            .await
            .map(drop)?)
    }
}
