//! One package's share of a proof, small enough for the output. Its receipt has all of it.

use airlock_sdk::dependencies::{Change, Fix, Proof};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Roughly what one entry in each of the lists takes, together.
const BYTES_PER_ENTRY: usize = 600;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProofSummary {
    pub verdict: Verdict,
    /// The advisories that affected a locked version, and no longer do
    pub cleared: Vec<String>,
    /// Those that still do
    pub remaining: Vec<String>,
    pub changes: Vec<Moved>,
    /// How many other packages moved
    pub also_moved: usize,
    /// The changed files that are neither manifests nor locks
    pub other_files: Vec<String>,
    /// Those of them that are tests
    pub test_files: Vec<String>,
    pub not_checked: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Verdict {
    Proved,
    Unverified,
}

/// The versions that one lock file has lost and gained
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    pub file: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// From a direct dependency down to the package
    pub path: Vec<String>,
}

impl ProofSummary {
    /// Sums a fix up in about `max_bytes`. A list of texts that is cut says so in its last.
    pub fn new(proof: &Proof, fix: &Fix, max_bytes: usize) -> Self {
        let count = (max_bytes / BYTES_PER_ENTRY).max(2);
        let cut = |list: &[String]| {
            let more = (list.len() > count).then(|| format!("{} more", list.len() - count));
            list.iter().take(count).cloned().chain(more).collect()
        };
        let moved = |change: &Change| Moved {
            file: change.file.clone(),
            before: change.before.clone(),
            after: change.after.clone(),
            path: change.path.clone(),
        };
        Self {
            verdict: if fix.doubts.is_empty() {
                Verdict::Proved
            } else {
                Verdict::Unverified
            },
            cleared: fix.cleared.clone(),
            remaining: fix.remaining.clone(),
            changes: fix.changes.iter().map(moved).collect(),
            also_moved: proof.also_moved.len(),
            other_files: cut(&proof.other_files),
            test_files: cut(&proof.test_files),
            not_checked: cut(&[&fix.doubts[..], &proof.not_checked].concat()),
        }
    }
}
