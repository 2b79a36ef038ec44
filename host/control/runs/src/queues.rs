//! A run that was terminated never leaves the queues that it is in.

use airlock_protocol::TicketHolder;
use anyhow::Result;

use crate::Runs;

impl Runs {
    /// Removes those of `holders` whose run has ended. Says whether there were any.
    pub async fn evict_ended(&self, holders: Vec<TicketHolder>) -> Result<bool> {
        let mut evicted = false;
        for holder in holders {
            if self
                .temporal
                .has_ended(&holder.workflow_id, &holder.run_id)
                .await?
            {
                self.store.leave_queue(&holder).await?;
                evicted = true;
            }
        }
        Ok(evicted)
    }
}
