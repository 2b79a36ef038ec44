//! The lines of the catalog's list.

use airlock_policy::Phase;
use airlock_types::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line of `airlock plugin list`: a version that serves, one that waits, or a bad file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The file's stem, if no manifest could be read.
    pub name: String,
    pub version: Option<String>,
    pub digest: Option<Digest>,
    pub state: State,
    pub phases: Vec<Phase>,
    pub file: String,
    /// Why it is not ready.
    pub reason: Option<String>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ready,
    Disabled,
    AwaitingApproval,
    Invalid,
}
