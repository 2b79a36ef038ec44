//! The child run of one group. Its steps are in `remediate`, and then in `watch`.

use airlock_sdk::names::shorten;
use airlock_sdk::{Error, Result, github, workflow};
use serde::{Deserialize, Serialize};

use crate::Parameters;
use crate::groups::Group;
use crate::output::Remediation;
use crate::settings::Settings;
use crate::watch::Watch;

/// All that a child works with. It is also the state that the child continues with.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub parameters: Parameters,
    pub settings: Settings,
    pub group: Group,
    /// How much of the output this group may fill with its tail, and again with its patch.
    pub text_bytes: usize,
    pub result: Remediation,
    /// Set once there is a pull request to watch, so that a continuation goes on with that.
    pub watch: Option<Watch>,
}

impl Work {
    pub fn new(
        parameters: Parameters,
        settings: Settings,
        group: Group,
        text_bytes: usize,
    ) -> Self {
        Self {
            parameters,
            settings,
            result: Remediation::blank(&group),
            group,
            text_bytes,
            watch: None,
        }
    }

    /// Opens the pull request, unless an earlier run has, and watches it.
    pub fn run_to_end(mut self) -> Result<Remediation> {
        if self.watch.is_none() {
            match self.remediate() {
                Ok(status) => self.result.status = status,
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => self.result.error = Some(shorten(&error.to_string(), 1500)),
            }
        }
        if let Some(watch) = self.watch.take() {
            self.watch_ci(watch)?;
        }
        self.result.report_problem();
        Ok(self.result)
    }

    pub fn repository(&self) -> github::Repository<'_> {
        github::Repository(&self.group.repo)
    }
}

/// Enters a phase and does `work` in it. An error names the phase.
pub fn in_phase<T>(phase: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    match workflow::enter(phase).and_then(|()| work()) {
        Ok(value) => Ok(value),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        Err(error) => Err(Error::Failed(format!("{phase} phase: {error}"))),
    }
}
