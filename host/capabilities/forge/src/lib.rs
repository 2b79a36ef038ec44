//! The capability that serves `airlock:github`. Grants and action IDs call it `github`.
//!
//! It turns a plugin's records into calls to the GitHub service, which does the work.

mod actions;
mod calls;
mod capability;
mod ci;
mod host;
mod records;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use airlock_github::GitHub;
use airlock_store::Store;

const NAME: &str = "github";

/// Lets plugins read and write the pull requests and branches of their run's repositories.
pub struct Forges {
    pub github: Arc<GitHub>,
    /// Holds the patches that sandboxes have taken.
    pub store: Store,
}
