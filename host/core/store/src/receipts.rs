//! The signed receipts of fixes, and the records that they are made from.

use std::collections::BTreeMap;

use airlock_protocol::AuditEntry;
use airlock_types::{Repository, WorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::audit::read_record;
use crate::spend::to_dollars;
use crate::{AuditRecord, Store, identifier, now};

/// The receipt of one fix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The run that asked for it.
    pub workflow_id: WorkflowId,
    /// The repository that was fixed.
    pub repository: String,
    /// The commit that was pushed, if one was.
    pub commit: Option<String>,
    /// The DSSE envelope, as JSON.
    pub envelope: String,
}

/// What one run did in a stretch of time.
pub struct Work {
    /// Its calls that were allowed, oldest first.
    pub allowed: Vec<AuditRecord>,
    /// What its agents have cost.
    pub spend_usd: f64,
}

impl Store {
    /// Keeps the receipt that a call has made, in place of one from an earlier attempt.
    pub async fn put_receipt(&self, entry: &AuditEntry, receipt: &Receipt) -> Result<()> {
        sqlx::query(
            "INSERT INTO receipts (run_id, call_number, root, workflow_id,
                                   repository, commit_id, issued_at, envelope)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (run_id, call_number) DO UPDATE SET issued_at = $7, envelope = $8",
        )
        .bind(entry.run_id.as_str())
        .bind(i64::from(entry.call_number))
        .bind(entry.root.as_str())
        .bind(receipt.workflow_id.as_str())
        .bind(&receipt.repository)
        .bind(receipt.commit.clone())
        .bind(now())
        .bind(&receipt.envelope)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Lists the receipts of a run and of all runs below it, oldest first.
    pub async fn receipts_of(&self, run: &WorkflowId) -> Result<Vec<Receipt>> {
        let statement = "
            SELECT * FROM receipts
            WHERE root = $1 OR SUBSTR(workflow_id || ':', 1, LENGTH($2)) = $2 ORDER BY issued_at";
        let rows = sqlx::query(statement)
            .bind(run.as_str())
            .bind(format!("{run}:"))
            .fetch_all(&self.readers)
            .await?;
        rows.iter().map(read_receipt).collect()
    }

    /// Finds the newest receipt of a pushed commit.
    pub async fn receipt_of_commit(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<Option<Receipt>> {
        let statement = "
            SELECT * FROM receipts WHERE commit_id = $1 AND LOWER(repository) = LOWER($2)
            ORDER BY issued_at DESC LIMIT 1";
        let row = sqlx::query(statement)
            .bind(commit)
            .bind(repository.as_str())
            .fetch_optional(&self.readers)
            .await?;
        row.as_ref().map(read_receipt).transpose()
    }

    /// Gives what one run below `root` has done after a time.
    pub async fn work_of(
        &self,
        root: &WorkflowId,
        run: &WorkflowId,
        after: DateTime<Utc>,
    ) -> Result<Work> {
        let statement = "
            SELECT audit.*, agent_spend.amount FROM audit LEFT JOIN agent_spend
                ON agent_spend.root = audit.root AND agent_spend.run_id = audit.run_id
                AND agent_spend.call_number = audit.call_number
            WHERE audit.root = $1 AND workflow_id = $2 AND recorded_at > $3 AND outcome = 'allowed'
            ORDER BY recorded_at, audit.call_number";
        let rows = sqlx::query(statement)
            .bind(root.as_str())
            .bind(run.as_str())
            .bind(after.timestamp_millis())
            .fetch_all(&self.readers)
            .await?;
        // A call can have several records, and its spend counts once.
        let mut millionths_by_call = BTreeMap::new();
        for row in &rows {
            let run_id: String = row.try_get("run_id")?;
            let call_number: i64 = row.try_get("call_number")?;
            let amount: Option<i64> = row.try_get("amount")?;
            millionths_by_call.insert((run_id, call_number), amount.unwrap_or_default());
        }
        Ok(Work {
            allowed: rows.iter().map(read_record).collect::<Result<_>>()?,
            spend_usd: to_dollars(millionths_by_call.values().sum()),
        })
    }
}

fn read_receipt(row: &AnyRow) -> Result<Receipt> {
    Ok(Receipt {
        workflow_id: identifier(row, "workflow_id")?,
        repository: row.try_get("repository")?,
        commit: row.try_get("commit_id")?,
        envelope: row.try_get("envelope")?,
    })
}
