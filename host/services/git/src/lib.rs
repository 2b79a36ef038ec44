//! Fetches a revision, and applies, checks and pushes a patch.
//!
//! This crate knows no forge. Each forge implements [`Forge`], and gives [`Git`] a URL and a login.

mod changes;
mod forge;
pub mod patch;
mod push;
mod session;

use airlock_protocol::BlobReference;
use serde::{Deserialize, Serialize};

pub use forge::{Forge, Publication, Revision};
pub use push::Push;
pub use session::{Git, Login, Remote, Snapshot};

/// The kind of a handle whose key is a [`StoredPatch`].
pub const PATCH_HANDLE: &str = "patch";

/// The name and address on the commits that the host makes.
#[derive(Debug, Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
}

/// The commit that a checkout began from. History holds it, in the keys of handles.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    pub commit: String,
    /// The branch whose newest commit that was.
    pub branch: String,
    /// The pull request whose head was checked out, if one was.
    pub pull: Option<u64>,
}

/// A patch in the store, with the commit that it applies to. History holds it.
#[derive(Serialize, Deserialize)]
pub struct StoredPatch {
    pub base: Base,
    pub content: BlobReference,
}
