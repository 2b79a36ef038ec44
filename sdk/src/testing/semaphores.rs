//! The queues of the semaphores that all simulated runs share.

use std::collections::BTreeMap;

use super::run::RunId;
use crate::raw::CallId;

/// A place in a queue, from when a run asks for a permit until it gives that back.
pub struct Ticket {
    pub call: CallId,
    pub run: RunId,
    pub semaphore: String,
    pub permits: u32,
}

#[derive(Default)]
pub struct Semaphores {
    /// The tickets of all semaphores, in order of arrival.
    tickets: Vec<Ticket>,
}

impl Semaphores {
    pub fn join(&mut self, ticket: Ticket) {
        self.tickets.push(ticket);
    }

    pub fn has_ticket(&self, call: CallId) -> bool {
        self.tickets.iter().any(|ticket| ticket.call == call)
    }

    /// Removes the ticket of a call.
    pub fn leave(&mut self, call: CallId) {
        self.tickets.retain(|ticket| ticket.call != call);
    }

    /// Removes all tickets of a run.
    pub fn leave_all(&mut self, run: RunId) {
        self.tickets.retain(|ticket| ticket.run != run);
    }

    /// Lists the calls that hold a permit, as fewer callers are ahead of them than they allow.
    pub fn holders(&self) -> Vec<CallId> {
        let mut holders = Vec::new();
        let mut queue_lengths = BTreeMap::<&str, u32>::new();
        for ticket in &self.tickets {
            let ahead = queue_lengths.entry(&ticket.semaphore).or_default();
            if *ahead < ticket.permits {
                holders.push(ticket.call);
            }
            *ahead += 1;
        }
        holders
    }
}
