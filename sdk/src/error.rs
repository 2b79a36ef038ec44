//! The one error type of plugins and their calls.

use std::fmt;

use crate::raw::CallError;

/// What plugins and their calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no reply. Returning one from the plugin's function fails the run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The phase, the operator or the user's permissions do not allow this.
    Denied(String),
    /// The request is wrong, and repeating it will not help.
    Invalid(String),
    /// What the call names does not exist.
    NotFound(String),
    /// A service could not be reached, after the host's own retries.
    Unavailable(String),
    /// The call took longer than it may.
    TimedOut(String),
    /// The call or the run was cancelled.
    Cancelled,
    /// The work ran and went wrong.
    Failed(String),
}

impl Error {
    /// Makes a failure of the plugin's own.
    pub fn failed(reason: impl fmt::Display) -> Self {
        Self::Failed(reason.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied(reason) => write!(formatter, "denied: {reason}"),
            Self::Invalid(reason) => write!(formatter, "invalid: {reason}"),
            Self::NotFound(reason) => write!(formatter, "not found: {reason}"),
            Self::Unavailable(reason) => write!(formatter, "unavailable: {reason}"),
            Self::TimedOut(reason) => write!(formatter, "timed out: {reason}"),
            Self::Cancelled => formatter.write_str("cancelled"),
            Self::Failed(reason) => formatter.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Denied(reason) => Self::Denied(reason),
            CallError::Invalid(reason) => Self::Invalid(reason),
            CallError::NotFound(reason) => Self::NotFound(reason),
            CallError::Unavailable(reason) => Self::Unavailable(reason),
            CallError::TimedOut(reason) => Self::TimedOut(reason),
            CallError::Cancelled => Self::Cancelled,
            CallError::Failed(reason) => Self::Failed(reason),
        }
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied(reason) => Self::Denied(reason),
            Error::Invalid(reason) => Self::Invalid(reason),
            Error::NotFound(reason) => Self::NotFound(reason),
            Error::Unavailable(reason) => Self::Unavailable(reason),
            Error::TimedOut(reason) => Self::TimedOut(reason),
            Error::Cancelled => Self::Cancelled,
            Error::Failed(reason) => Self::Failed(reason),
        }
    }
}
