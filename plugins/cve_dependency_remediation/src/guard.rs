//! The look at GitHub that comes before an agent is paid for.

use airlock_sdk::github::{Pull, PullFilter, PullState};
use airlock_sdk::{Error, Pending, Result};

use crate::BRANCH_PREFIX;
use crate::work::Work;

/// Comes before the package's key at the end of each of our pull requests.
pub const KEY_LABEL: &str = "Package key: ";
const DEFAULT_MAX_OPEN_PULLS: usize = 10;

/// Whether a group is to be upgraded.
pub enum Decision {
    Proceed,
    Skip { reason: String },
}

impl Work {
    /// Decides whether the group gets a pull request, and settles its branch and its base.
    pub fn guard(&mut self) -> Result<Decision> {
        let pulls = self.choose_branch()?;
        let in_state = |state| pulls.iter().find(|pull| pull.state == state);
        if let Some(pull) = in_state(PullState::Open) {
            return Ok(self.skip_for(pull, "a pull request is open"));
        }
        if let Some(pull) = in_state(PullState::Closed) {
            return Ok(self.skip_for(pull, "a person closed the pull request"));
        }

        let limit = self
            .parameters
            .max_open_prs
            .unwrap_or(DEFAULT_MAX_OPEN_PULLS);
        if !self.parameters.dry_run && self.count_open_pulls()? >= limit {
            let reason =
                format!("the repository has {limit} of these pull requests open (`max_open_prs`)");
            return Ok(Decision::Skip { reason });
        }

        let branch = self
            .repository()
            .find_branch(&self.result.branch_name, self.group.base.as_deref())
            .wait()?;
        self.result.base_branch = branch.base;
        match branch.obstacle {
            Some(obstacle) => Err(Error::Failed(obstacle)),
            None => Ok(Decision::Proceed),
        }
    }

    /// Skips the group because of a pull request, which the result then points to.
    fn skip_for(&mut self, pull: &Pull, cause: &str) -> Decision {
        self.result.pr_url = Some(pull.url.clone());
        self.result.base_branch = pull.base.clone();
        Decision::Skip {
            reason: format!("{cause}: {}", pull.url),
        }
    }

    fn count_open_pulls(&self) -> Result<usize> {
        let ours = PullFilter::OpenWithPrefix(BRANCH_PREFIX.into());
        let open = self.repository().find_pulls(ours).wait()?;
        Ok(open.len())
    }

    /// Chooses between the group's plain branch and one that ends with its key, and gives the pull
    /// requests of that branch.
    fn choose_branch(&mut self) -> Result<Vec<Pull>> {
        let keyed_branch = format!("{}-{}", self.group.branch, self.group.key);
        let finding_plain = self.find_pulls_from(&self.group.branch);
        let finding_keyed = self.find_pulls_from(&keyed_branch);
        let plain_pulls = finding_plain.wait()?;
        let keyed_pulls = finding_keyed.wait()?;
        if self.is_anothers_branch(&plain_pulls) || !keyed_pulls.is_empty() {
            self.result.branch_name = keyed_branch;
            return Ok(keyed_pulls);
        }
        Ok(plain_pulls)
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
            Some((_, key)) => !key.starts_with(&self.group.key),
            None => self.group.yields,
        }
    }
}
