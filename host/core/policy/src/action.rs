use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One thing that a capability can do, and so one thing that a phase can be granted.
#[derive(Debug, Clone, Copy)]
pub struct Action {
    pub capability: &'static str,
    pub name: &'static str,
    pub power: Power,
    /// What it reads or writes, in the words that an approver sees.
    pub reaches: &'static str,
    /// The setting whose value the host uses on the plugin's behalf.
    pub credential: Option<&'static str>,
    /// What the run's user must hold.
    pub permission: &'static str,
    pub execution: Execution,
}

impl Action {
    pub fn id(&self) -> String {
        format!("{}.{}", self.capability, self.name)
    }

    /// How a run with this driver version runs the action.
    ///
    /// The results of local tries are recorded together, when their workflow task ends. If that task is
    /// lost, they all run again, and a read would then see a write that came after it.
    pub fn execution_under(&self, driver_version: u32) -> Execution {
        let may_be_local = driver_version == 1 || self.power == Power::Read;
        Execution {
            quick: self.execution.quick && may_be_local,
            ..self.execution
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Power {
    Read,
    /// Sends to something other than a repository, and hears back.
    Exchange,
    /// Runs a model that untrusted text can steer.
    Agent,
    RepositoryWrite,
}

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
