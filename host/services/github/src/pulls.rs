//! Pull requests and their comments.

use std::cmp::Reverse;

use airlock_policy::gate::matches_any;
use airlock_types::names::{check_branch, last_bytes};
use airlock_types::{CallError, Repository, Setback};
use serde_json::json;

use crate::api::FULL_PAGES;
use crate::names::{owner_of, parse_repository};
use crate::replies::{Comment, PullRequest, PullRequestState};
use crate::{GitHub, text};

const BODY_TAIL_BYTES: usize = 500;

/// A pull request, as far as a plugin is told of it.
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    /// The branch that it comes from.
    pub branch: String,
    /// The newest commit of that branch.
    pub commit: String,
    /// The branch that it goes into.
    pub base: String,
    /// The last 500 bytes of its description.
    pub body_tail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

/// Which pull requests to find.
pub enum PullFilter {
    /// Those from this branch, in any state.
    FromBranch(String),
    /// The open ones whose branch begins with this.
    OpenWithPrefix(String),
}

/// A pull request to open.
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    /// The same for a repeat of this proposal, and for no other.
    pub key: &'a str,
}

/// A comment to add to a pull request.
pub struct Remark<'a> {
    pub pull_number: u64,
    /// Globs, one of which the pull request's branch must match.
    pub granted_branches: &'a [String],
    pub heading: &'a str,
    pub text: &'a str,
    /// The same for a repeat of this remark, and for no other.
    pub key: &'a str,
}

/// A pull request whose branch is in the repository or in the operator's fork.
pub struct OwnPull {
    pub is_open: bool,
    /// The repository that holds its branch.
    pub home: Repository,
    /// Whether that is not the repository that it goes into.
    pub is_from_fork: bool,
    pub branch: String,
    pub base: String,
}

impl From<&PullRequest> for Pull {
    fn from(pull: &PullRequest) -> Self {
        let state = match pull.state {
            PullRequestState::Open => PullState::Open,
            PullRequestState::Closed if pull.merged_at.is_some() => PullState::Merged,
            PullRequestState::Closed => PullState::Closed,
        };
        Self {
            number: pull.number,
            url: pull.html_url.clone(),
            state,
            branch: pull.head.branch.clone(),
            commit: pull.head.sha.clone(),
            base: pull.base.branch.clone(),
            body_tail: last_bytes(pull.description(), BODY_TAIL_BYTES).to_owned(),
        }
    }
}

impl PullRequest {
    fn is_open(&self) -> bool {
        self.state == PullRequestState::Open
    }

    fn description(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    /// Tells whether it comes from `owner`'s `branch`, even if that fork was deleted.
    fn comes_from(&self, owner: &str, branch: &str) -> bool {
        let Some(label) = &self.head.label else {
            return false;
        };
        let labelled_owner = label.split(':').next().unwrap_or_default();
        self.head.branch == branch && labelled_owner.eq_ignore_ascii_case(owner)
    }

    /// Gives the repository that holds its branch, unless that is a stranger's fork or is gone.
    fn own_home(&self, fork_owner: Option<&str>) -> Option<&str> {
        let home = self.head.repo.as_ref()?.full_name.as_str();
        let is_in_repository = home == self.base.repo.full_name;
        let is_in_own_fork =
            fork_owner.is_some_and(|owner| owner.eq_ignore_ascii_case(owner_of(home)));
        (is_in_repository || is_in_own_fork).then_some(home)
    }
}

impl GitHub {
    /// Finds pull requests, newest first. Those from strangers' forks are left out.
    pub async fn find_pulls(
        &self,
        repository: &Repository,
        filter: PullFilter,
    ) -> Result<Vec<Pull>, Setback> {
        let mut pulls = match filter {
            PullFilter::FromBranch(branch) => self.own_pulls_from(repository, &branch).await?,
            PullFilter::OpenWithPrefix(prefix) => self.own_open_pulls(repository, &prefix).await?,
        };
        pulls.sort_by_key(|pull| Reverse(pull.number));
        Ok(pulls)
    }

