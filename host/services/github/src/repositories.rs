//! Repositories and their files.

use airlock_hosting::api::{Access, encode_path, unless_missing};
use airlock_hosting::{MAX_FILE_BYTES, Repositories, Summary};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::replies::{Content, FullRepository};
use crate::{FULL_PAGES, GitHub, route};

impl From<FullRepository> for Summary {
    fn from(repository: FullRepository) -> Self {
        Self {
            path: repository.full_name,
            url: repository.html_url,
            default_branch: repository.default_branch,
            is_private: repository.private,
            is_archived: repository.archived,
            ci_file: None,
        }
    }
}

impl GitHub {
    async fn summaries(&self, access: Access<'_>, path: &str) -> Result<Vec<Summary>, Setback> {
        let keep = |repository: FullRepository| Some(repository.into());
        self.api.with(access).list(path, &[FULL_PAGES], keep).await
    }
}

#[async_trait]
impl Repositories for GitHub {
    async fn whoami(&self) -> Result<String, Setback> {
        self.tokens.whoami(&self.api).await
    }

    async fn repositories(&self, owner: Option<&str>) -> Result<Vec<Summary>, Setback> {
        let Some(owner) = owner else {
            return self.summaries(Access::Account, "/user/repos").await;
        };
        let access = Access::Listing(owner);
        let listed = self
            .summaries(access, &format!("/orgs/{owner}/repos"))
            .await;
        if let Some(summaries) = unless_missing(listed)? {
            return Ok(summaries);
        }
        // A user's list has only the public ones.
        let mut summaries = self
            .summaries(access, &format!("/users/{owner}/repos"))
            .await?;
        summaries.extend(self.summaries(Access::Account, "/user/repos").await?);
        Ok(summaries)
    }

    async fn repository(&self, repository: &Repository) -> Result<Summary, Setback> {
        let api = self.api.on(repository);
        let found: FullRepository = api.get_wherever(&route(repository, "")).await?;
        Ok(found.into())
    }

    async fn read_file(
        &self,
        repository: &Repository,
        commit: &str,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Setback> {
        let route = route(repository, &format!("/contents/{}", encode_path(path)));
        let api = self.api.on(repository);
        let Some(Content::File { size, content }) = api.find(&route, &[("ref", commit)]).await?
        else {
            return Ok(None);
        };
        if size > MAX_FILE_BYTES {
            let reason = format!("the file has more than {MAX_FILE_BYTES} bytes");
            return Err(CallError::Invalid(reason).into());
        }
        let decoded = BASE64_STANDARD.decode(content.replace('\n', ""));
        let unreadable =
            |error| CallError::Failed(format!("GitHub's {path} is no base64: {error}"));
        Ok(Some(decoded.map_err(unreadable)?))
    }
}
