//! What one run may use.

use serde::{Deserialize, Serialize};

/// The limits that an operator can set. They are pinned to a run, so that a change never alters a
/// replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The fuel that a guest may burn between two waits. An instruction takes about one unit.
    pub step_fuel: u64,
    /// The size of all linear memories of a guest together. The host's own buffers are bounded
    /// separately.
    pub memory_bytes: usize,
    /// The size of an output, as compact JSON.
    pub result_bytes: usize,
    /// How many events a run's history may hold.
    pub history_events: u32,
    /// How many capability calls a run may make, together with its children and continuations.
    pub call_budget: u32,
    /// How many children and continuations a run may launch, counted in the same way.
    pub launch_budget: u32,
    /// How long a cancelled run has to clean up.
    pub cleanup_seconds: u64,
}

impl Limits {
    /// The most that `history_events` may be. It leaves room below Temporal's 51,200 for the calls
    /// that are open when the limit is met.
    pub const MAX_HISTORY_EVENTS: u32 = 30_000;

    /// Gives the size that the arguments of one call or launch may have. Any output fits, and so
    /// does any list of rows from a query.
    pub fn argument_bytes(&self) -> usize {
        self.result_bytes.saturating_mul(2).max(4 << 20)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            step_fuel: 2_000_000_000,
            memory_bytes: 128 << 20,
            result_bytes: 1_000_000,
            history_events: Self::MAX_HISTORY_EVENTS,
            call_budget: 50_000,
            launch_budget: 5_000,
            cleanup_seconds: 60,
        }
    }
}
