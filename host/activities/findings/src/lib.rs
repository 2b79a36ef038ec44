//! The built-ins of the ledger: `scan`, `findings` and `findings_digest`.

mod batch;
mod digest;
mod findings;
mod scan;

pub use digest::Digest;
pub use findings::Findings;
pub use scan::Scan;
