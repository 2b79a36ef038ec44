//! The error of a request to the host.

/// Why a request is not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The request is malformed, or breaks a rule.
    #[error("{0}")]
    Invalid(String),
    /// Whoever asks lacks the rights for it.
    #[error("{0}")]
    Denied(String),
    /// It names something that does not exist.
    #[error("{0}")]
    NotFound(String),
    /// It does not fit how things stand, as when another edit came first.
    #[error("{0}")]
    Conflict(String),
    /// The host's own trouble: the same request may work later.
    #[error("{0:#}")]
    Fault(#[from] anyhow::Error),
}

impl From<Refusal> for crate::CallError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(reason) | Refusal::Conflict(reason) => Self::Invalid(reason),
            Refusal::Denied(reason) => Self::Denied(reason),
            Refusal::NotFound(reason) => Self::NotFound(reason),
            Refusal::Fault(fault) => Self::store(fault),
        }
    }
}