    async fn own_pulls_from(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> Result<Vec<Pull>, Setback> {
        let fork_owner = self.fork_owner().await?;
        let mut pulls = self
            .pulls_from(repository, repository.owner(), branch)
            .await?;
        if let Some(owner) = fork_owner {
            pulls.extend(self.pulls_from(repository, owner, branch).await?);
        }
        Ok(pulls.iter().map(Pull::from).collect())
    }

    async fn own_open_pulls(
        &self,
        repository: &Repository,
        prefix: &str,
    ) -> Result<Vec<Pull>, Setback> {
        let fork_owner = self.fork_owner().await?;
        let keep = |pull: PullRequest| {
            let is_own = pull.own_home(fork_owner).is_some();
            let is_wanted = is_own && pull.head.branch.starts_with(prefix);
            is_wanted.then(|| Pull::from(&pull))
        };
        let path = format!("/repos/{repository}/pulls");
        self.api
            .on(repository)
            .list(&path, &[FULL_PAGES], keep)
            .await
    }

    /// Lists the pull requests from `owner`'s `branch`, in any state.
    async fn pulls_from(
        &self,
        repository: &Repository,
        owner: &str,
        branch: &str,
    ) -> Result<Vec<PullRequest>, Setback> {
        check_branch(branch).map_err(CallError::Invalid)?;
        let head = format!("{owner}:{branch}");
        let query = [("state", "all"), ("head", &head), FULL_PAGES];
        // A filter that GitHub cannot resolve is ignored, not refused.
        let keep = |pull: PullRequest| pull.comes_from(owner, branch).then_some(pull);
        let path = format!("/repos/{repository}/pulls");
        self.api.on(repository).list(&path, &query, keep).await
    }

    pub(crate) async fn pull(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<PullRequest, Setback> {
        let path = format!("/repos/{repository}/pulls/{number}");
        self.api.on(repository).get(&path).await
    }

    /// Gets a pull request, and refuses one from a stranger's fork.
    pub(crate) async fn own_pull(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<OwnPull, Setback> {
        let pull = self.pull(repository, number).await?;
        let fork_owner = self.fork_owner().await?;
        let Some(home) = pull.own_home(fork_owner) else {
            return Err(CallError::Denied(format!(
                "pull request {number} of {repository} comes from someone else's fork"
            ))
            .into());
        };
        Ok(OwnPull {
            is_open: pull.is_open(),
            home: parse_repository(home)?,
            is_from_fork: home != pull.base.repo.full_name,
            branch: pull.head.branch,
            base: pull.base.branch,
        })
    }

    /// Opens a pull request, or updates the one that the branch has open. A repeat changes nothing.
    pub async fn open_pull(
        &self,
        repository: &Repository,
        proposal: Proposal<'_>,
    ) -> Result<Pull, Setback> {
        let api = self.api.on(repository);
        let owner = self.fork_owner().await?.unwrap_or(repository.owner());
        let marker = marker(proposal.key);
        let earlier = self.pulls_from(repository, owner, proposal.branch).await?;
        if let Some(done) = earlier
            .iter()
            .find(|pull| pull.description().contains(&marker))
        {
            return Ok(done.into());
        }

        let secrets = self.secrets();
        let title = text::line(&secrets.mask(proposal.title));
        let body = text::body(&secrets.mask(proposal.body));
        let mut fields = json!({
            "title": title,
            "body": format!("{body}\n\n{marker}"),
            "base": proposal.base,
        });
        if let Some(open) = earlier.iter().find(|pull| pull.is_open()) {
            let path = format!("/repos/{repository}/pulls/{}", open.number);
            let updated: PullRequest = api.patch(&path, fields).await?;
            return Ok(Pull::from(&updated));
        }

        fields["head"] = if self.settings.use_fork {
            format!("{owner}:{}", proposal.branch).into()
        } else {
            proposal.branch.into()
        };
        if self.settings.fork_organization.is_some() {
            // GitHub takes this as true unless told otherwise, and refuses that on such a fork.
            fields["maintainer_can_modify"] = false.into();
            let fork = self.find_home(repository).await?;
            fields["head_repo"] = fork.as_ref().map_or("", Repository::as_str).into();
        }
        let opened: PullRequest = api
            .post(&format!("/repos/{repository}/pulls"), fields)
            .await?;
        Ok(Pull::from(&opened))
    }

    /// Comments on a pull request, and gives the comment's URL. A repeat adds no second comment.
    pub async fn comment(
        &self,
        repository: &Repository,
        remark: Remark<'_>,
    ) -> Result<String, Setback> {
        let number = remark.pull_number;
        let pull = self.own_pull(repository, number).await?;
        if !matches_any(remark.granted_branches, &pull.branch) {
            return Err(CallError::Denied(format!(
                "the branch of pull request {number} of {repository} \
                 is not one that the grant names"
            ))
            .into());
        }

        let api = self.api.on(repository);
        let path = format!("/repos/{repository}/issues/{number}/comments");
        let marker = marker(remark.key);
        let url_if_marked = |comment: Comment| {
            let is_marked = comment.body.is_some_and(|body| body.ends_with(&marker));
            is_marked.then_some(comment.html_url)
        };
        let mut earlier = api.list(&path, &[FULL_PAGES], url_if_marked).await?;
        if let Some(url) = earlier.pop() {
            return Ok(url);
        }

        let secrets = self.secrets();
        let quoted = text::comment(&secrets.mask(remark.heading), &secrets.mask(remark.text));
        let body = format!("{quoted}\n\n{marker}");
        let comment: Comment = api.post(&path, json!({ "body": body })).await?;
        Ok(comment.html_url)
    }
}

/// Gives the invisible mark by which a repeat of a call finds what that call wrote.
fn marker(key: &str) -> String {
    format!("<!-- airlock:{key} -->")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// A pull request into acme/shop from the branch `fix/x` of a fork that was deleted.
    fn orphan() -> Value {
        json!({
            "number": 7,
            "html_url": "https://github.test/acme/shop/pull/7",
            "state": "open",
            "merged_at": null,
            "body": null,
            "head": { "label": null, "ref": "fix/x", "sha": "abc", "repo": null },
            "base": { "ref": "main", "repo": { "full_name": "acme/shop" } },
        })
    }

    fn read(reply: Value) -> PullRequest {
        serde_json::from_value(reply).unwrap()
    }

    #[test]
    fn a_strangers_branch_of_the_same_name_is_not_ours() {
        for (label, branch, expected) in [
            (Some("Bot:fix/x"), "fix/x", true),
            (Some("stranger:fix/x"), "fix/x", false),
            (Some("bot:fix/x"), "fix/X", false),
            (None, "fix/x", false),
        ] {
            let mut reply = orphan();
            reply["head"]["label"] = label.into();
            assert_eq!(read(reply).comes_from("bot", branch), expected, "{label:?}");
        }
    }

    #[test]
    fn only_the_repository_or_the_operators_fork_is_an_own_home() {
        for (home, fork_owner, expected) in [
            ("acme/shop", None, true),
            ("Bot/shop", Some("bot"), true),
            ("bot/shop", None, false),
            ("stranger/shop", Some("bot"), false),
        ] {
            let mut reply = orphan();
            reply["head"]["repo"] = json!({ "full_name": home });
            assert_eq!(
                read(reply).own_home(fork_owner).is_some(),
                expected,
                "{home}"
            );
        }
    }

    #[test]
    fn a_deleted_fork_is_nobodys_home() {
        assert_eq!(read(orphan()).own_home(Some("bot")), None);
    }

    #[test]
    fn a_closed_pull_request_is_merged_only_if_it_says_when() {
        for (state, merged_at, expected) in [
            ("open", None, PullState::Open),
            ("closed", None, PullState::Closed),
            ("closed", Some("2026-01-01T00:00:00Z"), PullState::Merged),
        ] {
            let mut reply = orphan();
            reply["state"] = state.into();
            reply["merged_at"] = merged_at.into();
            assert_eq!(Pull::from(&read(reply)).state, expected);
        }
    }
}
