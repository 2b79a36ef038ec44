//! Where work branches live, and whether one may be written.

use std::time::Duration;

use airlock_types::CallError;
use airlock_types::names::check_branch;
use reqwest::Method;
use serde_json::{Value, json};

use crate::GitHub;
use crate::api::{FULL_PAGES, text_of};

/// Past this, GitHub says to contact its support.
const FORK_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct WorkBranch {
    pub commit: Option<String>,
    /// Of the commits that the base lacks.
    pub messages: Vec<String>,
    pub obstacle: Option<String>,
}

pub struct BranchReport {
    pub base: String,
    /// Why a patch could not be published there.
    pub obstacle: Option<String>,
}

pub fn owner_of(repository: &str) -> &str {
    repository.split('/').next().unwrap_or_default()
}

impl GitHub {
    pub async fn find_branch(
        &self,
        repository: &str,
        name: &str,
        base: Option<String>,
    ) -> Result<BranchReport, CallError> {
        let base = match base {
            Some(base) => base,
            None => self.default_branch(repository).await?,
        };
        check_branch(&base).map_err(CallError::Invalid)?;
        if self
            .api
            .on(repository)
            .find(&format!("/repos/{repository}/git/ref/heads/{base}"))
            .await?
            .is_none()
        {
            let default = self.default_branch(repository).await?;
            return Err(CallError::NotFound(format!(
                "{repository} has no branch `{base}`; its default branch is `{default}`"
            )));
        }
        let obstacle = match self.work_repository(repository).await? {
            Some(home) => {
                self.work_branch(repository, &home, name, &base)
                    .await?
                    .obstacle
            }
            None => None,
        };
        Ok(BranchReport { base, obstacle })
    }

    pub(crate) async fn default_branch(&self, repository: &str) -> Result<String, CallError> {
        Ok(text_of(
            &self
                .api
                .on(repository)
                .get(&format!("/repos/{repository}"))
                .await?["default_branch"],
        )
        .to_owned())
    }

