//! Pull requests and issues, as a test sees them.

use chrono::{DateTime, Utc};

use super::World;

/// A stand-in numbers its issues from here, so that on GitHub none is a pull request too.
pub(super) const FIRST_ISSUE: u64 = 1001;

/// A pull request.
#[derive(Debug, Clone, Default)]
pub struct Pull {
    /// In a stand-in it is its place in [`World::pulls`], from 1.
    pub number: u64,
    pub repository: String,
    pub head_repository: String,
    pub branch: String,
    pub base: String,
    /// It lacks the words that mark a draft.
    pub title: String,
    pub body: String,
    /// `open`, `closed` or `merged`
    pub state: &'static str,
    pub closed_at: Option<DateTime<Utc>>,
    pub is_draft: bool,
    pub comments: Vec<String>,
    pub labels: Vec<Label>,
    pub reviewers: Vec<String>,
    pub assignees: Vec<String>,
}

/// An issue.
#[derive(Debug, Clone, Default)]
pub struct Issue {
    pub number: u64,
    pub repository: String,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    pub comments: Vec<String>,
    pub labels: Vec<Label>,
}

/// A label, with who added it and when.
#[derive(Debug, Clone, Default)]
pub struct Label {
    pub name: String,
    pub user: String,
    pub at: DateTime<Utc>,
}

impl Label {
    pub(super) fn new(name: &str, user: &str) -> Self {
        Self {
            name: name.to_owned(),
            user: user.to_owned(),
            at: Utc::now(),
        }
    }

    /// Adds one as the host's user, unless it is there.
    pub(super) fn add(labels: &mut Vec<Self>, name: &str) {
        if labels.iter().all(|label| label.name != name) {
            labels.push(Self::new(name, "bot"));
        }
    }
}

impl Pull {
    pub(super) fn end_as(&mut self, state: &'static str) {
        self.state = state;
        self.closed_at = Some(Utc::now());
    }
}

impl World {
    /// Finds the place of a repository's pull request by its number.
    pub(super) fn place_of_pull(&self, repository: &str, number: &str) -> Option<usize> {
        let is_it =
            |pull: &Pull| pull.repository == repository && pull.number.to_string() == number;
        self.pulls.iter().position(is_it)
    }

    pub(super) fn find_issue(&mut self, repository: &str, number: &str) -> Option<&mut Issue> {
        let mut issues = self.issues.iter_mut();
        issues.find(|issue| issue.repository == repository && issue.number.to_string() == number)
    }

    /// Opens a pull request and gives its place, unless its branch has one open.
    pub(super) fn add_pull(&mut self, pull: Pull) -> Option<usize> {
        let is_twin = |other: &Pull| {
            other.state == "open"
                && other.head_repository == pull.head_repository
                && other.branch == pull.branch
        };
        if self.pulls.iter().any(is_twin) {
            return None;
        }
        self.pulls.push(Pull {
            number: self.pulls.len() as u64 + 1,
            state: "open",
            ..pull
        });
        Some(self.pulls.len() - 1)
    }

    pub(super) fn add_issue(&mut self, repository: &str, title: String, body: String) -> &Issue {
        self.issues.push(Issue {
            number: FIRST_ISSUE + self.issues.len() as u64,
            repository: repository.to_owned(),
            title,
            body,
            is_open: true,
            ..Issue::default()
        });
        &self.issues[self.issues.len() - 1]
    }
}
