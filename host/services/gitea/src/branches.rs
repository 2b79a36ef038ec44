//! Branches and their commits.

use airlock_hosting::api::{Answer, encode_path, unless_missing};
use airlock_hosting::{Branch, Branches, Commit};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{ListedCommit, Reference, References};
use crate::{FULL_PAGES, Gitea, route};

impl From<ListedCommit> for Commit {
    fn from(listed: ListedCommit) -> Self {
        let parents = listed.parents.into_iter().flatten();
        Self {
            id: listed.sha,
            parents: parents.map(|parent| parent.sha).collect(),
            author_email: Some(listed.commit.author.email),
            committer_email: Some(listed.commit.committer.email),
            message: listed.commit.message,
        }
    }
}

impl Gitea {
    /// Lists the branches whose names begin with `start`. This route reads git itself, where the
    /// one for branches reads a table that follows a push a moment later.
    async fn branches_from(&self, home: &Repository, start: &str) -> Result<Vec<Branch>, Setback> {
        let branch_of = |reference: Reference| {
            Some(Branch {
                name: reference.name.strip_prefix("refs/heads/")?.to_owned(),
                commit: reference.object.sha,
            })
        };
        let path = route(home, &format!("/git/refs/heads/{}", encode_path(start)));
        let references = match self.api.on(home).find(&path, &[]).await? {
            Some(References::Several(references)) => references,
            Some(References::One(reference)) => vec![reference],
            None => Vec::new(),
        };
        Ok(references.into_iter().filter_map(branch_of).collect())
    }

    async fn commits_not_on(
        &self,
        holder: &Repository,
        base: &str,
        commit: &str,
    ) -> Result<Vec<Commit>, Setback> {
        let query = [
            ("sha", commit),
            ("not", &format!("refs/heads/{base}")),
            ("stat", "false"),
            ("files", "false"),
            ("verification", "false"),
            FULL_PAGES,
        ];
        let keep = |listed: ListedCommit| Some(listed.into());
        self.api
            .on(holder)
            .list(&route(holder, "/commits"), &query, keep)
            .await
    }
}

#[async_trait]
impl Branches for Gitea {
    async fn head(&self, home: &Repository, name: &str) -> Result<Option<String>, Setback> {
        let mut branches = self.branches_from(home, name).await?.into_iter();
        let own = branches.find(|branch| branch.name == name);
        Ok(own.map(|branch| branch.commit))
    }

    async fn neighbours(&self, home: &Repository, name: &str) -> Result<Vec<Branch>, Setback> {
        let first_part = name.split('/').next().unwrap_or_default();
        self.branches_from(home, first_part).await
    }

    /// A repository has a fork's commits only once they are in a pull request, and until then
    /// Gitea's comparison fails. The fork's own copy of the base then stands in.
    async fn commits_ahead(
        &self,
        repository: &Repository,
        base: &str,
        home: &Repository,
        branch: &Branch,
    ) -> Result<Vec<Commit>, Setback> {
        match unless_missing(self.commits_not_on(repository, base, &branch.commit).await)? {
            Some(commits) => Ok(commits),
            None => self.commits_not_on(home, base, &branch.commit).await,
        }
    }

    /// Gitea answers for a protected name with a 500 that says nothing.
    async fn create_branch(&self, home: &Repository, branch: &Branch) -> Result<Answer, Setback> {
        let body = json!({ "new_branch_name": branch.name, "old_ref_name": branch.commit });
        let path = route(home, "/branches");
        self.api
            .on(home)
            .attempt(Method::POST, &path, Some(body), &[409, 500])
            .await
    }

    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<Answer, Setback> {
        let path = route(home, &format!("/branches/{name}"));
        self.api
            .on(home)
            .attempt(Method::DELETE, &path, None, &[403, 404])
            .await
    }
}
