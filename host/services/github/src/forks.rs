//! The home of work branches: the repository itself, or the operator's fork of it.

use std::time::Duration;

use airlock_retry::{Again, Pauses, retry};
use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository, Setback};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::GitHub;
use crate::api::{FULL_PAGES, ScopedApi};
use crate::failure::is_rate_limit;
use crate::names::{owner_of, parse_repository};
use crate::replies::{FullRepository, MinimalRepository};

/// How long a new fork may take to be ready. Past this, GitHub says to contact its support.
const FORK_TIMEOUT: Duration = Duration::from_secs(300);
const FORK_PAUSES: Pauses = Pauses::doubling_from(Duration::from_millis(250))
    .up_to(Duration::from_secs(10))
    .within(FORK_TIMEOUT);

impl GitHub {
    /// Gives the account that owns the forks, or `None` if the operator uses no forks.
    pub(crate) async fn fork_owner(&self) -> Result<Option<&str>, Setback> {
        if !self.settings.use_fork {
            return Ok(None);
        }
        if let Some(organization) = &self.settings.fork_organization {
            return Ok(Some(organization));
        }
        let login = self.login.get_or_try_init(|| self.api.whoami()).await?;
        Ok(Some(login))
    }

    /// Finds the home of a repository's work branches. `None` is a fork that does not exist yet.
    pub(crate) async fn find_home(
        &self,
        repository: &Repository,
    ) -> Result<Option<Repository>, Setback> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(Some(repository.clone()));
        };
        let api = self.api.on(repository);
        let name = repository.name();
        let namesake: Option<FullRepository> = api.find(&format!("/repos/{owner}/{name}")).await?;
        if let Some(namesake) = namesake
            && is_fork_of(&namesake, repository, owner)
        {
            return Ok(Some(parse_repository(&namesake.full_name)?));
        }

        // GitHub chose another name, or someone renamed it.
        let keep_own = |fork: MinimalRepository| {
            let is_own = owner_of(&fork.full_name).eq_ignore_ascii_case(owner);
            is_own.then_some(fork.full_name)
        };
        let path = format!("/repos/{repository}/forks");
        let mut own_forks = api.list(&path, &[FULL_PAGES], keep_own).await?;
        match own_forks.pop() {
            Some(fork) => Ok(Some(parse_repository(&fork)?)),
            None => Ok(None),
        }
    }

    /// Makes the fork, waits until it is ready, and syncs its branch `base`.
    /// Asking GitHub for a fork that exists gives that one.
    pub(crate) async fn fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, Setback> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(None);
        };
        check_branch(base).map_err(CallError::Invalid)?;
        let api = self.api.on(repository);
        let body = match &self.settings.fork_organization {
            Some(organization) => json!({ "organization": organization }),
            None => json!({}),
        };
        let fork: FullRepository = api
            .post(&format!("/repos/{repository}/forks"), body)
            .await?;
        let name = &fork.full_name;
        if !is_fork_of(&fork, repository, owner) {
            return Err(CallError::Failed(format!(
                "GitHub gave {name}, which is not a fork of {repository} under {owner}; \
                 an owner cannot fork its own repository, so set REMEDIATION_FORK_ORG"
            ))
            .into());
        }
        let home = parse_repository(name)?;
        wait_until_ready(api, &fork).await?;

        // If this was needed and failed, the push says so.
        let path = format!("/repos/{name}/merge-upstream");
        let synced = api
            .post::<IgnoredAny>(&path, json!({ "branch": base }))
            .await;
        match synced {
            Ok(_) => {}
            Err(setback) if is_rate_limit(&setback) => return Err(setback),
            Err(setback) => {
                let reason = self.secrets().mask(&setback.to_string());
                tracing::warn!("the fork {name} was not synced: {reason}");
            }
        }
        Ok(Some(home))
    }
}

async fn wait_until_ready(api: ScopedApi<'_>, fork: &FullRepository) -> Result<(), Setback> {
    let name = &fork.full_name;
    let path = format!("/repos/{name}/git/ref/heads/{}", fork.default_branch);
    // Until its objects are there, it counts as missing or as empty.
    let is_not_ready = |setback: &Setback| {
        matches!(
            setback.error,
            CallError::NotFound(_) | CallError::Invalid(_)
        )
    };
    let again = |setback: &Setback| {
        if is_not_ready(setback) {
            Again::Soon
        } else {
            Again::No
        }
    };
    match retry(FORK_PAUSES, || api.get::<IgnoredAny>(&path), again).await {
        Ok(_) => Ok(()),
        Err(setback) if is_not_ready(&setback) => {
            let reason = format!("the fork {name} is not ready after five minutes");
            Err(CallError::TimedOut(reason).into())
        }
        Err(setback) => Err(setback),
    }
}

fn is_fork_of(candidate: &FullRepository, repository: &Repository, owner: &str) -> bool {
    let mut ancestors = candidate.parent.iter().chain(&candidate.source);
    let wanted = repository.as_str();
    let descends = ancestors.any(|ancestor| ancestor.full_name.eq_ignore_ascii_case(wanted));
    descends && owner_of(&candidate.full_name).eq_ignore_ascii_case(owner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fork_must_descend_from_the_repository_under_the_right_owner() {
        let repository = "acme/shop".parse().unwrap();
        for (full_name, relation, ancestor, expected) in [
            ("Bot/shop-1", "parent", "Acme/Shop", true),
            ("bot/shop", "source", "acme/shop", true),
            ("bot/shop", "parent", "other/shop", false),
            ("stranger/shop", "parent", "acme/shop", false),
        ] {
            let reply = json!({
                "full_name": full_name,
                "default_branch": "main",
                relation: { "full_name": ancestor },
            });
            let candidate = serde_json::from_value(reply).unwrap();
            assert_eq!(is_fork_of(&candidate, &repository, "bot"), expected);
        }
    }
}
