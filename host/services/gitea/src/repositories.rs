//! Repositories, their files and their forks.

use airlock_hosting::api::{Access, Answer, encode_path, unless_missing};
use airlock_hosting::{ForkOwner, Forks, Repositories, Summary, owner_of};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{NamedRepo, Repo, User};
use crate::{FULL_PAGES, Gitea, route};

impl From<Repo> for Summary {
    fn from(repo: Repo) -> Self {
        Self {
            path: repo.full_name,
            url: repo.html_url,
            default_branch: repo.default_branch,
            is_private: repo.private || repo.internal,
            is_archived: repo.archived,
            ci_file: None,
        }
    }
}

impl Gitea {
    async fn summaries(&self, path: &str) -> Result<Vec<Summary>, Setback> {
        let keep = |repo: Repo| Some(repo.into());
        let api = self.api.with(Access::Account);
        api.list(path, &[FULL_PAGES], keep).await
    }

    /// Forks a repository, under another name if the owner has one of its own name.
    async fn make_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
    ) -> Result<String, Setback> {
        let path = route(repository, "/forks");
        let mut refusal = String::new();
        for name in owner.names_for(repository) {
            let mut body = json!({ "name": name });
            if owner.is_organization {
                body["organization"] = owner.name.into();
            }
            let api = self.api.on(repository);
            if let Answer::Refused(said) =
                api.attempt(Method::POST, &path, Some(body), &[409]).await?
            {
                refusal = said;
            }
            // Another call may have made it meanwhile.
            if let Some(fork) = self.find_fork(repository, owner.name).await? {
                return Ok(fork);
            }
        }
        // Gitea keeps the name from the moment that a fork is begun.
        Err(CallError::Unavailable(format!("{repository} cannot be forked: {refusal}")).into())
    }
}

#[async_trait]
impl Repositories for Gitea {
    async fn whoami(&self) -> Result<String, Setback> {
        let user: User = self.api.with(Access::Account).get("/user", &[]).await?;
        Ok(user.login)
    }

    async fn repositories(&self, owner: Option<&str>) -> Result<Vec<Summary>, Setback> {
        let Some(owner) = owner else {
            return self.summaries("/user/repos").await;
        };
        match unless_missing(self.summaries(&format!("/orgs/{owner}/repos")).await)? {
            Some(summaries) => Ok(summaries),
            None => self.summaries(&format!("/users/{owner}/repos")).await,
        }
    }

    async fn repository(&self, repository: &Repository) -> Result<Summary, Setback> {
        let api = self.api.on(repository);
        let repo: Repo = api.get_wherever(&route(repository, "")).await?;
        Ok(repo.into())
    }

    async fn read_file(
        &self,
        repository: &Repository,
        commit: &str,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Setback> {
        let route = route(repository, &format!("/raw/{}", encode_path(path)));
        self.api
            .on(repository)
            .file(&route, &[("ref", commit)])
            .await
    }
}

#[async_trait]
impl Forks for Gitea {
    async fn find_fork(
        &self,
        repository: &Repository,
        owner: &str,
    ) -> Result<Option<String>, Setback> {
        let api = self.api.on(repository);
        let is_own = |path: &str| owner_of(path).eq_ignore_ascii_case(owner);
        let is_repository =
            |parent: NamedRepo| parent.full_name.eq_ignore_ascii_case(repository.path());
        let usual_path = format!("/repos/{owner}/{}", repository.name());
        if let Some(namesake) = unless_missing(api.get_wherever::<Repo>(&usual_path).await)?
            && is_own(&namesake.full_name)
            && namesake.parent.is_some_and(is_repository)
        {
            return Ok(Some(namesake.full_name));
        }
        let path = route(repository, "/forks");
        let forks: Vec<NamedRepo> = api.list_unlinked(&path, &[FULL_PAGES], |page| page).await?;
        Ok(forks
            .into_iter()
            .map(|fork| fork.full_name)
            .find(|path| is_own(path)))
    }

    async fn ready_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
        base: &str,
    ) -> Result<String, Setback> {
        let fork = match self.find_fork(repository, owner.name).await? {
            Some(fork) => fork,
            None => self.make_fork(repository, owner).await?,
        };
        // Forgejo has another way to sync. Without either, the push brings what the fork lacks.
        let api = self.api.on(repository);
        let refusals = &[400, 404, 405, 409, 500];
        let path = format!("/repos/{fork}/merge-upstream");
        let body = json!({ "branch": base });
        if let Answer::Refused(_) = api
            .attempt(Method::POST, &path, Some(body), refusals)
            .await?
        {
            let path = format!("/repos/{fork}/sync_fork/{base}");
            api.attempt(Method::POST, &path, None, refusals).await?;
        }
        Ok(fork)
    }
}
