//! A waiter is an open activity that no worker holds. Whoever frees a permit completes it.

use airlock_runs::payloads::Packed;
use airlock_store::{Restored, Ticket};
use anyhow::Result;
use serde_json::Value;

use super::attempt::{Attempt, Done};
use crate::task::Answer;

impl Attempt<'_> {
    pub async fn join_queue(&self, ticket: &Ticket) -> Result<Done> {
        let store = &self.services.store;
        store.join_queue(ticket, usize::MAX).await?;
        let ahead = store
            .queue(&ticket.semaphore)
            .await?
            .iter()
            .take_while(|holder| **holder != ticket.holder)
            .count();
        Ok(if ahead < ticket.permits as usize {
            Done::with(true)
        } else {
            Done::with(ahead)
        })
    }

    pub async fn await_permit(&self, ticket: &Ticket) -> Result<Done> {
        let store = &self.services.store;
        // A restored store lacks the tickets that were taken after its backup.
        if self.is_retry && store.note::<Restored>("").await?.0.is_some() {
            store.join_queue(ticket, usize::MAX).await?;
        }
        store
            .set_waiter(&ticket.holder, Some(self.task_token.to_vec()))
            .await?;
        if self.is_retry {
            self.evict_dead_holders(&ticket.semaphore).await?;
        }
        self.hand_out_permits(&ticket.semaphore).await?;
        Ok(Done::Waiting)
    }

    pub async fn leave_queues(&self, tickets: &[Ticket]) -> Result<Done> {
        for ticket in tickets {
            self.services.store.leave_queue(&ticket.holder).await?;
            self.hand_out_permits(&ticket.semaphore).await?;
        }
        Ok(Done::with(Value::Null))
    }

    pub async fn hand_out_permits(&self, semaphore: &str) -> Result<()> {
        for (holder, waiter) in self.services.store.permit_holders(semaphore).await? {
            let Some(task_token) = waiter else { continue };
            let granted: Answer = Ok(Value::Null.into());
            self.temporal
                .complete_activity(task_token, Packed::new(&granted, "")?.payload)
                .await?;
            self.services.store.set_waiter(&holder, None).await?;
        }
        Ok(())
    }

    /// Each eviction makes another the holder of a permit, and that one may be dead too.
    async fn evict_dead_holders(&self, semaphore: &str) -> Result<()> {
        loop {
            let holders = self.services.store.permit_holders(semaphore).await?;
            if !self
                .runs()
                .evict_ended(holders.into_iter().map(|(holder, _)| holder).collect())
                .await?
            {
                return Ok(());
            }
        }
    }
}
