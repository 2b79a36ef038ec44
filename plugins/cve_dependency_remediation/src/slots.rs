//! How many pull requests a repository may have open.

use std::collections::BTreeMap;

use airlock_sdk::dependencies::Severity;

use crate::job::Job;
use crate::parameters::Parameters;

/// The pull requests of this plugin that each repository has open, or is about to.
pub struct Slots {
    /// Their branches or their jobs' keys, by the repository's name in lower case.
    taken: BTreeMap<String, Vec<String>>,
    limit: usize,
}

impl Slots {
    pub fn new(parameters: &Parameters) -> Self {
        Self {
            taken: BTreeMap::new(),
            limit: if parameters.opens_pulls() {
                parameters.max_open_prs()
            } else {
                usize::MAX
            },
        }
    }

    /// Notes the branches of the pull requests that a repository has open.
    pub fn fill(&mut self, repo: &str, branches: Vec<String>) {
        *self.of(repo) = branches;
    }

    /// Counts a job as if its pull request were open, if there is room for that. A critical one
    /// always has room, and so has one that only takes another's place.
    pub fn take(&mut self, job: &Job) -> bool {
        if job.current.is_some() || !job.predecessors.is_empty() {
            return true;
        }
        let has_room =
            self.of(&job.repo).len() < self.limit || job.severity() == Severity::Critical;
        if has_room {
            self.of(&job.repo).push(job.key.clone());
        }
        has_room
    }

    /// Takes that back, for a job that has opened none.
    pub fn give_back(&mut self, job: &Job) {
        self.of(&job.repo).retain(|taken| *taken != job.key);
    }

    fn of(&mut self, repo: &str) -> &mut Vec<String> {
        self.taken.entry(repo.to_ascii_lowercase()).or_default()
    }

    /// Says why a job has no room.
    pub fn describe_limit(&self) -> String {
        format!(
            "deferred: the repository has {} of these pull requests open (`max_open_prs`)",
            self.limit
        )
    }
}
