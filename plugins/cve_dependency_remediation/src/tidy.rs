//! Closes the pull requests that are no longer needed.

use airlock_sdk::forge::{self, Pull, PullState};
use airlock_sdk::{Error, Result, workflow};

use crate::memory;
use crate::output::ClosedPull;

/// One of our pull requests that is to be closed.
pub struct Needless {
    pub number: u64,
    url: String,
    /// The sentence for its comment.
    reason: String,
    successor: Option<u64>,
}

impl Needless {
    pub fn because(pull: &Pull, cause: &str) -> Self {
        Self {
            number: pull.number,
            url: pull.url.clone(),
            reason: format!("This is no longer needed, as {cause}."),
            successor: None,
        }
    }

    pub fn superseded(pull: &Pull, successor: u64) -> Self {
        Self {
            successor: Some(successor),
            ..Self::because(pull, "a newer fix takes its place")
        }
    }

    /// Closes it, and tells what came of that. It gives None if it had ended in another way.
    pub fn close(self, repo: &str) -> Result<Option<ClosedPull>> {
        let pull = forge::Repository(repo).pull(self.number);
        let error = match pull.close(&self.reason, self.successor).wait() {
            Ok(pull) if pull.state == PullState::Withdrawn => None,
            Ok(_) => return Ok(None),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => Some(error.to_string()),
        };
        Ok(Some(ClosedPull {
            url: self.url,
            reason: self.reason,
            error,
        }))
    }
}

/// What the survey found to clear away.
#[derive(Default)]
pub struct Chores {
    /// Each with its repository.
    needless: Vec<(String, Needless)>,
    pub outdated_memories: Vec<String>,
}

impl Chores {
    pub fn add(&mut self, repo: &str, needless: Vec<Needless>) {
        self.needless
            .extend(needless.into_iter().map(|pull| (repo.to_owned(), pull)));
    }

    /// Does them, and comes back to the phase in which children start.
    pub fn work_off(self) -> Result<Vec<ClosedPull>> {
        for key in &self.outdated_memories {
            memory::forget(key)?;
        }
        let mut closed = Vec::new();
        if !self.needless.is_empty() {
            workflow::enter("close")?;
            for (repo, pull) in self.needless {
                closed.extend(pull.close(&repo)?);
            }
            workflow::enter("guard")?;
        }
        Ok(closed)
    }
}
