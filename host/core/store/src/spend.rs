//! What the coding agents below one run have cost.

use airlock_protocol::AuditEntry;
use airlock_types::WorkflowId;
use anyhow::Result;
use sqlx::AnyConnection;

use crate::Store;

fn millionths(dollars: f64) -> i64 {
    (dollars * 1e6).round() as i64
}

impl Store {
    /// Sets aside `wanted` dollars, or what is left of `total`, and gives that. Agents that start at
    /// once take turns here, so together they never get more than the total.
    pub async fn reserve_spend(
        &self,
        entry: &AuditEntry,
        wanted: f64,
        total: Option<f64>,
    ) -> Result<f64> {
        let mut transaction = self.exclusively(&format!("spend:{}", entry.root)).await?;
        write_spend(&mut transaction, entry, 0).await?;
        let claimed: i64 = sqlx::query_scalar(
            "SELECT CAST(SUM(amount) AS BIGINT) FROM agent_spend WHERE root = $1",
        )
        .bind(entry.root.as_str())
        .fetch_one(&mut *transaction)
        .await?;
        let granted = total
            .map_or(i64::MAX, millionths)
            .saturating_sub(claimed)
            .min(millionths(wanted))
            .max(0);
        write_spend(&mut transaction, entry, granted).await?;
        Ok(transaction.commit().await.map(|()| granted as f64 / 1e6)?)
    }

    /// In dollars, by Temporal's run ID.
    pub async fn spend_of(&self, root: &WorkflowId) -> Result<Vec<(String, f64)>> {
        let list = sqlx::query_as("SELECT run_id, amount FROM agent_spend WHERE root = $1")
            .bind(root.as_str());
        let rows: Vec<(String, i64)> = list.fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(run, amount)| (run, amount as f64 / 1e6))
            .collect())
    }

    pub async fn settle_spend(&self, entry: &AuditEntry, dollars: f64) -> Result<()> {
        write_spend(
            &mut *self.writer.acquire().await?,
            entry,
            millionths(dollars),
        )
        .await
    }
}

async fn write_spend(
    connection: &mut AnyConnection,
    entry: &AuditEntry,
    millionths: i64,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO agent_spend (root, run_id, call_number, amount) VALUES ($1, $2, $3, $4)
         ON CONFLICT (root, run_id, call_number) DO UPDATE SET amount = $4",
    )
    .bind(entry.root.as_str())
    .bind(entry.run_id.as_str())
    .bind(i64::from(entry.call_number))
    .bind(millionths)
    .execute(connection)
    .await?;
    Ok(())
}
