//! Fetches a revision, and applies, checks and pushes a patch. It is given a URL and a login, and
//! knows no forge: [`Forge`] is what each of those provides.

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

#[derive(Debug, Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
}

/// The commit that a checkout began from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    pub commit: String,
    pub branch: String,
    pub pull: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredPatch {
    pub base: Base,
    pub content: BlobReference,
}
