//! What every forge's replies are translated into.

use airlock_types::names::shorten;
use airlock_types::{Repository, Secrets};
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::api::Answer;

/// How long the name or the description of a [`Check`] may be.
pub const MAX_LABEL_BYTES: usize = 200;

/// What a forge says of a repository.
#[derive(Clone)]
pub struct Summary {
    pub path: String,
    pub url: String,
    pub default_branch: String,
    pub is_private: bool,
    pub is_archived: bool,
    /// The file at which GitLab's CI begins, if the project names one of its own.
    pub ci_file: Option<String>,
}

/// The account that has the operator's forks.
#[derive(Clone, Copy)]
pub struct ForkOwner<'a> {
    pub name: &'a str,
    /// Otherwise it is the token's user.
    pub is_organization: bool,
}

impl ForkOwner<'_> {
    /// Gives the names to try for a fork: the repository's own, and one with its owner's in it.
    pub fn names_for(self, repository: &Repository) -> [String; 2] {
        let name = repository.name().to_owned();
        [name, repository.path().replace('/', "-")]
    }
}

pub struct Branch {
    pub name: String,
    /// Its newest commit.
    pub commit: String,
}

#[derive(Default)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub author_email: Option<String>,
    pub committer_email: Option<String>,
    pub message: String,
}

pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub title: String,
    pub description: String,
    pub source: Source,
    /// The branch that it comes from.
    pub branch: String,
    /// The newest commit of that branch.
    pub commit: String,
    /// The branch that it goes into.
    pub base: String,
    pub is_draft: bool,
    pub labels: Vec<String>,
    pub closed_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

impl PullState {
    /// Gives the state on a forge that calls a merged one closed.
    pub fn of(is_open: bool, is_merged: bool) -> Self {
        if is_open {
            Self::Open
        } else if is_merged {
            Self::Merged
        } else {
            Self::Closed
        }
    }
}

/// Where a pull request's branch is.
#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    /// In the repository that it goes into.
    Repository,
    /// In the fork with this path.
    Fork(String),
    /// In a fork that this owner has deleted.
    DeletedFork(String),
    /// Nowhere that the operator could have put it.
    Elsewhere,
}

/// The words of a pull request, and the branch that it goes into.
#[derive(Clone, Copy)]
pub struct PullText<'a> {
    pub title: &'a str,
    pub description: &'a str,
    pub base: &'a str,
}

pub struct NewPull<'a> {
    pub text: PullText<'a>,
    pub branch: &'a str,
    /// The repository that holds the branch.
    pub home: &'a Repository,
    /// Whether that is an organization's fork.
    pub is_from_organization: bool,
    pub is_draft: bool,
}

/// One time that someone added a label.
pub struct Labelling {
    pub label: String,
    pub user: String,
    pub at: DateTime<Utc>,
}

/// What a forge made of a request to merge.
pub enum Merge {
    Done,
    Refused(String),
    /// It has not yet worked out whether it can.
    Undecided(String),
}

impl From<Answer> for Merge {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Accepted => Self::Done,
            Answer::Refused(said) => Self::Refused(said),
        }
    }
}

/// Something that takes comments and labels.
#[derive(Clone, Copy)]
pub enum Thread<'a> {
    Pull(&'a Pull),
    Issue(&'a Issue),
}

impl<'a> Thread<'a> {
    pub fn number(self) -> u64 {
        match self {
            Self::Pull(pull) => pull.number,
            Self::Issue(issue) => issue.number,
        }
    }

    pub fn url(self) -> &'a str {
        match self {
            Self::Pull(pull) => &pull.url,
            Self::Issue(issue) => &issue.url,
        }
    }
}

pub struct Comment {
    pub url: String,
    pub body: String,
}

pub struct Issue {
    pub number: u64,
    pub url: String,
    pub is_open: bool,
    pub title: String,
    pub description: String,
    pub author: String,
    pub labels: Vec<String>,
}

/// A job, a commit status or a workflow, in GitHub's words. History holds it as it is.
#[derive(Serialize)]
pub struct Check {
    /// The job whose details can be read, if there is one.
    pub run_id: Option<u64>,
    pub name: String,
    /// A job's conclusion, or its status while it has none. For a commit status, its state.
    pub state: String,
    pub is_finished: bool,
    /// When it was queued or set, in Unix seconds.
    pub since: Option<u64>,
    pub description: String,
}

/// A commit's checks, and how they were read.
pub struct Reading {
    pub checks: Vec<Check>,
    pub way: &'static str,
}

/// What a job reported. History holds it as it is.
#[derive(Default, Serialize)]
pub struct CheckDetails {
    pub summary: String,
    pub text: String,
    /// Each is `path:line: message`. The failures come first.
    pub annotations: Vec<String>,
    /// The end of its log, or why there is none.
    pub log_tail: String,
}

/// Masks a text and then shortens it. In the other order, half a secret would not be found.
pub fn excerpt(text: &str, max_bytes: usize, secrets: &Secrets) -> String {
    shorten(&secrets.mask(text), max_bytes)
}

/// Reads a time in RFC 3339.
pub fn unix_seconds(time: &str) -> Option<u64> {
    let parsed = DateTime::parse_from_rfc3339(time).ok()?;
    parsed.timestamp().try_into().ok()
}

/// Gives the owner in a repository's path.
pub fn owner_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(owner, _)| owner)
}

/// Tells whether a branch's name begins with one of `prefixes`.
pub fn has_prefix(branch: &str, prefixes: &[String]) -> bool {
    prefixes.iter().any(|prefix| branch.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_at_the_cut_leaves_nothing_behind() {
        let secrets = Secrets::new(["0123456789abcdef".to_owned()]);
        assert_eq!(excerpt("key 0123456789abcdef", 10, &secrets), "key ***");
    }
}
