//! How the watch of a pull request's CI ended.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiStatus {
    #[default]
    #[serde(rename = "")]
    NotWatched,
    Passed,
    /// The checks passed after an agent's fix.
    Fixed,
    /// An agent found that the upgrade did not cause the failures, and said so.
    FailuresCommented,
    /// Each check that failed is failing on the base branch too.
    FailingOnBase,
    /// Checks failed, and no agent, attempt or time was left for a fix.
    CiFailed,
    FixFailed,
    /// A workflow failed at its start.
    NotRun,
    TimedOut,
    NoChecks,
    Merged,
    PrClosed,
    /// Another run closed it, as superseded or needless.
    Withdrawn,
    /// The checks could not be read.
    Error,
}

impl CiStatus {
    pub(super) fn is_good(self) -> bool {
        matches!(
            self,
            Self::NotWatched | Self::Passed | Self::Fixed | Self::Merged | Self::Withdrawn
        )
    }
}

impl fmt::Display for CiStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
