//! Finds, opens and comments on pull requests.

use std::cmp::Reverse;

use airlock_policy::gate::matches_any;
use airlock_types::names::check_branch;
use airlock_types::{CallError, Repository, Setback};

use super::{Site, beside};
use crate::{NewPull, Pull, PullState, PullText, Source, Thread, owner_of, text};

/// How many branches or prefixes one search may name.
const MAX_SOUGHT: usize = 2000;

/// Which pull requests to find.
pub enum PullFilter {
    /// Those from these branches, in any state.
    FromBranches(Vec<String>),
    /// The open ones whose branch begins with one of these.
    OpenWithPrefixes(Vec<String>),
}

/// A pull request to open.
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
    /// The same for a repeat of this proposal, and for no other.
    pub key: &'a str,
}

/// A pull request that a call is to change.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub repository: &'a Repository,
    pub number: u64,
    /// Globs, one of which its branch must match.
    pub branches: &'a [String],
}

/// A comment to add.
pub struct Remark<'a> {
    pub heading: &'a str,
    pub text: &'a str,
    /// The same for a repeat of this remark, and for no other.
    pub key: &'a str,
}

/// A pull request whose branch is in the repository or in the operator's fork.
pub struct OwnPull {
    pub pull: Pull,
    /// The repository that holds its branch.
    pub home: Repository,
}

impl Source {
    /// Tells whether it is or was the repository itself, or the operator's fork.
    fn is_own(&self, fork_owner: Option<&str>) -> bool {
        let owner = match self {
            Self::Repository => return true,
            Self::Elsewhere => return false,
            Self::Fork(path) => owner_of(path),
            Self::DeletedFork(owner) => owner,
        };
        fork_owner.is_some_and(|own| own.eq_ignore_ascii_case(owner))
    }
}

impl Site {
    /// Finds pull requests, newest first. Those from strangers' forks are left out.
    pub async fn find_pulls(
        &self,
        repository: &Repository,
        filter: PullFilter,
    ) -> Result<Vec<Pull>, Setback> {
        let (PullFilter::FromBranches(sought) | PullFilter::OpenWithPrefixes(sought)) = &filter;
        if sought.len() > MAX_SOUGHT {
            let reason = format!("one search may name {MAX_SOUGHT} branches");
            return Err(CallError::Invalid(reason).into());
        }
        self.recent_summary(repository).await?;
        let fork_owner = self.fork_owner().await?.map(|owner| owner.name);
        let platform = &self.platform;
        let mut pulls = match &filter {
            PullFilter::FromBranches(branches) => {
                for branch in branches {
                    check_branch(branch).map_err(CallError::Invalid)?;
                }
                let mut pulls = platform
                    .pulls_from(repository, fork_owner, branches)
                    .await?;
                // A forge ignores a filter that it cannot resolve.
                pulls.retain(|pull| branches.contains(&pull.branch));
                pulls
            }
            PullFilter::OpenWithPrefixes(prefixes) => {
                platform.open_pulls(repository, prefixes).await?
            }
        };
        pulls.retain(|pull| pull.source.is_own(fork_owner));
        pulls.sort_by_key(|pull| Reverse(pull.number));
        pulls.dedup_by_key(|pull| pull.number);
        Ok(pulls)
    }

