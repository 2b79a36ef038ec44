/// Why a request is not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    /// The host's own trouble: the same request may work later.
    #[error("{0:#}")]
    Fault(#[from] anyhow::Error),
}
