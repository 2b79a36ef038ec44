//! Projects, their files and their forks.

use std::time::Duration;

use airlock_hosting::api::{Access, Answer, Query, encode, unless_missing};
use airlock_hosting::{ForkOwner, Forks, Repositories, Summary, owner_of};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{Project, User};
use crate::{FULL_PAGES, GitLab, route};

const FORK_PAUSES: Pauses = Pauses::doubling_from(Duration::from_millis(250))
    .up_to(Duration::from_secs(10))
    .within(Duration::from_secs(300));

impl From<Project> for Summary {
    fn from(project: Project) -> Self {
        // `path@group/project` may name this very project.
        let path_in = |setting: String| {
            let path = setting.split('@').next()?.trim_start_matches('/');
            (!path.is_empty()).then(|| path.to_owned())
        };
        Self {
            path: project.path_with_namespace,
            url: project.web_url,
            default_branch: project.default_branch.unwrap_or_default(),
            is_private: project
                .visibility
                .is_some_and(|visibility| visibility != "public"),
            is_archived: project.archived,
            ci_file: project.ci_config_path.and_then(path_in),
        }
    }
}

impl GitLab {
    pub(crate) async fn project(&self, repository: &Repository) -> Result<Project, Setback> {
        self.api
            .on(repository)
            .get_wherever(&route(repository, ""))
            .await
    }

    async fn summaries(&self, path: &str, query: Query<'_>) -> Result<Vec<Summary>, Setback> {
        let query = [query, &[FULL_PAGES]].concat();
        let keep = |project: Project| Some(project.into());
        self.api
            .with(Access::Account)
            .list(path, &query, keep)
            .await
    }

    async fn own_fork(
        &self,
        repository: &Repository,
        owner: &str,
    ) -> Result<Option<Project>, Setback> {
        let keep = |fork: Project| {
            let is_own = owner_of(&fork.path_with_namespace).eq_ignore_ascii_case(owner);
            is_own.then_some(fork)
        };
        let query = [("membership", "true"), FULL_PAGES];
        let path = route(repository, "/forks");
        Ok(self
            .api
            .on(repository)
            .list(&path, &query, keep)
            .await?
            .pop())
    }

    /// Begins a fork, under another name if the owner has a project of its own name.
    async fn make_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
    ) -> Result<(), Setback> {
        let path = route(repository, "/fork");
        let mut refusal = String::new();
        for name in owner.names_for(repository) {
            let body = json!({ "namespace_path": owner.name, "path": name, "name": name });
            match self
                .api
                .on(repository)
                .attempt(Method::POST, &path, Some(body), &[409])
                .await?
            {
                Answer::Accepted => return Ok(()),
                Answer::Refused(said) => refusal = said,
            }
            // Another call may have made it meanwhile.
            if self.own_fork(repository, owner.name).await?.is_some() {
                return Ok(());
            }
        }
        Err(CallError::Failed(format!("{repository} cannot be forked: {refusal}")).into())
    }

    /// Gives the fork's path, or `TimedOut` for as long as GitLab is copying it.
    async fn finished_fork(&self, repository: &Repository, owner: &str) -> Result<String, Setback> {
        let fork = self.own_fork(repository, owner).await?;
        let not_ready = || CallError::TimedOut(format!("the fork of {repository} is not ready"));
        let fork = fork.ok_or_else(not_ready)?;
        let path = fork.path_with_namespace;
        match fork.import_status.as_deref() {
            Some("scheduled" | "started") => Err(not_ready().into()),
            Some("failed") => {
                Err(CallError::Failed(format!("the fork {path} failed; delete it")).into())
            }
            _ => Ok(path),
        }
    }
}

#[async_trait]
impl Repositories for GitLab {
    async fn whoami(&self) -> Result<String, Setback> {
        let user: User = self.api.with(Access::Account).get("/user", &[]).await?;
        Ok(user.username)
    }

    async fn repositories(&self, owner: Option<&str>) -> Result<Vec<Summary>, Setback> {
        let Some(owner) = owner else {
            return self.summaries("/projects", &[("membership", "true")]).await;
        };
        let path = format!("/groups/{owner}/projects");
        match unless_missing(
            self.summaries(&path, &[("include_subgroups", "true")])
                .await,
        )? {
            Some(summaries) => Ok(summaries),
            None => {
                self.summaries(&format!("/users/{owner}/projects"), &[])
                    .await
            }
        }
    }

    async fn repository(&self, repository: &Repository) -> Result<Summary, Setback> {
        let project = self.project(repository).await?;
        if project.default_branch.is_none() {
            return Err(CallError::Denied(format!(
                "{repository} is empty, or the token may not read its code; \
                 give its user the role Developer there"
            ))
            .into());
        }
        Ok(project.into())
    }

    async fn read_file(
        &self,
        repository: &Repository,
        commit: &str,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Setback> {
        let route = route(
            repository,
            &format!("/repository/files/{}/raw", encode(path)),
        );
        self.api
            .on(repository)
            .file(&route, &[("ref", commit)])
            .await
    }
}

#[async_trait]
impl Forks for GitLab {
    async fn find_fork(
        &self,
        repository: &Repository,
        owner: &str,
    ) -> Result<Option<String>, Setback> {
        let fork = self.own_fork(repository, owner).await?;
        Ok(fork.map(|fork| fork.path_with_namespace))
    }

    /// Its REST API cannot sync a fork, so each push brings the commits that the fork lacks.
    async fn ready_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
        _: &str,
    ) -> Result<String, Setback> {
        if self.own_fork(repository, owner.name).await?.is_none() {
            self.make_fork(repository, owner).await?;
        }
        let again = |setback: &Setback| match setback.error {
            CallError::TimedOut(_) => Again::Soon,
            _ => Again::No,
        };
        retry(
            FORK_PAUSES,
            || self.finished_fork(repository, owner.name),
            again,
        )
        .await
    }
}
