//! What CI says of a pull request or a branch.

use airlock_types::{Repository, Setback};

use super::Site;
use crate::{Check, CheckDetails, Pull, PullState};

/// The states of a check that ran and found a fault.
const FAILED: [&str; 3] = ["failure", "timed_out", "error"];
/// The states of one that chose not to judge.
const SILENT: [&str; 2] = ["skipped", "neutral"];

/// A pull request with the checks of its newest commit. Only an open one has any.
pub struct Checks {
    pub pull: Pull,
    pub checks: Vec<Check>,
}

impl Site {
    /// Gets a pull request with its checks.
    pub async fn checks(&self, repository: &Repository, number: u64) -> Result<Checks, Setback> {
        self.recent_summary(repository).await?;
        let pull = self.platform.pull(repository, number).await?;
        let mut checks = Vec::new();
        if pull.state == PullState::Open {
            let reading = self.platform.checks(repository, &pull.commit, Some(&pull));
            checks = reading.await?.checks;
        }
        Ok(Checks { pull, checks })
    }

    /// Names the checks that have failed on a branch's newest commit.
    pub async fn failing_checks(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> Result<Vec<String>, Setback> {
        let summary = self.recent_summary(repository).await?;
        let commit = self.tip(repository, &summary, branch).await?;
        let mut checks = self
            .platform
            .checks(repository, &commit, None)
            .await?
            .checks;
        checks.retain(|check| FAILED.contains(&check.state.as_str()));
        Ok(checks.into_iter().map(|check| check.name).collect())
    }

    /// Gets what a job reported, with the end of its log.
    pub async fn check_details(
        &self,
        repository: &Repository,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        self.recent_summary(repository).await?;
        let fork = self.find_home(repository).await?;
        let fork = fork.filter(|home| home != repository);
        self.platform
            .check_details(repository, fork.as_ref(), run_id)
            .await
    }

    /// Reads what CI says of a commit, to learn that it can. It says by which way it did.
    pub(crate) async fn try_checks(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<String, Setback> {
        let reading = self.platform.checks(repository, commit, None).await?;
        Ok(reading.way.to_owned())
    }
}

/// Says why checks are not green, unless they are: something ran, and all that ran has passed.
pub fn unless_green(checks: &[Check]) -> Option<String> {
    let has_passed = |check: &&Check| check.state == "success";
    let is_silent = |check: &Check| SILENT.contains(&check.state.as_str());
    let mut others = checks.iter().filter(|check| !has_passed(check));
    if let Some(check) = others.find(|check| !is_silent(check)) {
        return Some(format!("its check `{}` is {}", check.name, check.state));
    }
    // A status such as a licence bot's does not make up for jobs that were all skipped.
    let counts = |check: &Check| check.run_id.is_some() || !checks.iter().any(is_silent);
    let is_green = checks.iter().filter(has_passed).any(counts);
    (!is_green).then(|| "no check has passed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a job in a state, or a status if `status:` comes before that.
    fn check(written: &str) -> Check {
        let state = written.trim_start_matches("status:");
        Check {
            run_id: (state == written).then_some(1),
            name: "test".into(),
            state: state.into(),
            is_finished: true,
            since: None,
            description: String::new(),
        }
    }

    #[test]
    fn green_means_that_something_ran_and_nothing_is_left() {
        for (states, is_green) in [
            ("success skipped", true),
            ("status:success", true),
            ("", false),
            ("skipped status:success", false),
            ("success queued", false),
            ("success cancelled", false),
            ("success status:failure", false),
        ] {
            let checks: Vec<Check> = states.split_whitespace().map(check).collect();
            assert_eq!(unless_green(&checks).is_none(), is_green, "{states}");
        }
    }
}
