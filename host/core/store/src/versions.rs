//! Reads a document's history.

use airlock_types::Actor;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::columns::json_in;
use crate::documents::keyed;
use crate::{Key, Store, identifier, time};

/// One version of a document.
#[derive(Debug, Clone)]
pub struct Version {
    /// Its number, which counts from 1.
    pub version: i64,
    /// Its content.
    pub body: Value,
    /// When it was made.
    pub created_at: DateTime<Utc>,
    /// Who made it.
    pub created_by: Actor,
    /// Why it was made.
    pub comment: Option<String>,
}

impl Store {
    /// Lists the versions of a document, newest first.
    pub async fn versions(&self, key: &Key) -> Result<Vec<Version>> {
        let statement = "
            SELECT * FROM document_versions
            WHERE kind = $1 AND parent = $2 AND id = $3 ORDER BY version DESC";
        let rows = keyed(statement, key).fetch_all(&self.readers).await?;
        rows.iter().map(read_version).collect()
    }

    /// Lists the versions as [`Self::versions`] does, but with null in place of each body.
    pub async fn version_stamps(&self, key: &Key) -> Result<Vec<Version>> {
        let statement = "
            SELECT version, created_at, created_by, comment, 'null' AS body FROM document_versions
            WHERE kind = $1 AND parent = $2 AND id = $3 ORDER BY version DESC";
        let rows = keyed(statement, key).fetch_all(&self.readers).await?;
        rows.iter().map(read_version).collect()
    }

    /// Finds one version of a document by its number.
    pub async fn version(&self, key: &Key, number: i64) -> Result<Option<Version>> {
        let statement = "
            SELECT * FROM document_versions
            WHERE kind = $1 AND parent = $2 AND id = $3 AND version = $4";
        let row = keyed(statement, key)
            .bind(number)
            .fetch_optional(&self.readers)
            .await?;
        row.as_ref().map(read_version).transpose()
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
