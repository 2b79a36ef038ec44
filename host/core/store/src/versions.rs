//! Reads a document's history.

use airlock_types::Actor;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::documents::{json_in, keyed};
use crate::{Key, Store, identifier, time};

#[derive(Debug, Clone)]
pub struct Version {
    pub version: i64,
    pub body: Value,
    pub created_at: DateTime<Utc>,
    pub created_by: Actor,
    pub comment: Option<String>,
}

impl Store {
    /// Newest first.
    pub async fn versions(&self, key: &Key) -> Result<Vec<Version>> {
        let list = "SELECT * FROM document_versions WHERE kind = $1 AND parent = $2 AND id = $3 ORDER BY version DESC";
        keyed(list, key)
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_version)
            .collect()
    }

    /// Like `versions`, with null for each body.
    pub async fn version_stamps(&self, key: &Key) -> Result<Vec<Version>> {
        let list =
            "SELECT version, created_at, created_by, comment, 'null' AS body FROM document_versions
                    WHERE kind = $1 AND parent = $2 AND id = $3 ORDER BY version DESC";
        keyed(list, key)
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_version)
            .collect()
    }

    pub async fn version(&self, key: &Key, number: i64) -> Result<Option<Version>> {
        let one = "SELECT * FROM document_versions WHERE kind = $1 AND parent = $2 AND id = $3 AND version = $4";
        keyed(one, key)
            .bind(number)
            .fetch_optional(&self.readers)
            .await?
            .as_ref()
            .map(read_version)
            .transpose()
    }
}

fn read_version(row: &AnyRow) -> Result<Version> {
    Ok(Version {
        version: row.try_get("version")?,
        body: json_in(row, "body")?,
        created_at: time(row.try_get("created_at")?),
        created_by: identifier(row, "created_by")?,
        comment: row.try_get("comment")?,
    })
}
