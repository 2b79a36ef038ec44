//! Where a patch goes, and whether it may go there.

use airlock_git::{Git, Publication, Push};
use airlock_types::CallError;
use tokio_util::sync::CancellationToken;

use crate::api::text_of;
use crate::branches::WorkBranch;
use crate::{GitHub, text};

struct Destination {
    home: String,
    branch: WorkBranch,
}

impl GitHub {
    /// Gives the commit.
    pub(crate) async fn publish_once(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, CallError> {
        let destination = cancelled
            .run_until_cancelled(self.destination(publication))
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let WorkBranch {
            commit,
            messages,
            obstacle,
        } = &destination.branch;
        match (commit, obstacle) {
            (Some(commit), _)
                if messages
                    .iter()
                    .any(|message| message.trim_end().ends_with(&trailer(publication.key))) =>
            {
                return Ok(commit.clone());
            }
            // Adding to a pull request overwrites nothing.
            (_, Some(obstacle)) if publication.base.pull.is_none() => {
                return Err(CallError::Denied(obstacle.clone()));
            }
            _ => {}
        }
        let git = self.git(publication.repository, cancelled).await?;
        let pushed = self.push(&git, publication, &destination).await;
        git.close().await;
        pushed
    }

    async fn destination(
        &self,
        Publication {
            repository,
            base,
            branch,
            ..
        }: Publication<'_>,
    ) -> Result<Destination, CallError> {
        let (home, target) = match base.pull {
            Some(_) if branch != base.branch => {
                return Err(CallError::Denied(format!(
                    "this patch belongs on `{}`",
                    base.branch
                )));
            }
            Some(number) => {
                let pull = self.own_pull(repository, number).await?;
                if pull["state"] != "open" {
                    return Err(CallError::Failed(format!(
                        "pull request {number} was closed in the meantime"
                    )));
                }
                let home = text_of(&pull["head"]["repo"]["full_name"]);
                (
                    if pull["base"]["repo"]["full_name"] == home {
                        repository
                    } else {
                        home
                    }
                    .to_owned(),
                    text_of(&pull["base"]["ref"]).to_owned(),
                )
            }
            None => {
                let unforked = || {
                    CallError::NotFound(format!(
                        "{repository} has no fork yet; `github.fork` makes it"
                    ))
                };
                (
                    self.work_repository(repository)
                        .await?
                        .ok_or_else(unforked)?,
                    base.branch.clone(),
                )
            }
        };
        if branch == target || branch == self.default_branch(repository).await? {
            return Err(CallError::Denied(format!(
                "`{branch}` takes changes only through a pull request"
            )));
        }
        Ok(Destination {
            branch: self.work_branch(repository, &home, branch, &target).await?,
            home,
        })
    }

    async fn push(
        &self,
        git: &Git<'_>,
        publication: Publication<'_>,
        destination: &Destination,
    ) -> Result<String, CallError> {
        let Publication {
            repository,
            base,
            patch,
            branch,
            message,
            key,
        } = publication;
        let source = if base.pull.is_some() {
            &destination.home
        } else {
            repository
        };
        let message = format!(
            "{}\n\n{}\n",
            text::body(&git.secrets.mask(message)),
            trailer(key)
        );
        git.push(Push {
            source: &self.remote(source),
            base,
            patch,
            policy: &self.settings.patches,
            author: &self.settings.author,
            message: &message,
            destination: &self.remote(&destination.home),
            branch,
            replaces: destination.branch.commit.as_deref(),
        })
        .await
    }
}

fn trailer(key: &str) -> String {
    format!("Airlock-Call: {key}")
}
