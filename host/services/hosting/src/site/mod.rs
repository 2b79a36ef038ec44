//! One forge, with the rules that hold on all of them.

mod assigning;
mod branches;
mod checks;
mod closing;
mod issues;
mod publish;
mod pulls;
mod repositories;
mod snapshots;

use std::sync::Arc;

use airlock_git::patch::PatchPolicy;
use airlock_git::{Author, SigningKey};
use airlock_machines::Backend;
use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository, Secrets, Setback};
use tokio::sync::OnceCell;
use url::Url;

use crate::{Cache, ForkOwner, Platform};
use repositories::RecentSummaries;

pub use assigning::Assignment;
pub(crate) use assigning::{MAX_NAMES, check_label, check_user};
pub use branches::BranchReport;
pub use checks::Checks;
pub use closing::{Closing, Inspection};
pub use issues::{IssueFilter, OpenedIssue};
pub use pulls::{Grant, Proposal, PullFilter, Remark};
pub use repositories::Description;

/// What the operator has set for one forge, besides its API.
#[derive(Clone)]
pub struct SiteSettings {
    /// What comes before `owner/name.git`.
    pub git_url: Url,
    /// The allowlist of paths. The gate enforces it, and `airlock doctor` counts what it matches.
    pub globs: Vec<String>,
    /// Whether work branches go into a fork, and not into the repository itself.
    pub use_fork: bool,
    /// Owns the forks, in place of the token's user.
    pub fork_organization: Option<String>,
    pub author: Author,
}

/// What all forges share for their work with git.
#[derive(Clone)]
pub struct Workshop {
    /// Makes the sandboxes in which git runs.
    pub backend: Arc<dyn Backend>,
    pub cache: Cache,
    pub patches: PatchPolicy,
    pub signing_key: Option<SigningKey>,
}

/// One forge.
pub struct Site {
    pub(crate) settings: SiteSettings,
    pub(crate) workshop: Workshop,
    platform: Arc<dyn Platform>,
    /// The token's user, once the forge has been asked.
    login: OnceCell<String>,
    summaries: RecentSummaries,
}

impl Site {
    /// Makes the service. It sends nothing until it is used.
    pub fn new(platform: Arc<dyn Platform>, settings: SiteSettings, workshop: Workshop) -> Self {
        Self {
            settings,
            workshop,
            platform,
            login: OnceCell::new(),
            summaries: RecentSummaries::default(),
        }
    }

    /// Gives the host's secrets, with the tokens that were minted in the last hour.
    pub fn secrets(&self) -> Secrets {
        self.platform.api().secrets()
    }

    /// Says who the token's user is, and how many repositories each glob of the allowlist matches.
    pub async fn diagnose(&self) -> Result<String, String> {
        let examined = self.examine().await;
        examined.map_err(|setback| self.secrets().mask(&setback.to_string()))
    }

    async fn examine(&self) -> Result<String, Setback> {
        let who = self.platform.whoami().await?;
        let url = &self.platform.api().endpoint.url;
        let homes = if self.settings.use_fork {
            "forks"
        } else {
            "the repositories"
        };
        let mut line = format!("{who} at {url}, pushing to {homes}");
        if let Some(key) = &self.workshop.signing_key {
            key.sign("A trial").await?;
            line += " with signed commits";
        }
        for glob in &self.settings.globs {
            line += &match self.list_repositories(glob).await {
                Ok(matching) => format!("; `{glob}` matches {}", matching.len()),
                Err(setback) => format!("; `{glob}` cannot be counted: {setback}"),
            };
        }
        Ok(line)
    }

    /// Gives the account that owns the forks, or `None` if the operator uses no forks.
    async fn fork_owner(&self) -> Result<Option<ForkOwner<'_>>, Setback> {
        if !self.settings.use_fork {
            return Ok(None);
        }
        let name = match &self.settings.fork_organization {
            Some(organization) => organization,
            None => {
                self.login
                    .get_or_try_init(|| self.platform.whoami())
                    .await?
            }
        };
        Ok(Some(ForkOwner {
            name,
            is_organization: self.settings.fork_organization.is_some(),
        }))
    }

    /// Finds the home of a repository's work branches. `None` is a fork that does not exist yet.
    async fn find_home(&self, repository: &Repository) -> Result<Option<Repository>, Setback> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(Some(repository.clone()));
        };
        let fork = self.platform.find_fork(repository, owner.name).await?;
        Ok(fork.map(|path| beside(repository, &path)).transpose()?)
    }

    /// Gives the home of a repository's work branches, which must exist.
    async fn home(&self, repository: &Repository) -> Result<Repository, Setback> {
        let missing = || format!("{repository} has no fork yet; the action `fork` makes it");
        let home = self.find_home(repository).await?;
        Ok(home.ok_or_else(|| CallError::NotFound(missing()))?)
    }

    /// Readies the fork for a patch on `base`, and gives its name if the operator uses forks.
    pub async fn fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, Setback> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(None);
        };
        check_branch(base).map_err(CallError::Invalid)?;
        self.admit_write(repository).await?;
        if owner.name.eq_ignore_ascii_case(repository.owner()) {
            return Err(CallError::Failed(format!(
                "{} cannot fork its own repository; set REMEDIATION_FORK_ORG, \
                 or AIRLOCK_FORGE_<NAME>_FORK_ORG, to another owner",
                owner.name
            ))
            .into());
        }
        let path = self.platform.ready_fork(repository, owner, base).await?;
        Ok(Some(beside(repository, &path)?))
    }
}

/// Gives the repository at a path that the forge of `repository` has named.
fn beside(repository: &Repository, path: &str) -> Result<Repository, CallError> {
    repository.with_path(path).map_err(CallError::Failed)
}
