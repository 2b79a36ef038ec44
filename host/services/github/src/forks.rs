//! The operator's forks.

use std::time::Duration;

use airlock_hosting::api::{is_rate_limit, unless_missing};
use airlock_hosting::{Branches, ForkOwner, Forks, owner_of};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{FullRepository, MinimalRepository};
use crate::{FULL_PAGES, GitHub, route};

/// How long a new fork may take to be ready. Past this, GitHub says to contact its support.
const FORK_TIMEOUT: Duration = Duration::from_secs(300);
const FORK_PAUSES: Pauses = Pauses::doubling_from(Duration::from_millis(250))
    .up_to(Duration::from_secs(10))
    .within(FORK_TIMEOUT);

#[async_trait]
impl Forks for GitHub {
    async fn find_fork(
        &self,
        repository: &Repository,
        owner: &str,
    ) -> Result<Option<String>, Setback> {
        let api = self.api.on(repository);
        let usual_path = format!("/repos/{owner}/{}", repository.name());
        if let Some(namesake) = unless_missing(api.get_wherever(&usual_path).await)?
            && is_fork_of(&namesake, repository, owner)
        {
            return Ok(Some(namesake.full_name));
        }

        // GitHub chose another name.
        let keep_own = |fork: MinimalRepository| {
            let is_own = owner_of(&fork.full_name).eq_ignore_ascii_case(owner);
            is_own.then_some(fork.full_name)
        };
        let path = route(repository, "/forks");
        Ok(api.list(&path, &[FULL_PAGES], keep_own).await?.pop())
    }

    /// Asking GitHub for a fork that exists gives that one.
    async fn ready_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
        base: &str,
    ) -> Result<String, Setback> {
        let api = self.api.on(repository);
        let mut body = json!({});
        if owner.is_organization {
            body["organization"] = owner.name.into();
        }
        let fork: FullRepository = api
            .write(Method::POST, &route(repository, "/forks"), body)
            .await?;
        let name = &fork.full_name;
        if !is_fork_of(&fork, repository, owner.name) {
            let owner = owner.name;
            let reason =
                format!("GitHub gave {name}, which is not a fork of {repository} under {owner}");
            return Err(CallError::Failed(reason).into());
        }
        let home = repository.with_path(name).map_err(CallError::Failed)?;
        self.wait_until_ready(&home, &fork.default_branch).await?;

        // If this was needed and failed, the push says so.
        let path = route(&home, "/merge-upstream");
        match api
            .attempt(Method::POST, &path, Some(json!({ "branch": base })), &[])
            .await
        {
            Ok(_) => {}
            Err(setback) if is_rate_limit(&setback) => return Err(setback),
            Err(setback) => {
                let reason = self.api.secrets().mask(&setback.to_string());
                tracing::warn!("the fork {name} was not synced: {reason}");
            }
        }
        Ok(fork.full_name)
    }
}

impl GitHub {
    /// Waits until a fork has its objects, and so its default branch.
    async fn wait_until_ready(&self, fork: &Repository, branch: &str) -> Result<(), Setback> {
        let look = || async {
            let not_ready = || format!("the fork {fork} is not ready after five minutes");
            let head = self.head(fork, branch).await?;
            head.ok_or_else(|| Setback::from(CallError::TimedOut(not_ready())))
        };
        let again = |setback: &Setback| match setback.error {
            CallError::TimedOut(_) => Again::Soon,
            _ => Again::No,
        };
        retry(FORK_PAUSES, look, again).await?;
        Ok(())
    }
}

fn is_fork_of(candidate: &FullRepository, repository: &Repository, owner: &str) -> bool {
    let mut ancestors = candidate.parent.iter().chain(&candidate.source);
    let wanted = repository.path();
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
                "html_url": "",
                "default_branch": "main",
                relation: { "full_name": ancestor },
            });
            let candidate = serde_json::from_value(reply).unwrap();
            assert_eq!(is_fork_of(&candidate, &repository, "bot"), expected);
        }
    }
}
