//! The identity of one version of a plugin.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The SHA-256 of a component, in hex.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Digest(pub String);

impl Digest {
    /// Gives the first twelve digits, which is how a digest is shown to people.
    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
