//! Work branches, and whether one may be written.

use airlock_git::PROTECTION_REMEDY;
use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository, Setback};
use serde::Serialize;

use super::Site;
use crate::api::Answer;
use crate::{Branch, Commit};

/// Whether a patch could be published on a branch. History holds it as it is.
#[derive(Serialize)]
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
    /// The commits that its base lacks.
    pub ahead: Vec<Commit>,
    /// One of those that the host did not make.
    pub persons_commit: Option<String>,
    /// Why it may not be overwritten or made.
    pub obstacle: Option<String>,
}

impl WorkBranch {
    /// Gives the commit of the base that it began from, unless it has merged others in.
    pub fn fork_point(&self) -> Option<&str> {
        let is_outside = |parent: &&String| self.ahead.iter().all(|commit| commit.id != **parent);
        let parents = self.ahead.iter().flat_map(|commit| &commit.parents);
        let mut outside = parents.filter(is_outside);
        let first = outside.next()?;
        outside.next().is_none().then_some(first)
    }
}

impl Site {
    /// Tells whether a patch could be published on the branch `name`.
    /// Without a `base`, the repository's default branch is taken.
    pub async fn find_branch(
        &self,
        repository: &Repository,
        name: &str,
        base: Option<String>,
    ) -> Result<BranchReport, Setback> {
        let summary = self.summary(repository).await?;
        let base = base.unwrap_or_else(|| summary.default_branch.clone());
        self.tip(repository, &summary, &base).await?;
        let mut obstacle = summary.obstacle(repository);
        if obstacle.is_none()
            && let Some(home) = self.find_home(repository).await?
        {
            let branch = self.work_branch(repository, &home, name, &base).await?;
            obstacle = branch.obstacle;
        }
        Ok(BranchReport { base, obstacle })
    }

    /// Learns that a branch and its pull request can be made, by making the branch and deleting it.
    ///
    /// No forge tells a token without an administrator's rights what its rules would refuse.
    pub async fn try_branch(
        &self,
        repository: &Repository,
        name: &str,
        base: &str,
    ) -> Result<(), Setback> {
        check_branch(name).map_err(CallError::Invalid)?;
        let summary = self.admit_write(repository).await?.summary;
        let home = self.home(repository).await?;
        let mut commit = self.tip(repository, &summary, base).await?;
        self.platform.try_pulls(repository, base).await?;
        if self.platform.head(&home, name).await?.is_some() {
            return Ok(());
        }
        // A fork may lack the base's newest commit.
        if home != *repository {
            let own_head = self.platform.head(&home, &summary.default_branch).await?;
            commit = own_head.unwrap_or(commit);
        }
        let branch = Branch {
            name: name.to_owned(),
            commit,
        };
        if let Answer::Refused(said) = self.platform.create_branch(&home, &branch).await? {
            return Err(CallError::Denied(format!(
                "`{name}` cannot be made in {home} ({said}); if it is protected, {PROTECTION_REMEDY}"
            ))
            .into());
        }
        // One that a rule keeps is in nobody's way, as the patch goes on top of it.
        self.platform.delete_branch(&home, name).await?;
        Ok(())
    }

    /// Deletes a work branch.
    pub(crate) async fn delete_branch(&self, home: &Repository, name: &str) -> Result<(), Setback> {
        match self.platform.delete_branch(home, name).await? {
            Answer::Accepted => Ok(()),
            Answer::Refused(said) => Err(CallError::Denied(said).into()),
        }
    }

    /// Looks at the branch `name` of `home`, which is `repository` or its fork.
    pub(super) async fn work_branch(
        &self,
        repository: &Repository,
        home: &Repository,
        name: &str,
        base: &str,
    ) -> Result<WorkBranch, Setback> {
        check_branch(name).map_err(CallError::Invalid)?;
        check_branch(base).map_err(CallError::Invalid)?;
        let neighbours = self.platform.neighbours(home, name).await?;
        let Some(own) = neighbours.iter().find(|branch| branch.name == name) else {
            let describe = |other: &Branch| {
                let other = &other.name;
                format!(
                    "the branch `{other}` in {home} is in the way of `{name}`; rename or delete it"
                )
            };
            let mut others = neighbours.iter();
            return Ok(WorkBranch {
                obstacle: others
                    .find(|other| names_collide(name, &other.name))
                    .map(describe),
                ..WorkBranch::default()
            });
        };

        let ahead = self.platform.commits_ahead(repository, base, home, own);
        let ahead = ahead.await?;
        let email = &self.settings.author.email;
        let by_person = ahead.iter().find(|commit| !is_wholly_by(commit, email));
        let persons_commit = by_person.map(|commit| commit.id.clone());
        let describe = |id| {
            format!("`{name}` in {home} holds a person's commit, {id:.12}, so it is never touched")
        };
        Ok(WorkBranch {
            commit: Some(own.commit.clone()),
            obstacle: persons_commit.as_ref().map(describe),
            persons_commit,
            ahead,
        })
    }
}

/// Tells whether one branch's name is a folder of the other's, which git cannot store.
fn names_collide(one: &str, other: &str) -> bool {
    one.starts_with(&format!("{other}/")) || other.starts_with(&format!("{one}/"))
}

/// Tells whether `email` both wrote and committed it.
fn is_wholly_by(commit: &Commit, email: &str) -> bool {
    let is_own = |found: &Option<String>| {
        let found = found.as_deref().unwrap_or_default();
        found.eq_ignore_ascii_case(email)
    };
    is_own(&commit.author_email) && is_own(&commit.committer_email)
}

#[cfg(test)]
mod tests {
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
        let bot = Some("Bot@example.test");
        let person = Some("ann@example.test");
        for (author, committer, expected) in [
            (bot, bot, true),
            (bot, person, false),
            (person, bot, false),
            (None, bot, false),
        ] {
            let commit = Commit {
                author_email: author.map(String::from),
                committer_email: committer.map(String::from),
                ..Commit::default()
            };
            assert_eq!(is_wholly_by(&commit, "bot@example.test"), expected);
        }
    }

    #[test]
    fn a_branch_that_has_merged_its_base_in_has_no_one_beginning() {
        let commit = |id: &str, parents: &str| Commit {
            id: id.into(),
            parents: parents.split(' ').map(String::from).collect(),
            ..Commit::default()
        };
        let mut branch = WorkBranch {
            ahead: vec![commit("b", "a"), commit("a", "old")],
            ..WorkBranch::default()
        };
        assert_eq!(branch.fork_point(), Some("old"));
        branch.ahead.push(commit("c", "b new"));
        assert_eq!(branch.fork_point(), None);
    }
}
