use std::fmt;

/// What plugins and their calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no result. Returning one from the plugin's function fails the run.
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
    /// A failure of the plugin's own.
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
