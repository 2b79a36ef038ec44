//! What the coding agents below one run have cost.

use airlock_protocol::AuditEntry;
use airlock_types::{RunId, WorkflowId};
use anyhow::Result;
use sqlx::{AnyConnection, Row};

use crate::Store;

/// Converts dollars to the whole millionths that the store counts in.
fn to_millionths(dollars: f64) -> i64 {
    (dollars * 1e6).round() as i64
}

pub(crate) fn to_dollars(millionths: i64) -> f64 {
    millionths as f64 / 1e6
}

/// What one agent has cost, or has set aside.
pub struct Spend {
    /// The run that called the agent.
    pub run_id: RunId,
    /// The amount, in US dollars.
    pub dollars: f64,
}

impl Store {
    /// Sets aside `wanted` dollars for a call, or what is left of `total`, and gives that amount.
    ///
    /// Agents that start at once take turns here, so together they never get more than the total.
    pub async fn reserve_spend(
        &self,
        entry: &AuditEntry,
        wanted: f64,
        total: Option<f64>,
    ) -> Result<f64> {
        let mut transaction = self.exclusively(&format!("spend:{}", entry.root)).await?;
        // This drops what an earlier attempt set aside, and gives the sum a row to start from.
        write_spend(&mut transaction, entry, 0).await?;
        let statement = "SELECT CAST(SUM(amount) AS BIGINT) FROM agent_spend WHERE root = $1";
        let claimed: i64 = sqlx::query_scalar(statement)
            .bind(entry.root.as_str())
            .fetch_one(&mut *transaction)
            .await?;
        let total = total.map_or(i64::MAX, to_millionths);
        let left = total.saturating_sub(claimed);
        let granted = to_millionths(wanted).min(left).max(0);
        write_spend(&mut transaction, entry, granted).await?;
        transaction.commit().await?;
        Ok(to_dollars(granted))
    }

    /// Lists what each agent below `root` has cost or has set aside.
    pub async fn spend_of(&self, root: &WorkflowId) -> Result<Vec<Spend>> {
        let rows = sqlx::query("SELECT run_id, amount FROM agent_spend WHERE root = $1")
            .bind(root.as_str())
            .fetch_all(&self.readers)
            .await?;
        let mut spend = Vec::new();
        for row in &rows {
            let run_id: String = row.try_get("run_id")?;
            let dollars = to_dollars(row.try_get("amount")?);
            spend.push(Spend {
                run_id: run_id.into(),
                dollars,
            });
        }
        Ok(spend)
    }

    /// Records what a call did cost, in place of what was set aside for it.
    pub async fn settle_spend(&self, entry: &AuditEntry, dollars: f64) -> Result<()> {
        let mut connection = self.writer.acquire().await?;
        write_spend(&mut connection, entry, to_millionths(dollars)).await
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

#[cfg(test)]
mod tests {
    use crate::testing::{entry, new_store};

    #[tokio::test]
    async fn agents_that_start_together_share_out_the_whole_budget() {
        let store = new_store().await;
        let reserve = async |call| {
            store
                .reserve_spend(&entry(call), 5.0, Some(7.0))
                .await
                .unwrap()
        };

        let mut granted = futures::future::join_all([reserve(1), reserve(2), reserve(3)]).await;
        granted.sort_by(f64::total_cmp);
        assert_eq!(granted, [0.0, 2.0, 5.0]);
    }

    #[tokio::test]
    async fn what_an_agent_did_not_spend_is_left_for_the_next() {
        let store = new_store().await;
        store
            .reserve_spend(&entry(1), 5.0, Some(5.0))
            .await
            .unwrap();
        store.settle_spend(&entry(1), 1.5).await.unwrap();

        let granted = store.reserve_spend(&entry(2), 5.0, Some(5.0)).await;
        assert_eq!(granted.unwrap(), 3.5);
    }
}
