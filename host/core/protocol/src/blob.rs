//! How history refers to a value that is too large for it.

use airlock_types::WorkflowId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Names a stored value by its content, so that reading it gives the same bytes on every replay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlobReference {
    /// The run that owns the value. Retention removes the two together.
    pub root: WorkflowId,
    /// The value's SHA-256, in hex.
    pub digest: String,
    /// The value's size.
    pub bytes: usize,
}

impl BlobReference {
    /// Makes the reference to `body`, without storing it.
    pub fn to(body: &[u8], root: &WorkflowId) -> Self {
        Self {
            root: root.to_owned(),
            digest: hex::encode(Sha256::digest(body)),
            bytes: body.len(),
        }
    }
}