    /// `home` is `repository` or its fork.
    pub(crate) async fn work_branch(
        &self,
        repository: &str,
        home: &str,
        name: &str,
        base: &str,
    ) -> Result<WorkBranch, CallError> {
        check_branch(name)
            .and(check_branch(base))
            .map_err(CallError::Invalid)?;
        let is_below = |lower: &str, upper: &str| {
            lower
                .strip_prefix(upper)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        let (api, mut found) = (self.api.on(repository), WorkBranch::default());
        let related = |reference: Value| {
            let other = text_of(&reference["ref"]).strip_prefix("refs/heads/")?;
            if other == name {
                found.commit = Some(text_of(&reference["object"]["sha"]).to_owned());
            }
            (is_below(name, other) || is_below(other, name)).then(|| {
                format!(
                    "the branch `{other}` in {home} is in the way of `{name}`; rename or delete it"
                )
            })
        };
        let top = name.split('/').next().unwrap_or_default();
        found.obstacle = api
            .list(
                &format!("/repos/{home}/git/matching-refs/heads/{top}"),
                &[],
                "",
                related,
            )
            .await?
            .pop();
        if found.commit.is_none() {
            return Ok(found);
        }
        let head = if home == repository {
            name.to_owned()
        } else {
            format!("{}:{name}", home.replace('/', ":"))
        };
        let compare = format!("/repos/{repository}/compare/{base}...{head}");
        for mut commit in api.list(&compare, &[FULL_PAGES], "/commits", Some).await? {
            let (sha, commit) = (commit["sha"].take(), &commit["commit"]);
            if ["author", "committer"].iter().any(|role| {
                !text_of(&commit[role]["email"]).eq_ignore_ascii_case(&self.settings.author.email)
            }) {
                found.obstacle = Some(format!(
                    "`{name}` in {home} holds a person's commit, {:.12}, so it is never overwritten",
                    text_of(&sha)
                ));
            }
            found.messages.push(text_of(&commit["message"]).to_owned());
        }
        Ok(found)
    }

    /// None if the operator uses no forks.
    pub(crate) async fn fork_owner(&self) -> Result<Option<&str>, CallError> {
        Ok(match &self.settings.fork_organization {
            _ if !self.settings.use_fork => None,
            Some(organization) => Some(organization),
            None => Some(self.login.get_or_try_init(|| self.api.whoami()).await?),
        })
    }

    /// None if that is a fork which does not exist yet.
    pub async fn work_repository(&self, repository: &str) -> Result<Option<String>, CallError> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(Some(repository.to_owned()));
        };
        let (api, name) = (
            self.api.on(repository),
            &repository[owner_of(repository).len()..],
        );
        match api.find(&format!("/repos/{owner}{name}")).await? {
            Some(found) if is_fork_of(&found, repository, owner) => {
                return Ok(Some(text_of(&found["full_name"]).to_owned()));
            }
            _ => {}
        }
        // GitHub chose another name, or someone renamed it.
        let own = |fork: Value| {
            Some(text_of(&fork["full_name"]).to_owned())
                .filter(|name| owner_of(name).eq_ignore_ascii_case(owner))
        };
        Ok(api
            .list(
                &format!("/repos/{repository}/forks"),
                &[FULL_PAGES],
                "",
                own,
            )
            .await?
            .pop())
    }

    /// Asking for a fork that exists gives that one.
    pub(crate) async fn fork(
        &self,
        repository: &str,
        base: &str,
    ) -> Result<Option<String>, CallError> {
        let Some(owner) = self.fork_owner().await? else {
            return Ok(None);
        };
        check_branch(base).map_err(CallError::Invalid)?;
        let (api, place) = (
            self.api.on(repository),
            self.settings
                .fork_organization
                .as_ref()
                .map_or(json!({}), |name| json!({ "organization": name })),
        );
        let fork = api
            .write(Method::POST, &format!("/repos/{repository}/forks"), place)
            .await?;
        let name = text_of(&fork["full_name"]);
        if !is_fork_of(&fork, repository, owner) {
            return Err(CallError::Failed(format!(
                "GitHub gave {name}, which is not a fork of {repository} under {owner}; an owner cannot fork its own repository, so set REMEDIATION_FORK_ORG"
            )));
        }
        let (began, mut pause) = (tokio::time::Instant::now(), Duration::from_millis(250));
        // Until its objects are there, it counts as missing or as empty.
        while let Err(error) = api
            .get(&format!(
                "/repos/{name}/git/ref/heads/{}",
                text_of(&fork["default_branch"])
            ))
            .await
        {
            match error {
                CallError::NotFound(_) | CallError::Invalid(_)
                    if began.elapsed() < FORK_PATIENCE =>
                {
                    tokio::time::sleep(pause).await
                }
                CallError::NotFound(_) | CallError::Invalid(_) => {
                    return Err(CallError::TimedOut(format!(
                        "the fork {name} is not ready after five minutes"
                    )));
                }
                other => return Err(other),
            }
            pause = (pause * 2).min(Duration::from_secs(10));
        }
        // If this was needed and failed, the push says so.
        if let Err(error) = api
            .write(
                Method::POST,
                &format!("/repos/{name}/merge-upstream"),
                json!({ "branch": base }),
            )
            .await
        {
            tracing::warn!(
                "the fork {name} was not synced: {}",
                self.secrets().mask(&error.to_string())
            );
        }
        Ok(Some(name.to_owned()))
    }

    pub(crate) async fn delete_ref(
        &self,
        repository: &str,
        home: &str,
        name: &str,
    ) -> Result<(), CallError> {
        let (token, url) = (
            self.api.on(repository).token().await?,
            self.api
                .url(&format!("/repos/{home}/git/refs/heads/{name}"), &[]),
        );
        self.api
            .send(&token, Method::DELETE, url, None)
            .await
            .map(drop)
    }
}

fn is_fork_of(found: &Value, repository: &str, owner: &str) -> bool {
    ["parent", "source"]
        .iter()
        .any(|key| text_of(&found[key]["full_name"]).eq_ignore_ascii_case(repository))
        && owner_of(text_of(&found["full_name"])).eq_ignore_ascii_case(owner)
}
