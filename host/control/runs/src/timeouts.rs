//! Durations as Temporal takes them.

use std::time::Duration;

/// How long one step of a run may take.
///
/// A step must fit while other guests compete for the cores, and a dead worker's step waits this
/// long.
pub const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(14);

/// The longest timer that Temporal takes.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Converts a duration, and cuts it to a century.
pub fn proto_duration(duration: Duration) -> Option<prost_wkt_types::Duration> {
    duration.min(CENTURY).try_into().ok()
}
