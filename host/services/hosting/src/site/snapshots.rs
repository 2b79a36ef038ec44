//! Gets a revision's tree, from the cache or else with git.

use airlock_git::{Base, Git, Login, Remote, Revision, Snapshot};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use super::Site;
use crate::cache::Key;

/// How a revision is to be had.
enum Location {
    /// Its commit is known.
    Commit(Base),
    /// The host may just have pushed it, so git is asked and not the API.
    Tip {
        home: Repository,
        branch: String,
        pull: Option<u64>,
    },
}

impl Site {
    /// Gives one revision as a pack.
    pub(crate) async fn snapshot(
        &self,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        let location = unless_cancelled(cancelled, self.locate(repository, revision)).await?;
        let cache = &self.workshop.cache;
        if let Location::Commit(base) = &location
            && let Some(pack) = cache.get(&pack_key(repository, base)).await
        {
            let base = base.clone();
            return Ok(Snapshot { base, pack });
        }

        let git = self.open_git(repository, cancelled).await?;
        let fetched = self.fetch(&git, repository, location, cancelled).await;
        git.close().await;
        let snapshot = fetched?;
        if let Ok(pack) = snapshot.pack.reopen()
            && let Ok(metadata) = pack.metadata()
        {
            let key = pack_key(repository, &snapshot.base);
            cache.put(&key, pack, metadata.len()).await;
        }
        Ok(snapshot)
    }

    async fn locate(
        &self,
        repository: &Repository,
        revision: Revision,
    ) -> Result<Location, Setback> {
        let summary = match revision {
            Revision::DefaultBranch => self.summary(repository).await?,
            _ => self.recent_summary(repository).await?,
        };
        let branch = match revision {
            Revision::DefaultBranch => summary.default_branch.clone(),
            Revision::Branch(branch) => branch,
            Revision::Commit(base) => {
                check_commit(&base.commit)?;
                return Ok(Location::Commit(base));
            }
            Revision::Pull(number) => {
                let own = self.own_pull(repository, number).await?;
                return Ok(Location::Tip {
                    home: own.home,
                    branch: own.pull.branch,
                    pull: Some(number),
                });
            }
            Revision::WorkBranch(branch) => {
                return Ok(Location::Tip {
                    home: self.home(repository).await?,
                    branch,
                    pull: None,
                });
            }
        };
        Ok(Location::Commit(Base {
            commit: self.tip(repository, &summary, &branch).await?,
            branch,
            pull: None,
        }))
    }

    async fn fetch(
        &self,
        git: &Git<'_>,
        repository: &Repository,
        location: Location,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        Ok(match location {
            Location::Tip { home, branch, pull } => {
                git.snapshot(&self.remote(&home), branch, pull).await?
            }
            Location::Commit(base) => {
                let home = match base.pull {
                    Some(number) => {
                        let finding = self.own_pull(repository, number);
                        unless_cancelled(cancelled, finding).await?.home
                    }
                    None => repository.clone(),
                };
                git.snapshot_again(&self.remote(&home), base).await?
            }
        })
    }

    /// Starts git in a fresh sandbox, with the token for `repository`. The caller must close it.
    pub(super) async fn open_git<'a>(
        &self,
        repository: &Repository,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, Setback> {
        let api = self.platform.api();
        let login = Login {
            user: api.dialect.git_user,
            token: unless_cancelled(cancelled, api.on(repository).token()).await?,
            setting: api.endpoint.token_setting.clone(),
        };
        let backend = &*self.workshop.backend;
        Ok(Git::open(backend, login, &self.secrets(), cancelled).await?)
    }

    /// Gives the address at which git reaches a repository.
    pub(super) fn remote(&self, repository: &Repository) -> Remote {
        let start = self.settings.git_url.as_str().trim_end_matches('/');
        Remote {
            repository: repository.clone(),
            url: format!("{start}/{}.git", repository.path()),
        }
    }
}

fn pack_key(repository: &Repository, base: &Base) -> Key {
    Key::new(repository, &base.commit, "pack")
}

/// Refuses what git could take for a branch or an option.
fn check_commit(id: &str) -> Result<(), CallError> {
    if matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(CallError::Invalid("a commit needs its whole ID".into()))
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
