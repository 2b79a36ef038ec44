//! The large values that a run hands on, which go to the store and not into history.

use std::collections::BTreeMap;

use airlock_engine::{CallId, Stop};
use airlock_runs::payloads::Packed;

use super::calls::{Calls, Sending};

/// What one step may put in the store. A definition's stage can hand on 200 outputs at their limit.
const MAX_BYTES_PER_STEP: usize = 256 << 20;

/// Keeps a step within its limit, and holds the inputs that a replay has made and not saved.
pub struct Outgoing {
    pub max_bytes_per_step: usize,
    step: u64,
    bytes_in_step: usize,
    unsaved: BTreeMap<CallId, Packed>,
}

impl Default for Outgoing {
    fn default() -> Self {
        Self {
            max_bytes_per_step: MAX_BYTES_PER_STEP,
            step: 0,
            bytes_in_step: 0,
            unsaved: BTreeMap::new(),
        }
    }
}

impl Outgoing {
    /// Counts a value against its step's limit. One that is refused does not count.
    pub fn count(&mut self, step: u64, bytes: usize) -> Result<(), Stop> {
        if step != self.step {
            self.step = step;
            self.bytes_in_step = 0;
        }
        self.check(self.bytes_in_step + bytes)?;
        self.bytes_in_step += bytes;
        Ok(())
    }

    /// Gives the breach that handing on this much in one step would be.
    pub fn check(&self, bytes: usize) -> Result<(), Stop> {
        if bytes <= self.max_bytes_per_step {
            return Ok(());
        }
        let limit = self.max_bytes_per_step >> 20;
        Err(Stop::Breach(format!(
            "the run handed on more than {limit} MB without waiting"
        )))
    }

    /// Holds a call's input until it is clear whether history has the call already.
    pub fn hold(&mut self, call: CallId, input: Packed) {
        if input.stored_bytes() > 0 {
            self.unsaved.insert(call, input);
        }
    }

    /// Gives the held inputs that must be saved now, and forgets those of calls that history has.
    ///
    /// The run's first try saved each of them too, but a later version of the host may spell an
    /// input differently, and so give it another digest.
    pub fn take_unsent(&mut self, calls: &Calls, is_replaying: bool) -> Vec<Packed> {
        let mut unsent = Vec::new();
        for (call, input) in std::mem::take(&mut self.unsaved) {
            match calls.sending(call) {
                Sending::Done if is_replaying => {}
                Sending::Local if is_replaying => self.hold(call, input),
                Sending::Done | Sending::Local | Sending::Queued => unsent.push(input),
            }
        }
        unsent
    }
}
