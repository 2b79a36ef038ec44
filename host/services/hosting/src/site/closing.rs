//! How a pull request stands, and the two ways to end it.

use std::time::Duration;

use airlock_git::{Base, Git, Revision};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use super::pulls::OwnPull;
use super::{Grant, Site};
use crate::{Merge, Pull, PullState, Thread, text};

/// Ends the description of one that the host closed, which tells that from a person's refusal.
const WITHDRAWN: &str = "<!-- airlock-withdrawn -->";
/// How long a forge may take to work out whether it can merge.
const MERGE_PAUSES: Pauses = Pauses::doubling_from(Duration::from_millis(500))
    .up_to(Duration::from_secs(5))
    .within(Duration::from_secs(30));

/// An own pull request, with what is known of its branch.
pub struct Inspection {
    pub pull: Pull,
    /// A commit of it that the host did not make.
    pub persons_commit: Option<String>,
    /// The commit of the base that its branch began from.
    pub fork_point: Option<String>,
}

/// Why a pull request is to be closed.
pub struct Closing<'a> {
    pub reason: &'a str,
    /// The number of the one that takes its place.
    pub successor: Option<u64>,
    /// The same for a repeat of this closing, and for no other.
    pub key: &'a str,
}

impl Pull {
    /// Tells whether the host closed it, and not a person.
    pub fn is_withdrawn(&self) -> bool {
        self.state == PullState::Closed && self.description.trim_end().ends_with(WITHDRAWN)
    }
}

impl Site {
    /// Looks at an own pull request and, if it is open, at its commits.
    pub async fn inspect(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<Inspection, Setback> {
        let own = self.own_pull(repository, number).await?;
        self.inspect_own(repository, own).await
    }

    /// Does the same for one that a call is to change.
    pub async fn inspect_granted(&self, grant: Grant<'_>) -> Result<Inspection, Setback> {
        let own = self.granted_pull(grant).await?;
        self.inspect_own(grant.repository, own).await
    }

    async fn inspect_own(
        &self,
        repository: &Repository,
        own: OwnPull,
    ) -> Result<Inspection, Setback> {
        let OwnPull { mut pull, home } = own;
        let mut branch = Default::default();
        if pull.state == PullState::Open {
            branch = self
                .work_branch(repository, &home, &pull.branch, &pull.base)
                .await?;
        }
        let fork_point = branch.fork_point().map(str::to_owned);
        // A forge's pull request lags behind its branch.
        pull.commit = branch.commit.unwrap_or(pull.commit);
        Ok(Inspection {
            pull,
            persons_commit: branch.persons_commit,
            fork_point,
        })
    }

    /// Tells whether a pull request conflicts with its base. Git is asked, since a forge works that
    /// out late, and Gitea says the same of a draft.
    pub async fn conflicts(
        &self,
        repository: &Repository,
        inspection: &Inspection,
        cancelled: &CancellationToken,
    ) -> Result<bool, Setback> {
        let pull = &inspection.pull;
        let Some(fork_point) = &inspection.fork_point else {
            return Ok(false);
        };
        let base = Revision::Branch(pull.base.clone());
        let base = self.snapshot(repository, base, cancelled).await?;
        if base.base.commit == *fork_point {
            return Ok(false);
        }
        let beginning = Revision::Commit(Base {
            commit: fork_point.clone(),
            ..base.base.clone()
        });
        let head = Revision::Commit(Base {
            commit: pull.commit.clone(),
            branch: pull.branch.clone(),
            pull: Some(pull.number),
        });
        let beginning = self.snapshot(repository, beginning, cancelled).await?;
        let head = self.snapshot(repository, head, cancelled).await?;

        let git = Git::without_login(&*self.workshop.backend, &self.secrets(), cancelled).await?;
        let trying = async {
            for snapshot in [&beginning, &head, &base] {
                git.load(snapshot).await?;
            }
            git.conflicts(fork_point, &pull.commit, &base.base.commit)
                .await
        };
        let conflicts = trying.await;
        git.close().await;
        Ok(conflicts?)
    }

    /// Closes an open pull request with a comment, and deletes its branch. One that a person has
    /// committed to is refused, and one that has ended otherwise is left as it is.
    pub async fn close_pull(
        &self,
        grant: Grant<'_>,
        closing: Closing<'_>,
    ) -> Result<Pull, Setback> {
        let repository = grant.repository;
        let OwnPull { mut pull, home } = self.granted_pull(grant).await?;
        if pull.state == PullState::Open {
            let branch = self
                .work_branch(repository, &home, &pull.branch, &pull.base)
                .await?;
            if let Some(obstacle) = branch.obstacle {
                return Err(CallError::Denied(obstacle).into());
            }
            let mut comment = text::body(&text::line(&self.secrets().mask(closing.reason)));
            if let Some(number) = closing.successor {
                let successor = self.platform.pull(repository, number).await?;
                comment += &format!("\n\nSuperseded by {}", successor.url);
            }
            self.comment_once(repository, Thread::Pull(&pull), &comment, closing.key)
                .await?;
            let description = format!("{}\n{WITHDRAWN}", pull.description);
            pull = self
                .platform
                .close_pull(repository, pull.number, &description)
                .await?;
        }
        if pull.is_withdrawn() {
            self.clear_away(repository, &home, &pull).await?;
        }
        Ok(pull)
    }

    /// Asks the forge to merge a pull request at the commit that it was inspected at. The caller
    /// has judged that commit. It gives the reason if the pull request stays open.
    pub async fn merge(
        &self,
        repository: &Repository,
        pull: &Pull,
    ) -> Result<Option<String>, Setback> {
        if self.admit_write(repository).await?.wishes.forbids_merges {
            return Ok(Some("its owners forbid that, in .airlock.yaml".into()));
        }
        let reading = self
            .platform
            .checks(repository, &pull.commit, Some(pull))
            .await?;
        if let Some(reason) = super::checks::unless_green(&reading.checks) {
            return Ok(Some(reason));
        }
        let attempt = || async {
            match self.platform.merge(repository, pull).await {
                Ok(Merge::Undecided(reason)) => Err(reason),
                decided => Ok(decided),
            }
        };
        let outcome = retry(MERGE_PAUSES, attempt, |_| Again::Soon).await;
        match outcome.unwrap_or_else(|reason| Ok(Merge::Undecided(reason)))? {
            Merge::Refused(reason) | Merge::Undecided(reason) => Ok(Some(reason)),
            Merge::Done => {
                if let Some(home) = self.find_home(repository).await? {
                    self.clear_away(repository, &home, pull).await?;
                }
                Ok(None)
            }
        }
    }

    /// Deletes the branch of a pull request that has ended, unless it has been put to another use.
    /// A rule may keep it, which is no error.
    async fn clear_away(
        &self,
        repository: &Repository,
        home: &Repository,
        pull: &Pull,
    ) -> Result<(), Setback> {
        let branch = self
            .work_branch(repository, home, &pull.branch, &pull.base)
            .await?;
        if branch.commit.as_ref() != Some(&pull.commit) || branch.persons_commit.is_some() {
            return Ok(());
        }
        // Gitea gives a closed pull request the newest commit of whatever branch now has its name.
        let open = self
            .platform
            .open_pulls(repository, std::slice::from_ref(&pull.branch))
            .await?;
        if open.iter().all(|other| other.branch != pull.branch) {
            self.platform.delete_branch(home, &pull.branch).await?;
        }
        Ok(())
    }
}
