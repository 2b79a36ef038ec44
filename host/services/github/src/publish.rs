//! Where a patch goes, and whether it may go there. Git applies, checks and pushes it.

use airlock_git::{Git, Publication, Push};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use crate::branches::WorkBranch;
use crate::forge::unless_cancelled;
use crate::{GitHub, text};

struct Destination {
    /// The repository that holds the work branch.
    home: Repository,
    /// The branch that its pull request goes into.
    pull_base: String,
}

impl GitHub {
    /// Pushes a patch, unless an earlier attempt did, and gives its commit.
    pub(crate) async fn publish_once(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, Setback> {
        let destination = unless_cancelled(cancelled, self.destination(publication)).await?;
        let inspect = self.inspect_branch(publication, &destination);
        let branch = unless_cancelled(cancelled, inspect).await?;
        if let Some(commit) = &branch.commit
            && holds_publication(&branch, publication.key)
        {
            return Ok(commit.clone());
        }
        // Adding to a pull request overwrites nothing.
        if let Some(obstacle) = branch.obstacle
            && publication.base.pull.is_none()
        {
            return Err(CallError::Denied(obstacle).into());
        }

        let git = self.open_git(publication.repository, cancelled).await?;
        let replaces = branch.commit.as_deref();
        let pushed = self.push(&git, publication, &destination, replaces).await;
        git.close().await;
        pushed
    }

    async fn destination(&self, publication: Publication<'_>) -> Result<Destination, Setback> {
        let repository = publication.repository;
        if let Some(number) = publication.base.pull {
            return self.destination_in_pull(publication, number).await;
        }
        let Some(home) = self.find_home(repository).await? else {
            return Err(CallError::NotFound(format!(
                "{repository} has no fork yet; `github.fork` makes it"
            ))
            .into());
        };
        Ok(Destination {
            home,
            pull_base: publication.base.branch.clone(),
        })
    }

    /// A patch that was made on a pull request's head can only be added to that pull request.
    async fn destination_in_pull(
        &self,
        publication: Publication<'_>,
        number: u64,
    ) -> Result<Destination, Setback> {
        let checked_out = &publication.base.branch;
        if publication.branch != checked_out {
            return Err(CallError::Denied(format!("this patch belongs on `{checked_out}`")).into());
        }
        let pull = self.own_pull(publication.repository, number).await?;
        if !pull.is_open {
            return Err(CallError::Failed(format!(
                "pull request {number} was closed in the meantime"
            ))
            .into());
        }
        let home = if pull.is_from_fork {
            pull.home
        } else {
            publication.repository.clone()
        };
        Ok(Destination {
            home,
            pull_base: pull.base,
        })
    }

    /// Looks at the branch to be written, which must not be the default branch or the base.
    async fn inspect_branch(
        &self,
        publication: Publication<'_>,
        destination: &Destination,
    ) -> Result<WorkBranch, Setback> {
        let Publication {
            repository, branch, ..
        } = publication;
        let Destination { home, pull_base } = destination;
        if branch == pull_base || branch == self.default_branch(repository).await? {
            return Err(CallError::Denied(format!(
                "`{branch}` takes changes only through a pull request"
            ))
            .into());
        }
        self.work_branch(repository, home, branch, pull_base).await
    }

    async fn push(
        &self,
        git: &Git<'_>,
        publication: Publication<'_>,
        destination: &Destination,
        replaces: Option<&str>,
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
            policy: &self.settings.patches,
            author: &self.settings.author,
            message: &format!("{body}\n\n{}\n", trailer(publication.key)),
            destination: &self.remote(&destination.home),
            branch: publication.branch,
            replaces,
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
    branch
        .messages
        .iter()
        .any(|message| message.trim_end().ends_with(&trailer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_call_finds_its_commit() {
        let branch = WorkBranch {
            messages: vec!["Bump\n\nAirlock-Call: run/12\n".into()],
            ..WorkBranch::default()
        };
        for (key, expected) in [("run/12", true), ("run/1", false), ("other/12", false)] {
            assert_eq!(holds_publication(&branch, key), expected, "{key}");
        }
    }
}
