//! The `dependencies` capability: what a repository locks, the resolver, proofs and receipts.

mod actions;
mod capability;
mod host;
mod making;
mod proving;
mod reading;
mod resolving;

use std::sync::Arc;

use airlock_advisories::Database;
use airlock_git::Forge;
use airlock_machines::Backend;
use airlock_machines::local::LazyEgress;
use airlock_proof::receipt::KeyFile;
use airlock_store::Store;
use airlock_types::Secrets;

const NAME: &str = "dependencies";

/// Reads repositories' lock files from git's objects, and runs package managers in sandboxes.
pub struct Dependencies {
    pub forge: Arc<dyn Forge>,
    pub backend: Arc<dyn Backend>,
    pub egress: LazyEgress,
    /// Names and values for every job that has a network, such as the address of a mirror.
    pub variables: Vec<(String, String)>,
    pub advisories: Arc<Database>,
    pub receipt_key: KeyFile,
    pub store: Store,
    pub secrets: Secrets,
}
