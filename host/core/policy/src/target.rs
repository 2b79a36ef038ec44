//! The targets of calls.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a call acts on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A repository, which must be in the run's scope.
    Repository(String),
    /// A branch, host or tool, which must match a pattern of the grant.
    Named(String),
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Repository(name) | Self::Named(name)) = self;
        formatter.write_str(name)
    }
}