    /// Gets a pull request, and refuses one from a stranger's fork.
    pub(super) async fn own_pull(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<OwnPull, Setback> {
        self.recent_summary(repository).await?;
        let pull = self.platform.pull(repository, number).await?;
        let fork_owner = self.fork_owner().await?.map(|owner| owner.name);
        let home = match &pull.source {
            Source::Repository => repository.clone(),
            Source::Fork(path) if pull.source.is_own(fork_owner) => beside(repository, path)?,
            _ => {
                return Err(CallError::Denied(format!(
                    "pull request {number} of {repository} comes from someone else's fork"
                ))
                .into());
            }
        };
        Ok(OwnPull { pull, home })
    }

    /// Gets a pull request that is to be changed, and refuses one whose branch the grant lacks.
    pub(super) async fn granted_pull(&self, grant: Grant<'_>) -> Result<OwnPull, Setback> {
        let Grant {
            repository, number, ..
        } = grant;
        self.admit_write(repository).await?;
        let own = self.own_pull(repository, number).await?;
        if !matches_any(grant.branches, &own.pull.branch) {
            return Err(CallError::Denied(format!(
                "the branch of pull request {number} of {repository} \
                 is not one that the grant names"
            ))
            .into());
        }
        Ok(own)
    }

    /// Opens a pull request, or updates the one that the branch has open. A repeat changes nothing.
    pub async fn open_pull(
        &self,
        repository: &Repository,
        proposal: Proposal<'_>,
    ) -> Result<Pull, Setback> {
        self.admit_write(repository).await?;
        let marker = marker(proposal.key);
        let filter = PullFilter::FromBranches(vec![proposal.branch.to_owned()]);
        let mut earlier = self.find_pulls(repository, filter).await?;
        let is_done = |pull: &Pull| pull.description.contains(&marker);
        if let Some(place) = earlier.iter().position(is_done) {
            return Ok(earlier.swap_remove(place));
        }

        let secrets = self.secrets();
        let body = text::body(&secrets.mask(proposal.body));
        let text = PullText {
            title: &text::line(&secrets.mask(proposal.title)),
            description: &format!("{body}\n\n{marker}"),
            base: proposal.base,
        };
        let is_from_home =
            |pull: &Pull| (pull.source != Source::Repository) == self.settings.use_fork;
        let is_current = |pull: &&Pull| pull.state == PullState::Open && is_from_home(pull);
        let home = self.home(repository).await?;
        if let Some(open) = earlier.iter().find(is_current) {
            // Against another base, a person's commit might no longer count as the branch's.
            if open.base != proposal.base {
                let branch = self
                    .work_branch(repository, &home, &open.branch, &open.base)
                    .await?;
                if let Some(obstacle) = branch.obstacle {
                    return Err(CallError::Denied(obstacle).into());
                }
            }
            return self.platform.update_pull(repository, open, text).await;
        }
        let new = NewPull {
            text,
            branch: proposal.branch,
            home: &home,
            is_from_organization: self.settings.fork_organization.is_some(),
            is_draft: proposal.is_draft,
        };
        self.platform.create_pull(repository, new).await
    }

    /// Comments on a pull request, and gives the comment's URL. A repeat adds no second comment.
    pub async fn comment(&self, grant: Grant<'_>, remark: Remark<'_>) -> Result<String, Setback> {
        let pull = self.granted_pull(grant).await?.pull;
        let secrets = self.secrets();
        let quoted = text::comment(&secrets.mask(remark.heading), &secrets.mask(remark.text));
        self.comment_once(grant.repository, Thread::Pull(&pull), &quoted, remark.key)
            .await
    }

    /// Adds a comment that is already harmless, unless the call with this key has.
    pub(super) async fn comment_once(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        body: &str,
        key: &str,
    ) -> Result<String, Setback> {
        let marker = marker(key);
        let mut earlier = self
            .platform
            .comments(repository, thread)
            .await?
            .into_iter();
        if let Some(done) = earlier.find(|comment| comment.body.ends_with(&marker)) {
            return Ok(done.url);
        }
        let body = format!("{body}\n\n{marker}");
        let comment = self.platform.add_comment(repository, thread, &body).await?;
        Ok(comment.url)
    }
}

/// Gives the invisible mark by which a repeat of a call finds what that call wrote.
pub fn marker(key: &str) -> String {
    format!("<!-- airlock:{key} -->")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_repository_or_the_operators_fork_is_an_own_source() {
        let fork = |path: &str| Source::Fork(path.into());
        for (source, fork_owner, expected) in [
            (Source::Repository, None, true),
            (fork("Bot/shop"), Some("bot"), true),
            (fork("bots/web/shop"), Some("bots/web"), true),
            (fork("bot/shop"), None, false),
            (fork("stranger/shop"), Some("bot"), false),
            (Source::DeletedFork("bot".into()), Some("bot"), true),
            (Source::Elsewhere, Some("bot"), false),
        ] {
            assert_eq!(source.is_own(fork_owner), expected, "{source:?}");
        }
    }
}
