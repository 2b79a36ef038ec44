//! Semaphores. A waiter is an open activity that no worker holds, and whoever frees a permit
//! completes it.

use airlock_protocol::task::{AwaitPermit, JoinQueue, LeaveQueues, QueuePlace};
use airlock_protocol::{Answer, Reply, Ticket};
use airlock_runs::payloads::Packed;
use airlock_store::Restored;
use anyhow::Result;

use super::attempt::{Attempt, AttemptEnd, Attempted, Perform};

/// The capacity of a queue that takes any number of tickets.
const UNLIMITED: usize = usize::MAX;

impl Perform<JoinQueue> for Attempt<'_> {
    async fn perform(&self, JoinQueue(ticket): JoinQueue) -> Attempted<JoinQueue> {
        let store = &self.services.store;
        store.join_queue(&ticket, UNLIMITED).await?;
        let queue = store.queue(&ticket.semaphore).await?;
        let ahead = queue
            .iter()
            .take_while(|holder| **holder != ticket.holder)
            .count() as u64;
        if ahead < u64::from(ticket.permits) {
            return Ok(AttemptEnd::with(QueuePlace::HoldsPermit));
        }
        Ok(AttemptEnd::with(QueuePlace::Behind(ahead)))
    }
}

impl Perform<AwaitPermit> for Attempt<'_> {
    async fn perform(&self, AwaitPermit(ticket): AwaitPermit) -> Attempted<AwaitPermit> {
        let store = &self.services.store;
        // A restored store lacks the tickets that were taken after its backup.
        if self.is_retry && matches!(store.note("").await?, Restored(Some(_))) {
            store.join_queue(&ticket, UNLIMITED).await?;
        }
        store
            .set_waiter(&ticket.holder, Some(self.task_token.to_vec()))
            .await?;
        if self.is_retry {
            self.evict_dead_holders(&ticket.semaphore).await?;
        }
        self.hand_out_permits(&ticket.semaphore).await?;
        Ok(AttemptEnd::Pending)
    }
}

impl Perform<LeaveQueues> for Attempt<'_> {
    async fn perform(&self, LeaveQueues(tickets): LeaveQueues) -> Attempted<LeaveQueues> {
        for ticket in &tickets {
            self.leave_queue(ticket).await?;
        }
        Ok(AttemptEnd::with(()))
    }
}

impl Attempt<'_> {
    /// Gives a ticket up, and its permit to the next in the queue.
    pub async fn leave_queue(&self, ticket: &Ticket) -> Result<()> {
        self.services.store.leave_queue(&ticket.holder).await?;
        self.hand_out_permits(&ticket.semaphore).await
    }

    /// Completes the activities of the waiters whose turn has come.
    pub async fn hand_out_permits(&self, semaphore: &str) -> Result<()> {
        let store = &self.services.store;
        for (holder, waiter) in store.permit_holders(semaphore).await? {
            let Some(task_token) = waiter else { continue };
            let granted: Answer<()> = Ok(Reply::from(()));
            self.temporal
                .complete_activity(task_token, Packed::inline(&granted)?)
                .await?;
            store.set_waiter(&holder, None).await?;
        }
        Ok(())
    }

    /// Takes permits from runs that have ended. Each goes to another run, which may have ended too.
    async fn evict_dead_holders(&self, semaphore: &str) -> Result<()> {
        loop {
            let holders = self.services.store.permit_holders(semaphore).await?;
            let holders = holders.into_iter().map(|(holder, _)| holder).collect();
            if !self.runs().evict_ended(holders).await? {
                return Ok(());
            }
        }
    }
}
