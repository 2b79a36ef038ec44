//! GitHub behind the seam that sandboxes see.

use airlock_git::{Author, Forge, Git, Login, Publication, Remote, Revision, Snapshot};
use airlock_types::CallError;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::api::text_of;
use crate::{GitHub, TOKEN_SETTING};

#[async_trait]
impl Forge for GitHub {
    fn author(&self) -> &Author {
        &self.settings.author
    }

    fn max_patch_bytes(&self) -> u64 {
        self.settings.patches.max_bytes
    }

    async fn snapshot(
        &self,
        repository: &str,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, CallError> {
        let locate = async {
            Ok(match revision {
                Revision::DefaultBranch => (
                    repository.to_owned(),
                    self.default_branch(repository).await?,
                    None,
                ),
                Revision::Branch(branch) => (repository.to_owned(), branch, None),
                Revision::Pull(number) => {
                    let head = &self.own_pull(repository, number).await?["head"];
                    (
                        text_of(&head["repo"]["full_name"]).to_owned(),
                        text_of(&head["ref"]).to_owned(),
                        Some(number),
                    )
                }
            })
        };
        let (home, branch, pull) = cancelled
            .run_until_cancelled(locate)
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let git = self.git(repository, cancelled).await?;
        let taken = git.snapshot(&self.remote(&home), branch, pull).await;
        git.close().await;
        taken
    }

    async fn ensure_fork(&self, repository: &str, base: &str) -> Result<Option<String>, CallError> {
        self.fork(repository, base).await
    }

    async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, CallError> {
        self.publish_once(publication, cancelled).await
    }

    async fn delete_branch(
        &self,
        repository: &str,
        home: &str,
        name: &str,
    ) -> Result<(), CallError> {
        self.delete_ref(repository, home, name).await
    }
}

impl GitHub {
    /// It must be closed.
    pub(crate) async fn git<'a>(
        &self,
        repository: &str,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, CallError> {
        let token = cancelled
            .run_until_cancelled(self.api.on(repository).token())
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let login = Login {
            user: "x-access-token",
            token,
            setting: TOKEN_SETTING,
        };
        Git::open(&*self.backend, login, &self.secrets(), cancelled).await
    }

    pub(crate) fn remote(&self, repository: &str) -> Remote {
        let host = self.settings.git_url.as_str().trim_end_matches('/');
        Remote {
            name: repository.to_owned(),
            url: format!("{host}/{repository}.git"),
        }
    }
}
