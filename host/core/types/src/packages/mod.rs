//! Each ecosystem's own rules for the names and versions of packages, and how bad a flaw is.

mod ecosystem;
mod loose;
mod severity;
mod version;

pub use ecosystem::Ecosystem;
pub use severity::Severity;
pub use version::{Version, patched_versions};
