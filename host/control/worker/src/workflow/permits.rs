//! A guest's places in the queues of its scope's semaphores.

use airlock_engine::{CallId, Stop};
use airlock_protocol::task::{AwaitPermit, JoinQueue, LeaveQueues, QueuePlace};
use airlock_protocol::{Reply, Ticket, TicketHolder};
use airlock_types::CallError;
use airlock_types::names::check_snake;

use super::driver::PluginDriver;
use crate::executions::awaiting_a_permit;

/// Waiters do not queue with other calls, and with those must stay below Temporal's 2,000 activities.
const MAX_TICKETS: usize = 1000;

impl PluginDriver {
    /// Gives the error, if the call ends before it has begun.
    pub(super) async fn start_acquire(
        &self,
        id: CallId,
        name: &str,
        permits: u32,
    ) -> Result<Option<CallError>, Stop> {
        if let Err(reason) = check_snake("the semaphore name", name) {
            return Ok(Some(CallError::Invalid(reason)));
        }
        if permits == 0 {
            return Ok(Some(CallError::Invalid(
                "a semaphore needs at least one permit".into(),
            )));
        }
        if self.refuses_new_calls() {
            return Ok(Some(CallError::Cancelled));
        }
        if self.held.lock().tickets.len() >= MAX_TICKETS {
            return Err(Stop::Breach(format!(
                "the plugin holds or awaits {MAX_TICKETS} permits; release some first"
            )));
        }
        let holder = TicketHolder {
            workflow_id: self.context.workflow_id.clone(),
            run_id: self.context.run_id.clone(),
            call_number: id,
        };
        let ticket = Ticket {
            semaphore: format!("{}/{name}", self.scope.id),
            permits,
            holder,
        };
        self.held.lock().tickets.insert(id, ticket.clone());
        match self.context.perform(JoinQueue(ticket.clone())).await? {
            Err(error) => return Ok(Some(error)),
            Ok(_) if self.refuses_new_calls() => return Ok(Some(CallError::Cancelled)),
            Ok(Reply {
                value: QueuePlace::HoldsPermit,
                ..
            }) => self.context.state().calls.open_ended(id, Ok(None)),
            Ok(Reply {
                value: QueuePlace::Behind(ahead),
                ..
            }) => {
                let execution = awaiting_a_permit(ahead);
                self.context
                    .start_task(id, None, AwaitPermit(ticket), execution)
                    .await?
            }
        }
        Ok(None)
    }

    pub(super) async fn release_permit(&self, permit: CallId) -> Result<(), Stop> {
        let is_held = {
            let held = self.held.lock();
            held.tickets.contains_key(&permit) && !held.open.contains_key(&permit)
        };
        if !is_held {
            return Err(Stop::Breach(format!(
                "the plugin released call {permit}, which holds no permit"
            )));
        }
        self.leave_queue(permit).await
    }

    pub(super) async fn leave_queue(&self, call: CallId) -> Result<(), Stop> {
        let ticket = self.held.lock().tickets.remove(&call);
        if let Some(ticket) = ticket {
            self.context.perform(LeaveQueues(vec![ticket])).await?.ok();
        }
        Ok(())
    }
}
