//! Why a package was not upgraded.

use airlock_types::CallError;
use chrono::{DateTime, Utc};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// The release that it takes is too young.
    #[error("`{package}` {version} is too young to trust until {}", until.format("%Y-%m-%d %H:%M UTC"))]
    TooYoung {
        package: String,
        version: String,
        until: DateTime<Utc>,
    },
    /// The registry has no release that would do.
    #[error("{0}")]
    NoRelease(String),
    /// The registry cannot be asked, so nobody could do it now.
    #[error("{0}")]
    Unavailable(String),
    /// It takes more than a package manager can do.
    #[error("{0}")]
    Beyond(String),
    /// The sandbox itself failed, or the call was cancelled. That ends all the work.
    #[error(transparent)]
    Fault(#[from] CallError),
}
