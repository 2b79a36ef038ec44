//! Where a patch goes, and whether it may go there. Git applies, checks and pushes it.

use airlock_git::{Git, Publication, Push};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use super::Site;
use super::branches::WorkBranch;
use super::snapshots::unless_cancelled;
use crate::{PullState, Summary, text};

struct Destination {
    summary: Summary,
    /// The repository that holds the work branch.
    home: Repository,
    branch: WorkBranch,
}

impl Site {
    /// Pushes a patch, unless an earlier attempt did, and gives its commit.
    pub async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, Setback> {
        let destination = unless_cancelled(cancelled, self.destination(publication)).await?;
        let branch = &destination.branch;
        if let Some(commit) = &branch.commit
            && holds_publication(branch, publication.key)
        {
            return Ok(commit.clone());
        }
        let is_harmless_addition = publication.base.pull.is_some() && publication.may_follow_people;
        if let Some(obstacle) = &branch.obstacle
            && !is_harmless_addition
        {
            return Err(CallError::Denied(obstacle.clone()).into());
        }

        let git = self.open_git(publication.repository, cancelled).await?;
        let pushed = self.push(&git, publication, &destination).await;
        git.close().await;
        pushed
    }

    /// Looks at the branch to be written, which must not be the default branch or the base.
    async fn destination(&self, publication: Publication<'_>) -> Result<Destination, Setback> {
        let Publication {
            repository, branch, ..
        } = publication;
        let summary = self.admit_write(repository).await?.summary;
        let mut pull_base = publication.base.branch.clone();
        let home = match publication.base.pull {
            None => self.home(repository).await?,
            // A patch that was made on a pull request's head can only be added to that one.
            Some(_) if branch != pull_base => {
                let reason = format!("this patch belongs on `{pull_base}`");
                return Err(CallError::Denied(reason).into());
            }
            Some(number) => {
                let own = self.own_pull(repository, number).await?;
                if own.pull.state != PullState::Open {
                    let reason = format!("pull request {number} was closed in the meantime");
                    return Err(CallError::Failed(reason).into());
                }
                pull_base = own.pull.base;
                own.home
            }
        };
        if branch == pull_base || branch == summary.default_branch {
            let reason = format!("`{branch}` takes changes only through a pull request");
            return Err(CallError::Denied(reason).into());
        }
        let branch = self.work_branch(repository, &home, branch, &pull_base);
        Ok(Destination {
            branch: branch.await?,
            summary,
            home,
        })
    }

    async fn push(
        &self,
        git: &Git<'_>,
        publication: Publication<'_>,
        destination: &Destination,
    ) -> Result<String, Setback> {
        let source = match publication.base.pull {
            Some(_) => &destination.home,
            None => publication.repository,
        };
        let body = text::message(&git.secrets.mask(publication.message));
        let push = Push {
            source: &self.remote(source),
            base: publication.base,
            patch: publication.patch,
            policy: &self.workshop.patches,
            ci_file: destination.summary.ci_file.as_deref(),
            author: &self.settings.author,
            signing_key: self.workshop.signing_key.as_ref(),
            message: &format!("{body}\n\n{}\n", trailer(publication.key)),
            destination: &self.remote(&destination.home),
            branch: publication.branch,
            replaces: destination.branch.commit.as_deref(),
        };
        Ok(git.push(push).await?)
    }
}

/// Gives the last line of a commit's message, by which a repeat of the call finds that commit.
fn trailer(key: &str) -> String {
    format!("Airlock-Call: {key}")
}

fn holds_publication(branch: &WorkBranch, key: &str) -> bool {
    let trailer = trailer(key);
    let mut messages = branch.ahead.iter().map(|commit| commit.message.trim_end());
    messages.any(|message| message.ends_with(&trailer))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Commit;

    #[test]
    fn only_the_same_call_finds_its_commit() {
        let branch = WorkBranch {
            ahead: vec![Commit {
                message: "Bump\n\nAirlock-Call: run/12\n".into(),
                ..Commit::default()
            }],
            ..WorkBranch::default()
        };
        for (key, expected) in [("run/12", true), ("run/1", false), ("other/12", false)] {
            assert_eq!(holds_publication(&branch, key), expected, "{key}");
        }
    }
}
