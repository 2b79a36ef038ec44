//! Branches and their commits.

use airlock_hosting::api::{Answer, encode_path};
use airlock_hosting::{Branch, Branches, Commit};
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use crate::replies::{ComparedCommit, Comparison, GitUser, Reference};
use crate::{FULL_PAGES, GitHub, route};

impl From<ComparedCommit> for Commit {
    fn from(compared: ComparedCommit) -> Self {
        let email_of = |user: GitUser| user.email;
        Self {
            id: compared.sha,
            parents: compared
                .parents
                .into_iter()
                .map(|parent| parent.sha)
                .collect(),
            author_email: compared.commit.author.and_then(email_of),
            committer_email: compared.commit.committer.and_then(email_of),
            message: compared.commit.message,
        }
    }
}

#[async_trait]
impl Branches for GitHub {
    async fn head(&self, home: &Repository, name: &str) -> Result<Option<String>, Setback> {
        let path = route(home, &format!("/git/ref/heads/{}", encode_path(name)));
        match self.api.on(home).find::<Reference>(&path, &[]).await {
            // That is GitHub's 409 for an empty repository, and for a fork that is not ready.
            Err(setback) if matches!(setback.error, CallError::Invalid(_)) => Ok(None),
            found => Ok(found?.map(|reference| reference.object.sha)),
        }
    }

    async fn neighbours(&self, home: &Repository, name: &str) -> Result<Vec<Branch>, Setback> {
        let first_part = name.split('/').next().unwrap_or_default();
        let path = route(home, &format!("/git/matching-refs/heads/{first_part}"));
        let branch_of = |reference: Reference| {
            Some(Branch {
                name: reference.name.strip_prefix("refs/heads/")?.to_owned(),
                commit: reference.object.sha,
            })
        };
        self.api.on(home).list(&path, &[], branch_of).await
    }

    async fn commits_ahead(
        &self,
        repository: &Repository,
        base: &str,
        home: &Repository,
        branch: &Branch,
    ) -> Result<Vec<Commit>, Setback> {
        let head = if home == repository {
            branch.name.clone()
        } else {
            format!("{}:{}:{}", home.owner(), home.name(), branch.name)
        };
        let path = route(repository, &format!("/compare/{base}...{head}"));
        let mut commits = Vec::new();
        let visit = |page: Comparison| commits.extend(page.commits.into_iter().map(Commit::from));
        let api = self.api.on(repository);
        api.for_each_page(&path, &[FULL_PAGES], visit).await?;
        Ok(commits)
    }

    async fn create_branch(&self, home: &Repository, branch: &Branch) -> Result<Answer, Setback> {
        let body = json!({ "ref": format!("refs/heads/{}", branch.name), "sha": branch.commit });
        let path = route(home, "/git/refs");
        let api = self.api.on(home);
        api.attempt(Method::POST, &path, Some(body), &[409, 422])
            .await
    }

    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<Answer, Setback> {
        let path = route(home, &format!("/git/refs/heads/{name}"));
        let api = self.api.on(home);
        api.attempt(Method::DELETE, &path, None, &[404, 409, 422])
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_may_have_no_author() {
        let content = json!({ "author": null, "committer": {}, "message": "Fix" });
        let reply = json!({ "sha": "abc", "parents": [], "commit": content });
        let compared: ComparedCommit = serde_json::from_value(reply).unwrap();
        assert_eq!(Commit::from(compared).author_email, None);
    }
}
