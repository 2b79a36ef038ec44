//! Branches and their commits.

use airlock_hosting::api::{Answer, encode};
use airlock_hosting::{Branch, Branches, Commit};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{BranchReply, ComparedCommit, Comparison};
use crate::{FULL_PAGES, GitLab, route};

impl From<ComparedCommit> for Commit {
    fn from(commit: ComparedCommit) -> Self {
        Self {
            id: commit.id,
            parents: commit.parent_ids,
            author_email: commit.author_email,
            committer_email: commit.committer_email,
            message: commit.message,
        }
    }
}

fn branch_route(home: &Repository, name: &str) -> String {
    route(home, &format!("/repository/branches/{}", encode(name)))
}

#[async_trait]
impl Branches for GitLab {
    async fn head(&self, home: &Repository, name: &str) -> Result<Option<String>, Setback> {
        let path = branch_route(home, name);
        let branch: Option<BranchReply> = self.api.on(home).find(&path, &[]).await?;
        Ok(branch.map(|branch| branch.commit.id))
    }

    /// GitLab keeps a list for 30 seconds, so the branch itself is asked for alone.
    async fn neighbours(&self, home: &Repository, name: &str) -> Result<Vec<Branch>, Setback> {
        if let Some(commit) = self.head(home, name).await? {
            let name = name.to_owned();
            return Ok(vec![Branch { name, commit }]);
        }
        let other_branch = |branch: BranchReply| {
            (branch.name != name).then_some(Branch {
                name: branch.name,
                commit: branch.commit.id,
            })
        };
        let search = format!("^{}", name.split('/').next().unwrap_or_default());
        let query = [("search", search.as_str()), FULL_PAGES];
        let path = route(home, "/repository/branches");
        self.api.on(home).list(&path, &query, other_branch).await
    }

    async fn commits_ahead(
        &self,
        repository: &Repository,
        base: &str,
        home: &Repository,
        branch: &Branch,
    ) -> Result<Vec<Commit>, Setback> {
        let project = self.project(repository).await?.id.to_string();
        let query = [
            ("from", base),
            ("from_project_id", &project),
            ("to", &branch.commit),
        ];
        let path = route(home, "/repository/compare");
        let comparison: Comparison = self.api.on(home).get(&path, &query).await?;
        Ok(comparison.commits.into_iter().map(Commit::from).collect())
    }

    async fn create_branch(&self, home: &Repository, branch: &Branch) -> Result<Answer, Setback> {
        let body = json!({ "branch": branch.name, "ref": branch.commit });
        let path = route(home, "/repository/branches");
        self.api
            .on(home)
            .attempt(Method::POST, &path, Some(body), &[400])
            .await
    }

    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<Answer, Setback> {
        let path = branch_route(home, name);
        self.api
            .on(home)
            .attempt(Method::DELETE, &path, None, &[400, 403, 404, 405])
            .await
    }
}
