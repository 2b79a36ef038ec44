use serde::{Deserialize, Serialize};

/// The limits that an operator can set. They are pinned to a run, so a change never alters a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Fuel, about one unit per instruction, between two waits.
    pub step_fuel: u64,
    /// All linear memories of a guest together. The host's own buffers are bounded separately.
    pub memory_bytes: usize,
    /// An output, as compact JSON.
    pub result_bytes: usize,
    pub history_events: u32,
    /// Capability calls, shared by a run with its children and continuations.
    pub call_budget: u32,
    /// Children and continuations, shared likewise.
    pub launch_budget: u32,
    pub cleanup_seconds: u64,
}

impl Limits {
    /// Leaves room below Temporal's 51,200 for the calls that are open when the limit is met.
    pub const MAX_HISTORY_EVENTS: u32 = 30_000;

    /// The arguments of one call or launch. Any output, and any list of rows from a query, fits.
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
