//! Reads a repository's lock files, and asks its registries.

use std::sync::Arc;

use airlock_findings::Package;
use airlock_gateway::{Gateway, Logins};
use airlock_git::{Base, Forge, Revision};
use airlock_lockfiles::Inventory;
use airlock_proof::inventory_of;
use airlock_resolver::Releases;
use airlock_types::{CallError, Repository, Setback};
use chrono::{DateTime, Utc};
use tokio_util::sync::CancellationToken;

use crate::{Listed, Scanner};

impl Scanner {
    /// Gives the newest commit of a repository's default branch. An empty repository has none.
    pub async fn head_of(&self, listed: &Listed) -> Result<Option<Base>, Setback> {
        let branch = &listed.summary.default_branch;
        let site = self.sites.of(&listed.repository)?;
        let commit = site.head(&listed.repository, branch).await?;
        Ok(commit.map(|commit| Base {
            commit,
            branch: branch.clone(),
            pull: None,
        }))
    }

    /// Reads what a revision locks.
    ///
    /// It can be dropped: git works in a task of its own, which then stops and clears up.
    pub async fn inventory(
        self: &Arc<Self>,
        repository: &Repository,
        revision: Revision,
    ) -> Result<Inventory, Setback> {
        let scanner = self.clone();
        let repository = repository.clone();
        let cancelled = CancellationToken::new();
        let _cancel_if_dropped = cancelled.clone().drop_guard();
        let reading =
            tokio::spawn(async move { scanner.read(&repository, revision, &cancelled).await });
        let failed = |error| CallError::Failed(format!("reading the repository failed: {error}"));
        reading.await.map_err(failed)?
    }

    async fn read(
        &self,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Inventory, Setback> {
        let snapshot = self.sites.snapshot(repository, revision, cancelled).await?;
        let git = self
            .sites
            .open_reader(&*self.backend, &self.secrets, cancelled)
            .await?;
        let read = async {
            git.load(&snapshot).await?;
            inventory_of(&git, &snapshot.base.commit).await
        };
        let inventory = read.await;
        git.close().await;
        Ok(inventory?)
    }

    /// Names a release since a time of a package, or of one that brings it in, if there is any.
    pub async fn release_since(
        &self,
        inventory: &Inventory,
        package: &Package,
        since: DateTime<Utc>,
    ) -> Result<Option<String>, CallError> {
        let gateway = Gateway::new((self.egress)()?, Logins::Lent, None);
        let releases = Releases::new(gateway, self.variables.clone());
        for lock in inventory.locks_of(package.rules()) {
            let found = releases
                .since(lock, &inventory.files, &package.name, since)
                .await;
            let found = found.map_err(|obstacle| CallError::Unavailable(obstacle.to_string()))?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
