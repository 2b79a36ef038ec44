//! All the operator's forges, as one [`Forge`], which is all that a sandbox sees of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use airlock_git::patch::PatchPolicy;
use airlock_git::{Author, Forge, Publication, Revision, Snapshot};
use airlock_types::{CallError, Repository, Secrets, Setback};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::Site;

/// Finds the forge that a repository is on, by the host in its name alone.
pub struct Sites {
    /// The GitHub that a bare `owner/name` is on.
    pub default: Arc<Site>,
    /// By their hosts, in lower case.
    pub listed: BTreeMap<String, Site>,
}

impl Sites {
    /// Gives the forge at a host, or the default one.
    pub fn at(&self, host: Option<&str>) -> Result<&Site, CallError> {
        let Some(host) = host else {
            return Ok(&self.default);
        };
        self.listed.get(&host.to_ascii_lowercase()).ok_or_else(|| {
            CallError::Invalid(format!(
                "{host} is not a forge that this host knows; list it with \
                 AIRLOCK_FORGE_<NAME>_KIND, _URL and _TOKEN"
            ))
        })
    }

    /// Gives the forge that a repository is on.
    pub fn of(&self, repository: &Repository) -> Result<&Site, CallError> {
        self.at(repository.host())
    }

    /// Gives the host's secrets, with the tokens that were minted in the last hour. Only the
    /// default forge can be an App's.
    pub fn secrets(&self) -> Secrets {
        self.default.secrets()
    }
}

#[async_trait]
impl Forge for Sites {
    fn author(&self) -> &Author {
        &self.default.settings.author
    }

    fn patch_policy(&self) -> &PatchPolicy {
        &self.default.workshop.patches
    }

    fn parse_repository(&self, name: &str) -> Result<Repository, CallError> {
        let repository = name.parse().map_err(CallError::Invalid)?;
        self.of(&repository)?;
        Ok(repository)
    }

    async fn is_private(&self, repository: &Repository) -> Result<bool, Setback> {
        let summary = self.of(repository)?.recent_summary(repository).await?;
        Ok(summary.is_private)
    }

    async fn snapshot(
        &self,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        let site = self.of(repository)?;
        site.snapshot(repository, revision, cancelled).await
    }

    async fn ensure_fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, Setback> {
        self.of(repository)?.fork(repository, base).await
    }

    async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, Setback> {
        let site = self.of(publication.repository)?;
        site.publish(publication, cancelled).await
    }

    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<(), Setback> {
        self.of(home)?.delete_branch(home, name).await
    }

    async fn try_checks(&self, repository: &Repository, commit: &str) -> Result<String, Setback> {
        self.of(repository)?.try_checks(repository, commit).await
    }
}
