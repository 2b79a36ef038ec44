//! Work branches, and whether one may be written.

use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository, Setback};
use serde::de::IgnoredAny;

use crate::GitHub;
use crate::api::FULL_PAGES;
use crate::replies::{CommitContent, Comparison, FullRepository, GitUser, Reference};

/// Whether a patch could be published on a branch.
pub struct BranchReport {
    /// The branch that its pull request would go into.
    pub base: String,
    /// Why a patch could not be published there.
    pub obstacle: Option<String>,
}

/// A work branch as it is right now.
#[derive(Default)]
pub struct WorkBranch {
    /// Its newest commit, if it exists.
    pub commit: Option<String>,
    /// The messages of the commits that its base lacks.
    pub messages: Vec<String>,
    /// Why it may not be overwritten or made.
    pub obstacle: Option<String>,
}

impl GitHub {
    /// Tells whether a patch could be published on the branch `name`.
    /// Without a `base`, the repository's default branch is taken.
    pub async fn find_branch(
        &self,
        repository: &Repository,
        name: &str,
        base: Option<String>,
    ) -> Result<BranchReport, Setback> {
        let base = match base {
            Some(base) => base,
            None => self.default_branch(repository).await?,
        };
        self.check_branch_exists(repository, &base).await?;
        let Some(home) = self.find_home(repository).await? else {
            return Ok(BranchReport {
                base,
                obstacle: None,
            });
        };
        let branch = self.work_branch(repository, &home, name, &base).await?;
        Ok(BranchReport {
            base,
            obstacle: branch.obstacle,
        })
    }

    pub(crate) async fn check_branch_exists(
        &self,
        repository: &Repository,
        name: &str,
    ) -> Result<(), Setback> {
        check_branch(name).map_err(CallError::Invalid)?;
        let path = format!("/repos/{repository}/git/ref/heads/{name}");
        let reference: Option<IgnoredAny> = self.api.on(repository).find(&path).await?;
        if reference.is_none() {
            let default = self.default_branch(repository).await?;
            return Err(CallError::NotFound(format!(
                "{repository} has no branch `{name}`; its default branch is `{default}`"
            ))
            .into());
        }
        Ok(())
    }

    pub(crate) async fn default_branch(&self, repository: &Repository) -> Result<String, Setback> {
        let path = format!("/repos/{repository}");
        let found: FullRepository = self.api.on(repository).get(&path).await?;
        Ok(found.default_branch)
    }

    /// Looks at the branch `name` of `home`, which is `repository` or its fork.
    pub(crate) async fn work_branch(
        &self,
        repository: &Repository,
        home: &Repository,
        name: &str,
        base: &str,
    ) -> Result<WorkBranch, Setback> {
        check_branch(name).map_err(CallError::Invalid)?;
        check_branch(base).map_err(CallError::Invalid)?;
        let api = self.api.on(repository);
        let mut branch = WorkBranch::default();

        let first_part = name.split('/').next().unwrap_or_default();
        let path = format!("/repos/{home}/git/matching-refs/heads/{first_part}");
        let references: Vec<Reference> = api.list(&path, &[], Some).await?;
        for reference in references {
            let Some(other) = reference.name.strip_prefix("refs/heads/") else {
                continue;
            };
            if other == name {
                branch.commit = Some(reference.object.sha);
            } else if names_collide(name, other) {
                branch.obstacle = Some(format!(
                    "the branch `{other}` in {home} is in the way of `{name}`; rename or delete it"
                ));
            }
        }
        if branch.commit.is_none() {
            return Ok(branch);
        }

        let head = if home == repository {
            name.to_owned()
        } else {
            format!("{}:{}:{name}", home.owner(), home.name())
        };
        let path = format!("/repos/{repository}/compare/{base}...{head}");
        let mut commits = Vec::new();
        let visit = |page: Comparison| commits.extend(page.commits);
        api.for_each_page(&path, &[FULL_PAGES], visit).await?;
        for compared in commits {
            if !is_wholly_by(&compared.commit, &self.settings.author.email) {
                branch.obstacle = Some(format!(
                    "`{name}` in {home} holds a person's commit, {:.12}, \
                     so it is never overwritten",
                    compared.sha
                ));
            }
            branch.messages.push(compared.commit.message);
        }
        Ok(branch)
    }
}

/// Tells whether one branch's name is a folder of the other's, which git cannot store.
fn names_collide(one: &str, other: &str) -> bool {
    one.starts_with(&format!("{other}/")) || other.starts_with(&format!("{one}/"))
}

/// Tells whether `email` both wrote and committed it.
fn is_wholly_by(commit: &CommitContent, email: &str) -> bool {
    let has_email = |user: &Option<GitUser>| {
        let found = user.as_ref().and_then(|user| user.email.as_ref());
        found.is_some_and(|found| found.eq_ignore_ascii_case(email))
    };
    has_email(&commit.author) && has_email(&commit.committer)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_branch_collides_with_one_above_or_below_it() {
        for (other, expected) in [
            ("fix", true),
            ("fix/a/b", true),
            ("fix/ab", false),
            ("fi", false),
        ] {
            assert_eq!(names_collide("fix/a", other), expected, "{other}");
        }
    }

    #[test]
    fn a_commit_is_the_bots_only_if_nobody_else_had_a_hand_in_it() {
        let bot = json!({ "email": "Bot@example.test" });
        let person = json!({ "email": "ann@example.test" });
        let nobody = json!(null);
        for (author, committer, expected) in [
            (&bot, &bot, true),
            (&bot, &person, false),
            (&person, &bot, false),
            (&nobody, &bot, false),
        ] {
            let reply = json!({ "author": author, "committer": committer, "message": "" });
            let commit = serde_json::from_value(reply).unwrap();
            assert_eq!(is_wholly_by(&commit, "bot@example.test"), expected);
        }
    }
}
