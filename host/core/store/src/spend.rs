//! What coding agents have cost, below one run and in one month.

use airlock_protocol::AuditEntry;
use airlock_types::{RunId, WorkflowId};
use anyhow::Result;
use chrono::Utc;
use sqlx::{AnyConnection, Row};

use crate::Store;

const LOCK: &str = "spend";

/// Converts dollars to the whole millionths that the store counts in.
pub(crate) fn to_millionths(dollars: f64) -> i64 {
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

/// The most that agents may cost together, in US dollars.
#[derive(Debug, Clone, Copy, Default)]
pub struct SpendCaps {
    /// Those below one root.
    pub run: Option<f64>,
    /// All in one calendar month, in UTC.
    pub month: Option<f64>,
}

impl Store {
    /// Sets aside `wanted` dollars for a call, or what the caps leave, and gives that amount.
    ///
    /// Agents that start at once take turns here, so together they never pass a cap.
    pub async fn reserve_spend(
        &self,
        entry: &AuditEntry,
        wanted: f64,
        caps: SpendCaps,
    ) -> Result<f64> {
        let mut transaction = self.exclusively(LOCK).await?;
        // This drops what an earlier attempt set aside, and gives the sum a row to start from.
        write_spend(&mut transaction, entry, 0).await?;
        let statement = "SELECT CAST(SUM(amount) AS BIGINT) FROM agent_spend WHERE root = $1";
        let of_run: i64 = sqlx::query_scalar(statement)
            .bind(entry.root.as_str())
            .fetch_one(&mut *transaction)
            .await?;
        let of_month = read_month(&mut transaction).await?;
        let left =
            |cap: Option<f64>, claimed| cap.map_or(i64::MAX, to_millionths).saturating_sub(claimed);
        let least_left = left(caps.run, of_run).min(left(caps.month, of_month));
        let granted = to_millionths(wanted).min(least_left).max(0);
        write_spend(&mut transaction, entry, granted).await?;
        if granted == 0 {
            // No agent begins, so the run must not look as if it had had one.
            sqlx::query(
                "DELETE FROM agent_spend WHERE root = $1 AND run_id = $2 AND call_number = $3",
            )
            .bind(entry.root.as_str())
            .bind(entry.run_id.as_str())
            .bind(i64::from(entry.call_number))
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        Ok(to_dollars(granted))
    }

    /// Gives what all agents have cost or have set aside in this month.
    pub async fn month_spend(&self) -> Result<f64> {
        let mut connection = self.readers.acquire().await?;
        Ok(to_dollars(read_month(&mut connection).await?))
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
        let mut transaction = self.exclusively(LOCK).await?;
        write_spend(&mut transaction, entry, to_millionths(dollars)).await?;
        Ok(transaction.commit().await?)
    }
}

fn this_month() -> String {
    Utc::now().format("%Y-%m").to_string()
}

async fn read_month(connection: &mut AnyConnection) -> Result<i64> {
    let amount = sqlx::query_scalar("SELECT amount FROM monthly_spend WHERE month = $1")
        .bind(this_month())
        .fetch_optional(connection)
        .await?;
    Ok(amount.unwrap_or_default())
}

/// Sets a call's amount. The month in which the call began bears the difference.
async fn write_spend(
    connection: &mut AnyConnection,
    entry: &AuditEntry,
    millionths: i64,
) -> Result<()> {
    let begin = "
        INSERT INTO agent_spend (root, run_id, call_number, amount, month) VALUES ($1, $2, $3, 0, $4)
        ON CONFLICT DO NOTHING";
    let charge_month = "
        INSERT INTO monthly_spend (month, amount)
        SELECT month, $4 - amount FROM agent_spend WHERE root = $1 AND run_id = $2 AND call_number = $3
        ON CONFLICT (month) DO UPDATE SET amount = monthly_spend.amount + excluded.amount";
    let set =
        "UPDATE agent_spend SET amount = $4 WHERE root = $1 AND run_id = $2 AND call_number = $3";
    let of_call = |statement: &'static str| {
        sqlx::query(statement)
            .bind(entry.root.as_str())
            .bind(entry.run_id.as_str())
            .bind(i64::from(entry.call_number))
    };
    of_call(begin)
        .bind(this_month())
        .execute(&mut *connection)
        .await?;
    of_call(charge_month)
        .bind(millionths)
        .execute(&mut *connection)
        .await?;
    of_call(set).bind(millionths).execute(connection).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Retained;
    use crate::testing::{entry, new_store};

    fn for_run(dollars: f64) -> SpendCaps {
        SpendCaps {
            run: Some(dollars),
            month: None,
        }
    }

    #[tokio::test]
    async fn a_months_cap_counts_runs_that_are_no_longer_kept() {
        let store = new_store().await;
        let caps = SpendCaps {
            run: None,
            month: Some(6.0),
        };
        store.reserve_spend(&entry(1), 5.0, caps).await.unwrap();
        store.settle_spend(&entry(1), 4.0).await.unwrap();
        store.remove(Retained::Audit, &entry(1).root).await.unwrap();

        assert_eq!(
            store.reserve_spend(&entry(2), 5.0, caps).await.unwrap(),
            2.0
        );
        assert_eq!(store.month_spend().await.unwrap(), 6.0);
    }

    #[tokio::test]
    async fn agents_that_start_together_share_out_the_whole_budget() {
        let store = new_store().await;
        let reserve = async |call| {
            store
                .reserve_spend(&entry(call), 5.0, for_run(7.0))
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
            .reserve_spend(&entry(1), 5.0, for_run(5.0))
            .await
            .unwrap();
        store.settle_spend(&entry(1), 1.5).await.unwrap();

        let granted = store.reserve_spend(&entry(2), 5.0, for_run(5.0)).await;
        assert_eq!(granted.unwrap(), 3.5);
    }
}
