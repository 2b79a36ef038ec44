//! How the host's own tasks run.

use std::time::Duration;

use airlock_types::Execution;

/// For a task that is short, and harmless to repeat.
pub const BOOKKEEPING: Execution = Execution {
    quick: true,
    attempts: u32::MAX,
    timeout: Duration::from_secs(60),
};

/// For a watch's query, which is tried again at the next poll anyway.
pub const POLLING: Execution = Execution {
    quick: true,
    attempts: 1,
    timeout: Duration::from_secs(300),
};

/// Gives the execution of a wait for a permit, with `ahead` others before it in the queue.
///
/// Each retry looks for holders that died without giving their permit back. Those far back in the
/// queue look less often, or a long queue would keep Temporal busy with nothing else.
pub fn awaiting_a_permit(ahead: u64) -> Execution {
    Execution {
        quick: false,
        attempts: u32::MAX,
        timeout: Duration::from_secs(15 + ahead.min(600)),
    }
}
