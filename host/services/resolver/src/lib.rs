//! Upgrades packages with the ecosystem's own tool, and no model.
//!
//! The work goes in rounds. The host plans the smallest moves from the lock file and the registry's
//! metadata, the tool makes them in a sandbox, and the host reads the lock file again. Only lock
//! files come back from the sandbox, and the manifests are edited here.

mod obstacle;
mod plan;
mod registry;
mod releases;
mod session;
mod tools;
mod workspace;

pub use obstacle::Obstacle;
pub use releases::Releases;
pub use session::{Outcome, Resolver, Upgrade, Upgraded};
pub use tools::Tool;
pub use workspace::Workspace;
