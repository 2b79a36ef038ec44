//! What a guest holds. It changes only through the guest's own calls.

use std::collections::{BTreeMap, BTreeSet};

use airlock_engine::{CallId, Kind, Stop};
use airlock_protocol::{AuditEntry, Handle, PluginStart, Ticket};

const MAX_DROPPED_NOTES: usize = 50;
/// Pending calls do not queue. With the other calls and the waits for permits, they must stay below
/// Temporal's 2,000 activities.
const MAX_PENDING_CALLS: usize = 400;

#[derive(Default)]
pub struct Held {
    pub phase: String,
    pub handles: Vec<Handle>,
    /// The numbers of the handles whose things are yet to be destroyed.
    pub unreleased: BTreeSet<u32>,
    pub children: u32,
    pub continuation: Option<PluginStart>,
    pub open: BTreeMap<CallId, Kind>,
    /// Calls that no activity may ever see, and that must then be audited from here.
    pub unaudited: BTreeMap<CallId, AuditEntry>,
    /// The open calls that may stay pending.
    pub pending: BTreeSet<CallId>,
    pub tickets: BTreeMap<CallId, Ticket>,
    pub dropped: Vec<String>,
    pub cleaning_up: bool,
    /// How many rows it was given, if it is a first run.
    pub first_rows: Option<usize>,
    pub failed_rows: Option<BTreeSet<u32>>,
}

impl Held {
    pub fn open_capability_calls(&self) -> usize {
        self.open
            .values()
            .filter(|kind| matches!(kind, Kind::Capability(_)))
            .count()
    }

    /// A child counts, since it may be in the middle of a call of its own.
    pub fn outstanding(&self) -> usize {
        self.open_capability_calls()
            + self
                .open
                .values()
                .filter(|kind| **kind == Kind::Child)
                .count()
    }

    pub fn handle(&self, number: u32) -> Result<&Handle, String> {
        self.handles
            .get(number as usize)
            .ok_or_else(|| format!("this run holds no handle {number}"))
    }

    pub fn adopt(&mut self, handles: Vec<Handle>) -> Vec<u32> {
        let adopt = |handle: Handle| {
            let number = self.handles.len() as u32;
            self.unreleased
                .extend(handle.released_by.as_ref().map(|_| number));
            self.handles.push(handle);
            number
        };
        handles.into_iter().map(adopt).collect()
    }

    pub fn add_pending(&mut self, call: CallId) -> Result<(), Stop> {
        if self.pending.len() >= MAX_PENDING_CALLS {
            return Err(Stop::Breach(format!(
                "the plugin has {MAX_PENDING_CALLS} calls pending; wait for some first"
            )));
        }
        self.pending.insert(call);
        Ok(())
    }

    pub fn note_dropped(&mut self, notes: Vec<String>) {
        for note in notes {
            let note = if self.dropped.len() < MAX_DROPPED_NOTES {
                note
            } else {
                "and more was left out".into()
            };
            if !self.dropped.contains(&note) {
                self.dropped.push(note);
            }
        }
    }

    pub fn kind_of(&self, call: CallId) -> Result<Kind, Stop> {
        self.open
            .get(&call)
            .copied()
            .ok_or_else(|| Stop::Breach(format!("the plugin used call {call}, which is not open")))
    }
}
