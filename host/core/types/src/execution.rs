//! How a call is run and tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How the driver runs a call.
///
/// `quick` decides which commands a history holds, so changing it for a released action takes a new
/// driver version.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Execution {
    /// Whether the call may be tried inside the workflow task first. That suits one that is usually
    /// short, and harmless to repeat.
    pub quick: bool,
    /// How often the effect may be begun. Faults of the host before that do not count.
    pub attempts: u32,
    /// How long one attempt may take.
    pub timeout: Duration,
}

impl Execution {
    /// The longest that Temporal pauses between two attempts. Its first pause is a second, and each
    /// next one is twice as long until it reaches this.
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(15);

    /// Counts the attempts that it takes for the pauses between them to last as long as `outage`.
    pub const fn attempts_to_outlast(outage: Duration) -> u32 {
        let longest = Self::LONGEST_PAUSE.as_secs();
        // The pauses that still double come first. They are a margin on top of the outage.
        let short_pauses = longest.ilog2() + 1;
        let long_pauses = outage.as_secs().div_ceil(longest) as u32;
        1 + short_pauses + long_pauses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds up the seconds that Temporal pauses between this many attempts.
    fn seconds_paused(attempts: u32) -> u64 {
        let pauses = [1, 2, 4, 8].into_iter().chain(std::iter::repeat(15));
        pauses.take(attempts as usize - 1).sum()
    }

    #[test]
    fn the_pauses_add_up_to_the_outage() {
        for outage in 0..=3600 {
            let attempts = Execution::attempts_to_outlast(Duration::from_secs(outage));
            assert!(seconds_paused(attempts) >= outage, "{outage} s");
        }
    }

    #[test]
    fn the_pauses_pass_the_outage_by_less_than_two_long_ones() {
        for outage in 0..=3600 {
            let attempts = Execution::attempts_to_outlast(Duration::from_secs(outage));
            assert!(seconds_paused(attempts) < outage + 30, "{outage} s");
        }
    }
}
