//! The home of work branches: the repository itself, or the operator's fork of it.

use std::time::Duration;

use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::GitHub;
use crate::api::{FULL_PAGES, ScopedApi};
use crate::names::{owner_of, parse_repository};
use crate::replies::{FullRepository, MinimalRepository};

/// How long a new fork may take to be ready. Past this, GitHub says to contact its support.
const FORK_TIMEOUT: Duration = Duration::from_secs(300);

impl GitHub {
    /// Gives the account that owns the forks, or `None` if the operator uses no forks.
    pub(crate) async fn fork_owner(&self) -> Result<Option<&str>, CallError> {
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
    ) -> Result<Option<Repository>, CallError> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(Some(repository.clone()));
        };
        let api = self.api.on(repository);
        let name = repository.name();
        let namesake: Option<FullRepository> = api.find(&format!("/repos/{owner}/{name}")).await?;
        if let Some(namesake) = namesake
            && is_fork_of(&namesake, repository, owner)
        {
            return parse_repository(&namesake.full_name).map(Some);
        }

        // GitHub chose another name, or someone renamed it.
        let keep_own = |fork: MinimalRepository| {
            let is_own = owner_of(&fork.full_name).eq_ignore_ascii_case(owner);
            is_own.then_some(fork.full_name)
        };
        let path = format!("/repos/{repository}/forks");
        let mut own_forks = api.list(&path, &[FULL_PAGES], keep_own).await?;
        own_forks.pop().as_deref().map(parse_repository).transpose()
    }

    /// Makes the fork, waits until it is ready, and syncs its branch `base`.
    /// Asking GitHub for a fork that exists gives that one.
    pub(crate) async fn fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, CallError> {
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
            )));
        }
        let home = parse_repository(name)?;
        wait_until_ready(api, &fork).await?;

        // If this was needed and failed, the push says so.
        let path = format!("/repos/{name}/merge-upstream");
        let synced = api
            .post::<IgnoredAny>(&path, json!({ "branch": base }))
            .await;
        if let Err(error) = synced {
            let reason = self.secrets().mask(&error.to_string());
            tracing::warn!("the fork {name} was not synced: {reason}");
        }
        Ok(Some(home))
    }
}

async fn wait_until_ready(api: ScopedApi<'_>, fork: &FullRepository) -> Result<(), CallError> {
    let name = &fork.full_name;
    let path = format!("/repos/{name}/git/ref/heads/{}", fork.default_branch);
    let began = tokio::time::Instant::now();
    let mut pause = Duration::from_millis(250);
    loop {
        match api.get::<IgnoredAny>(&path).await {
            Ok(_) => return Ok(()),
            // Until its objects are there, it counts as missing or as empty.
            Err(CallError::NotFound(_) | CallError::Invalid(_)) => {}
            Err(error) => return Err(error),
        }
        if began.elapsed() >= FORK_TIMEOUT {
            return Err(CallError::TimedOut(format!(
                "the fork {name} is not ready after five minutes"
            )));
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(10));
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
