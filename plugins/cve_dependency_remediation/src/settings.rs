//! The operator's settings, which the first run reads and hands to its children.

use airlock_sdk::{Error, Input, Result};
use serde::{Deserialize, Serialize};

const TIMEOUT: &str = "REMEDIATION_TIMEOUT_SECONDS";
const MAX_WAIT: &str = "REMEDIATION_CI_MAX_WAIT_SECONDS";
const POLL: &str = "REMEDIATION_CI_POLL_SECONDS";
const STUCK_AFTER: &str = "REMEDIATION_CI_QUEUED_STUCK_SECONDS";
const MAX_FIXES: &str = "REMEDIATION_CI_FIX_MAX_ATTEMPTS";
const MAX_AGENTS: &str = "AIRLOCK_MAX_PARALLEL_AGENTS";

pub const NAMES: [&str; 6] = [TIMEOUT, MAX_WAIT, POLL, STUCK_AFTER, MAX_FIXES, MAX_AGENTS];

/// The values of the settings. Times are in seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    /// How long one sandbox may live.
    pub timeout: u64,
    /// How long a pull request's CI is watched. With 0 it is not watched at all.
    pub max_wait: u64,
    /// The pause between two looks at the checks.
    pub poll: u64,
    /// How long a check may wait for a runner before it is ignored.
    pub stuck_after: u64,
    /// How often an agent may try to fix failed checks.
    pub max_fixes: u64,
    /// How many of a run's agents work at once.
    pub max_agents: u32,
}

impl Settings {
    pub fn read<Parameters, Row>(input: &Input<Parameters, Row>) -> Result<Self> {
        let number = |name| {
            let number = input.setting(name).and_then(|text| text.parse().ok());
            number.ok_or_else(|| Error::Invalid(format!("{name} must be a whole number")))
        };
        Ok(Self {
            timeout: number(TIMEOUT)?,
            max_wait: number(MAX_WAIT)?,
            poll: number(POLL)?,
            stuck_after: number(STUCK_AFTER)?,
            max_fixes: number(MAX_FIXES)?,
            max_agents: number(MAX_AGENTS)?.try_into().unwrap_or(u32::MAX),
        })
    }
}
