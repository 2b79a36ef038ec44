use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How the driver runs a call. `quick` decides which commands a history holds, so changing it for
/// a released action takes a new driver version.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Execution {
    /// Usually short, and harmless to repeat: it may be tried inside the workflow task first.
    pub quick: bool,
    /// How often the effect may be begun. Faults of the host before that do not count.
    pub attempts: u32,
    pub timeout: Duration,
}

impl Execution {
    /// The longest that Temporal pauses between two attempts. It starts at a second, and doubles that.
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(15);

    /// How many attempts it takes for the pauses between them to last as long as `outage`.
    pub const fn attempts_to_outlast(outage: Duration) -> u32 {
        const SHORTER_PAUSES: u32 = Execution::LONGEST_PAUSE.as_secs().ilog2() + 1;
        let long_pauses = outage.as_secs().div_ceil(Self::LONGEST_PAUSE.as_secs());
        1 + SHORTER_PAUSES + long_pauses as u32
    }
}
