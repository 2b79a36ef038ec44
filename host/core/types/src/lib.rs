//! The names, errors and helpers that every part of Airlock shares, guests included.

mod digest;
mod error;
mod execution;
pub mod json;
mod limits;
pub mod names;
mod permission;
pub mod raw_json;
#[cfg(not(target_arch = "wasm32"))]
mod refusal;
mod repositories;
pub mod rows;
mod secrets;
mod spelled;
mod status;

pub use digest::Digest;
pub use error::CallError;
pub use execution::Execution;
pub use limits::Limits;
pub use permission::Permission;
#[cfg(not(target_arch = "wasm32"))]
pub use refusal::Refusal;
pub use repositories::{Origin, Repositories};
pub use secrets::Secrets;
pub use status::{AuditOutcome, LogLevel, RunStatus, WorkflowStatus};
