//! A semaphore is a queue of tickets. A ticket holds a permit while fewer than its `permits` are
//! ahead of it, and as tickets only ever leave, it then keeps that permit.

use std::collections::HashMap;

use airlock_protocol::{Ticket, TicketHolder};
use anyhow::Result;

use crate::Store;

impl Store {
    /// Takes a place unless `capacity` are taken, or keeps the one it has.
    pub async fn join_queue(&self, ticket: &Ticket, capacity: usize) -> Result<()> {
        let mut transaction = self.exclusively(&ticket.semaphore).await?;
        sqlx::query(
            "INSERT INTO semaphore_tickets (run_id, call_number, workflow_id, semaphore, permits, place)
             SELECT $1, $2, $3, $4, $5, COALESCE(MAX(place), 0) + 1 FROM semaphore_tickets WHERE semaphore = $4
             HAVING COUNT(*) < $6 ON CONFLICT (run_id, call_number) DO NOTHING",
        )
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

    /// In order of arrival.
    pub async fn queue(&self, semaphore: &str) -> Result<Vec<TicketHolder>> {
        let list = sqlx::query_as(
            "SELECT workflow_id, run_id, call_number FROM semaphore_tickets WHERE semaphore = $1 ORDER BY place",
        );
        let rows: Vec<(String, String, i64)> =
            list.bind(semaphore).fetch_all(&self.readers).await?;
        rows.into_iter()
            .map(|(workflow_id, run_id, number)| {
                Ok(TicketHolder {
                    workflow_id: workflow_id.into(),
                    run_id: run_id.into(),
                    call_number: number.try_into()?,
                })
            })
            .collect()
    }

    pub async fn queue_lengths(&self) -> Result<HashMap<String, i64>> {
        let count =
            sqlx::query_as("SELECT semaphore, COUNT(*) FROM semaphore_tickets GROUP BY semaphore");
        Ok(count.fetch_all(&self.readers).await?.into_iter().collect())
    }

    /// The tickets that hold a permit, each with the activity that still has to be told.
    pub async fn permit_holders(
        &self,
        semaphore: &str,
    ) -> Result<Vec<(TicketHolder, Option<Vec<u8>>)>> {
        let rows: Vec<(String, String, i64, Option<Vec<u8>>)> = sqlx::query_as(
            "SELECT workflow_id, run_id, call_number, task_token
             FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY place) AS turn FROM semaphore_tickets WHERE semaphore = $1) AS queue
             WHERE turn <= permits",
        )
        .bind(semaphore)
        .fetch_all(&self.readers)
        .await?;
        rows.into_iter()
            .map(|(workflow_id, run_id, number, token)| {
                Ok((
                    TicketHolder {
                        workflow_id: workflow_id.into(),
                        run_id: run_id.into(),
                        call_number: number.try_into()?,
                    },
                    token,
                ))
            })
            .collect()
    }
}
