//! The look at the forge that comes before any work on a job. The survey's may be hours old.

use airlock_sdk::forge::{Pull, PullFilter};
use airlock_sdk::{Error, Result};

use crate::BRANCH_PREFIX;
use crate::job::Part;
use crate::output::Skip;
use crate::work::Work;

impl Work {
    /// Skips the job if another run or a person has acted since the survey, and fails it if its
    /// branch, or one that it would replace, may not be touched.
    pub fn guard(&mut self) -> Result<()> {
        let mut open = self.open_pulls()?;
        let others: Vec<Pull> = open.extract_if(.., |pull| !self.job.owns(pull)).collect();
        for pull in others {
            // A job of several packages takes the place of each one's own pull request.
            let is_replaced = |part: &Part| part.has_key_of(&pull) && pull.base == self.job.base;
            if let Some(place) = self.job.parts.iter().position(is_replaced)
                && let Some(obstacle) = self.find_persons_commit(&pull)?
            {
                self.job.parts[place].result.fail(&obstacle);
            }
        }
        let current = self.job.current.clone();
        if let Some(current) = &current
            && open.iter().all(|pull| pull.number != current.number)
        {
            self.job.skip_for(
                Skip::PullRequest,
                "its pull request has just ended",
                &current.url,
            );
            return Ok(());
        }
        for pull in open {
            let is_current = current
                .as_ref()
                .is_some_and(|own| own.number == pull.number);
            if !is_current && !self.job.predecessors.contains(&pull.number) {
                self.job.skip_as_open(&pull.url);
                return Ok(());
            }
            if let Some(obstacle) = self.find_persons_commit(&pull)? {
                return Err(Error::Failed(obstacle));
            }
        }
        let finding = self
            .repository()
            .find_obstacle(self.branch(), &self.job.base);
        finding
            .wait()?
            .map_or(Ok(()), |obstacle| Err(Error::Failed(obstacle)))
    }

    /// Says that a person has committed to a pull request, if one has.
    fn find_persons_commit(&self, pull: &Pull) -> Result<Option<String>> {
        let inspection = self.repository().pull(pull.number).inspect().wait()?;
        let remedy = "once it is merged or closed, this fix gets a pull request";
        let describe = |_| {
            format!(
                "{} holds a person's commit, so it is never touched; {remedy}",
                pull.url
            )
        };
        Ok(inspection.persons_commit.map(describe))
    }

    /// Learns that the token and the forge's rules allow the job's branch, before an agent is paid.
    pub fn rehearse(&self) -> Result<()> {
        self.repository().fork(&self.job.base).wait()?;
        self.repository()
            .try_branch(self.branch(), &self.job.base)
            .wait()
    }

    /// Lists this plugin's open pull requests in the job's repository.
    pub fn open_pulls(&self) -> Result<Vec<Pull>> {
        let filter = PullFilter::OpenWithPrefixes(vec![BRANCH_PREFIX.into()]);
        self.repository().find_pulls(filter).wait()
    }
}
