//! A semaphore is a queue of tickets. A ticket holds a permit while fewer than its `permits` are
//! ahead of it, and as tickets only ever leave, it then keeps that permit.

use std::collections::HashMap;

use airlock_protocol::{Ticket, TicketHolder};
use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::columns::count_in;
use crate::{Store, identifier};

impl Store {
    /// Gives a ticket the last place in its queue, unless `capacity` places are taken.
    ///
    /// A ticket that has a place keeps it.
    pub async fn join_queue(&self, ticket: &Ticket, capacity: usize) -> Result<()> {
        let statement = "
            INSERT INTO semaphore_tickets
                (run_id, call_number, workflow_id, semaphore, permits, place)
            SELECT $1, $2, $3, $4, $5, COALESCE(MAX(place), 0) + 1
            FROM semaphore_tickets WHERE semaphore = $4 HAVING COUNT(*) < $6
            ON CONFLICT (run_id, call_number) DO NOTHING";
        let mut transaction = self.exclusively(&ticket.semaphore).await?;
        sqlx::query(statement)
            .bind(ticket.holder.run_id.as_str())
            .bind(i64::from(ticket.holder.call_number))
            .bind(ticket.holder.workflow_id.as_str())
            .bind(&ticket.semaphore)
            .bind(i64::from(ticket.permits))
            .bind(i64::try_from(capacity).unwrap_or(i64::MAX))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Takes a ticket out of its queue, which frees its permit if it holds one.
    pub async fn leave_queue(&self, holder: &TicketHolder) -> Result<()> {
        sqlx::query("DELETE FROM semaphore_tickets WHERE run_id = $1 AND call_number = $2")
            .bind(holder.run_id.as_str())
            .bind(i64::from(holder.call_number))
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    /// Notes the activity that waits for a ticket's turn, or that none does any longer.
    pub async fn set_waiter(
        &self,
        holder: &TicketHolder,
        task_token: Option<Vec<u8>>,
    ) -> Result<()> {
        sqlx::query(
            "UPDATE semaphore_tickets SET task_token = $3 WHERE run_id = $1 AND call_number = $2",
        )
        .bind(holder.run_id.as_str())
        .bind(i64::from(holder.call_number))
        .bind(task_token)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Lists who has a ticket for a semaphore, in order of arrival.
    pub async fn queue(&self, semaphore: &str) -> Result<Vec<TicketHolder>> {
        let statement = "
            SELECT workflow_id, run_id, call_number FROM semaphore_tickets
            WHERE semaphore = $1 ORDER BY place";
        let rows = sqlx::query(statement)
            .bind(semaphore)
            .fetch_all(&self.readers)
            .await?;
        rows.iter().map(read_holder).collect()
    }

    /// Counts the tickets of each semaphore that has any.
    pub async fn queue_lengths(&self) -> Result<HashMap<String, i64>> {
        let statement = "SELECT semaphore, COUNT(*) FROM semaphore_tickets GROUP BY semaphore";
        let lengths = sqlx::query_as(statement).fetch_all(&self.readers).await?;
        Ok(lengths.into_iter().collect())
    }

    /// Lists the tickets that hold a permit, each with the activity that still has to be told.
    pub async fn permit_holders(
        &self,
        semaphore: &str,
    ) -> Result<Vec<(TicketHolder, Option<Vec<u8>>)>> {
        let statement = "
            SELECT workflow_id, run_id, call_number, task_token
            FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY place) AS turn
                  FROM semaphore_tickets WHERE semaphore = $1) AS queue
            WHERE turn <= permits";
        let rows = sqlx::query(statement)
            .bind(semaphore)
            .fetch_all(&self.readers)
            .await?;
        let mut holders = Vec::new();
        for row in &rows {
            holders.push((read_holder(row)?, row.try_get("task_token")?));
        }
        Ok(holders)
    }
}

fn read_holder(row: &AnyRow) -> Result<TicketHolder> {
    Ok(TicketHolder {
        workflow_id: identifier(row, "workflow_id")?,
        run_id: identifier(row, "run_id")?,
        call_number: count_in(row, "call_number")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::new_store;

    fn holder(call_number: u32) -> TicketHolder {
        TicketHolder {
            workflow_id: "w".into(),
            run_id: "r".into(),
            call_number,
        }
    }

    /// Has these calls queue in turn for the one permit of `s`, which has three places.
    async fn join(store: &Store, calls: &[u32]) {
        for &call in calls {
            let ticket = Ticket {
                semaphore: "s".into(),
                permits: 1,
                holder: holder(call),
            };
            store.join_queue(&ticket, 3).await.unwrap();
        }
    }

    #[tokio::test]
    async fn a_queue_takes_each_ticket_once_until_it_is_full() {
        let store = new_store().await;
        join(&store, &[3, 1, 3, 2, 4]).await;

        let queue = store.queue("s").await.unwrap();
        let calls: Vec<_> = queue.iter().map(|holder| holder.call_number).collect();
        assert_eq!(calls, [3, 1, 2]);
    }

    #[tokio::test]
    async fn a_permit_passes_to_the_next_in_line() {
        let store = new_store().await;
        join(&store, &[1, 2, 3]).await;
        store.set_waiter(&holder(2), Some(vec![7])).await.unwrap();
        store.leave_queue(&holder(1)).await.unwrap();

        let holders = store.permit_holders("s").await.unwrap();
        assert_eq!(holders.len(), 1);
        assert_eq!(holders[0].0.call_number, 2);
        assert_eq!(holders[0].1, Some(vec![7]));
    }
}
