//! What a person reads of a plugin before approving it.

use std::collections::BTreeSet;

use airlock_policy::{Action, Grant, Manifest, Power};
use airlock_types::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a person reads before approving. A plugin remembers across phases, so whatever it reads can
/// reach wherever it writes, and the two are shown together.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub digest: Digest,
    #[serde(flatten)]
    pub manifest: Manifest,
    pub sources: BTreeSet<String>,
    pub destinations: BTreeSet<String>,
    /// Used by the host on its behalf, never shown to it.
    pub credentials: BTreeSet<String>,
    /// What it asks for beyond the version that serves. Empty for a first version.
    pub asks_for_more: Vec<String>,
}

/// The versions of one plugin that a person may want to read.
#[derive(Default)]
pub struct Reviews {
    pub serving: Option<Review>,
    pub waiting: Option<Review>,
}

impl Review {
    /// Works out what a manifest's grants come to. `actions` are all that the host has.
    pub fn new(
        digest: Digest,
        manifest: Manifest,
        actions: &[Action],
        asks_for_more: Vec<String>,
    ) -> Self {
        let mut sources = BTreeSet::from(["its parameters, rows and settings".to_owned()]);
        let mut destinations = BTreeSet::from(["its output and log".to_owned()]);
        let mut credentials = BTreeSet::from_iter(manifest.grants().flat_map(Grant::secrets));
        let is_granted = |action: &&Action| manifest.grants().any(|grant| grant.is_for(action));
        for action in actions.iter().filter(is_granted) {
            if action.power != Power::RepositoryWrite {
                sources.insert(action.reaches.to_owned());
            }
            if action.power != Power::Read {
                destinations.insert(action.reaches.to_owned());
            }
            credentials.extend(action.credential.map(str::to_owned));
        }
        Self {
            digest,
            manifest,
            sources,
            destinations,
            credentials,
            asks_for_more,
        }
    }
}
