//! GitHub as a [`Forge`], which is all that a sandbox sees of it.

use airlock_git::patch::PatchPolicy;
use airlock_git::{Author, Base, Forge, Git, Login, Publication, Remote, Revision, Snapshot};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::names::parse_repository;
use crate::replies::FullRepository;
use crate::{GitHub, TOKEN_SETTING};

/// The branch that a revision stands for.
struct Location {
    /// The repository that holds the branch.
    home: Repository,
    branch: String,
    pull: Option<u64>,
}

#[async_trait]
impl Forge for GitHub {
    fn author(&self) -> &Author {
        &self.settings.author
    }

    fn patch_policy(&self) -> &PatchPolicy {
        &self.settings.patches
    }

    fn parse_repository(&self, name: &str) -> Result<Repository, CallError> {
        parse_repository(name)
    }

    async fn is_private(&self, repository: &Repository) -> Result<bool, Setback> {
        let path = format!("/repos/{repository}");
        let found: FullRepository = self.api.on(repository).get(&path).await?;
        Ok(found.private)
    }

    async fn snapshot(
        &self,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        let location = unless_cancelled(cancelled, self.locate(repository, &revision)).await?;
        let remote = self.remote(&location.home);
        let git = self.open_git(repository, cancelled).await?;
        let snapshot = match &revision {
            Revision::Commit(base) => git.snapshot_again(&remote, base.clone()).await,
            _ => git.snapshot(&remote, location.branch, location.pull).await,
        };
        git.close().await;
        if let (Err(CallError::NotFound(_)), Revision::Branch(name)) = (&snapshot, &revision) {
            // Its error names the default branch, where git's does not.
            self.check_branch_exists(repository, name).await?;
        }
        Ok(snapshot?)
    }

    async fn ensure_fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, Setback> {
        self.fork(repository, base).await
    }

    async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, Setback> {
        self.publish_once(publication, cancelled).await
    }

    async fn delete_branch(
        &self,
        repository: &Repository,
        home: &Repository,
        name: &str,
    ) -> Result<(), Setback> {
        let path = format!("/repos/{home}/git/refs/heads/{name}");
        self.api.on(repository).delete(&path).await
    }

    async fn try_checks(&self, repository: &Repository, commit: &str) -> Result<String, Setback> {
        Ok(self.read_checks(repository, commit).await?.way.to_owned())
    }
}

impl GitHub {
    async fn locate(
        &self,
        repository: &Repository,
        revision: &Revision,
    ) -> Result<Location, Setback> {
        let mut home = None;
        let branch = match revision {
            Revision::Pull(number)
            | Revision::Commit(Base {
                pull: Some(number), ..
            }) => {
                let pull = self.own_pull(repository, *number).await?;
                return Ok(Location {
                    home: pull.home,
                    branch: pull.branch,
                    pull: Some(*number),
                });
            }
            Revision::DefaultBranch => self.default_branch(repository).await?,
            Revision::Branch(branch) | Revision::Commit(Base { branch, .. }) => branch.clone(),
            Revision::WorkBranch(branch) => {
                home = self.find_home(repository).await?;
                branch.clone()
            }
        };
        Ok(Location {
            home: home.unwrap_or_else(|| repository.clone()),
            branch,
            pull: None,
        })
    }

    /// Starts git in a fresh sandbox, with the token for `repository`. The caller must close it.
    pub(crate) async fn open_git<'a>(
        &self,
        repository: &Repository,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, Setback> {
        let token = unless_cancelled(cancelled, self.api.on(repository).token()).await?;
        let login = Login {
            user: "x-access-token",
            token,
            setting: TOKEN_SETTING,
        };
        Ok(Git::open(&*self.backend, login, &self.secrets(), cancelled).await?)
    }

    /// Gives the address at which git reaches a repository.
    pub(crate) fn remote(&self, repository: &Repository) -> Remote {
        let host = self.settings.git_url.as_str().trim_end_matches('/');
        Remote {
            repository: repository.clone(),
            url: format!("{host}/{repository}.git"),
        }
    }
}

/// Awaits requests to the API, which can be dropped at any point. Git's jobs cannot.
pub async fn unless_cancelled<T>(
    cancelled: &CancellationToken,
    requests: impl Future<Output = Result<T, Setback>>,
) -> Result<T, Setback> {
    match cancelled.run_until_cancelled(requests).await {
        Some(result) => result,
        None => Err(CallError::Cancelled.into()),
    }
}
