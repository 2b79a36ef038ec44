//! Scans repositories on any forge: their lock files, held against the operator's advisories.

mod catalogue;
mod reading;
mod repositories;
mod survey;

use std::sync::Arc;

use airlock_advisories::Database;
use airlock_hosting::Sites;
use airlock_machines::Backend;
use airlock_machines::local::LazyEgress;
use airlock_policy::Reach;
use airlock_types::Secrets;

pub use catalogue::Catalogue;
pub use repositories::{Found, Listed};
pub use survey::{Scanned, digest_of_files};

/// Reads repositories from git's objects. It runs nothing of theirs.
pub struct Scanner {
    pub sites: Arc<Sites>,
    pub reach: Reach,
    pub advisories: Arc<Database>,
    pub backend: Arc<dyn Backend>,
    /// The way to the registries, which are asked for new releases.
    pub egress: LazyEgress,
    /// The variables that the operator gives every sandbox, which may name a mirror.
    pub variables: Vec<(String, String)>,
    pub secrets: Secrets,
}
