//! The look at GitHub that comes before any work on a job.

use airlock_sdk::github::{Pull, PullFilter, PullState};
use airlock_sdk::{Error, Pending, Result};

use crate::output::Skip;
use crate::work::Work;

/// Comes before the job's key at the end of each of our pull requests.
pub const KEY_LABEL: &str = "Package key: ";

impl Work {
    /// Settles the job's branch, and skips its packages if that has or had a pull request.
    pub fn guard(&mut self) -> Result<()> {
        let pulls = self.choose_branch()?;
        let in_state = |state| pulls.iter().find(|pull| pull.state == state);
        if let Some(pull) = in_state(PullState::Open) {
            self.skip_for(pull, "a pull request is open");
            return Ok(());
        }
        if let Some(pull) = in_state(PullState::Closed) {
            self.skip_for(pull, "a person closed the pull request");
            return Ok(());
        }
        let branch = self
            .repository()
            .find_branch(self.branch(), Some(&self.job.base))
            .wait()?;
        match branch.obstacle {
            Some(obstacle) => Err(Error::Failed(obstacle)),
            None => Ok(()),
        }
    }

    /// Skips the job because of a pull request, which the results then point to.
    fn skip_for(&mut self, pull: &Pull, cause: &str) {
        for result in self.job.open_results() {
            result.pr_url = Some(pull.url.clone());
            result.base_branch = pull.base.clone();
            result.skip(Skip::PullRequest, format!("{cause}: {}", pull.url));
        }
    }

    /// Chooses between the job's plain branch and one that ends with its key, and gives the pull
    /// requests of that branch.
    fn choose_branch(&mut self) -> Result<Vec<Pull>> {
        let keyed_branch = self.job.keyed_branch();
        let finding_plain = self.find_pulls_from(&self.job.branch);
        let finding_keyed = self.find_pulls_from(&keyed_branch);
        let plain_pulls = finding_plain.wait()?;
        let keyed_pulls = finding_keyed.wait()?;
        if !self.is_anothers_branch(&plain_pulls) && keyed_pulls.is_empty() {
            return Ok(plain_pulls);
        }
        for part in &mut self.job.parts {
            part.result.branch_name = keyed_branch.clone();
        }
        Ok(keyed_pulls)
    }

    fn find_pulls_from(&self, branch: &str) -> Pending<Vec<Pull>> {
        let filter = PullFilter::FromBranch(branch.to_owned());
        self.repository().find_pulls(filter)
    }

    /// Tells whether the plain branch, which has these pull requests, is another package's. Each of
    /// ours carries its package's key, so this holds even if that package is not among the rows.
    fn is_anothers_branch(&self, pulls: &[Pull]) -> bool {
        let labelled = pulls
            .iter()
            .find_map(|pull| pull.body_tail.rsplit_once(KEY_LABEL));
        match labelled {
            Some((_, key)) => !key.starts_with(&self.job.key),
            None => self.job.yields,
        }
    }
}
