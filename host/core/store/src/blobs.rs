use airlock_protocol::BlobReference;
use airlock_types::WorkflowId;
use anyhow::Result;

use crate::{Store, now};

#[derive(Debug, thiserror::Error)]
#[error(
    "a large value of this run is not in the store; it may be past AIRLOCK_KEEP_VALUES_DAYS, or newer than a backup that was restored"
)]
pub struct Removed;

impl Store {
    pub async fn put_blob(&self, reference: &BlobReference, body: &[u8]) -> Result<()> {
        sqlx::query(
            "INSERT INTO blobs (root, digest, stored_at, body) VALUES ($1, $2, $3, $4)
             ON CONFLICT (root, digest) DO NOTHING",
        )
        .bind(reference.root.as_str())
        .bind(&reference.digest)
        .bind(now())
        .bind(body)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// The first `max_bytes` of each patch that a run has taken, oldest first. Other values are JSON.
    pub async fn patches_of(
        &self,
        root: &WorkflowId,
        max_bytes: i32,
        limit: u32,
    ) -> Result<Vec<Vec<u8>>> {
        let list = sqlx::query_scalar(
            "SELECT SUBSTR(body, 1, $2) FROM blobs WHERE root = $1 AND SUBSTR(body, 1, 5) = $3 ORDER BY stored_at LIMIT $4",
        );
        Ok(list
            .bind(root.as_str())
            .bind(max_bytes)
            .bind(&b"diff "[..])
            .bind(i64::from(limit))
            .fetch_all(&self.readers)
            .await?)
    }

    pub async fn blob(&self, reference: &BlobReference) -> Result<Vec<u8>> {
        sqlx::query_scalar("SELECT body FROM blobs WHERE root = $1 AND digest = $2")
            .bind(reference.root.as_str())
            .bind(&reference.digest)
            .fetch_optional(&self.readers)
            .await?
            .ok_or_else(|| Removed.into())
    }
}
