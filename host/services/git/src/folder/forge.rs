//! A folder as a [`Forge`], so that a plugin can work on it as on any repository.

use std::sync::Arc;

use airlock_machines::{Backend, unavailable};
use airlock_types::{CallError, Repository, Secrets, Setback};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::Folder;
use super::shell::Shell;
use crate::patch::PatchPolicy;
use crate::{Author, Base, Forge, Git, Publication, Revision, Snapshot};

/// Serves one commit of a folder under any name. It takes no writes.
pub struct FolderForge {
    pub folder: Folder,
    pub commit: String,
    pub author: Author,
    pub patches: PatchPolicy,
}

#[async_trait]
impl Forge for FolderForge {
    fn author(&self) -> &Author {
        &self.author
    }

    fn patch_policy(&self) -> &PatchPolicy {
        &self.patches
    }

    fn parse_repository(&self, name: &str) -> Result<Repository, CallError> {
        name.parse().map_err(CallError::Invalid)
    }

    async fn is_private(&self, _: &Repository) -> Result<bool, Setback> {
        Ok(true)
    }

    async fn snapshot(
        &self,
        _: &Repository,
        _: Revision,
        _: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        let base = Base {
            commit: self.commit.clone(),
            branch: "HEAD".into(),
            pull: None,
        };
        Ok(self.folder.git.pack(base).await?)
    }

    /// Needs no sandbox, since the person's own git reads these objects anyway.
    async fn open_reader<'a>(
        &self,
        _: &dyn Backend,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, CallError> {
        let shell = Shell(tempfile::tempdir().map_err(unavailable)?);
        Ok(Git::on(Arc::new(shell), secrets, cancelled))
    }

    async fn ensure_fork(&self, _: &Repository, _: &str) -> Result<Option<Repository>, Setback> {
        Err(has_no_branches())
    }

    async fn publish(&self, _: Publication<'_>, _: &CancellationToken) -> Result<String, Setback> {
        Err(has_no_branches())
    }

    async fn delete_branch(&self, _: &Repository, _: &str) -> Result<(), Setback> {
        Err(has_no_branches())
    }

    async fn try_checks(&self, _: &Repository, _: &str) -> Result<String, Setback> {
        Err(has_no_branches())
    }
}

fn has_no_branches() -> Setback {
    CallError::Denied("a folder has no branches to work on".into()).into()
}
