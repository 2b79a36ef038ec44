//! Finds, opens and closes issues.

use std::cmp::Reverse;

use airlock_types::{CallError, Repository, Setback};
use chrono::{DateTime, TimeDelta, Utc};

use super::Site;
use super::assigning::check_labels;
use super::pulls::marker;
use crate::{Issue, Thread, text};

/// How far back a repeat of a call looks for the issue that it opened.
const REPEAT_WINDOW: TimeDelta = TimeDelta::days(7);

/// Which issues to find. Letter case does not count.
pub struct IssueFilter<'a> {
    pub label: Option<&'a str>,
    /// What the title must have in it.
    pub title: Option<&'a str>,
    pub includes_closed: bool,
}

/// A new issue.
pub struct OpenedIssue {
    pub issue: Issue,
    /// The labels that the forge would not add, each with the reason.
    pub omissions: Vec<String>,
}

impl IssueFilter<'_> {
    fn fits(&self, issue: &Issue) -> bool {
        let has_label = |label: &str| {
            issue
                .labels
                .iter()
                .any(|own| own.eq_ignore_ascii_case(label))
        };
        // A title that the host wrote may have breaks in it.
        let title = issue
            .title
            .replace(text::BREAK_CHARACTER, "")
            .to_lowercase();
        let has_words = |words: &str| title.contains(&words.to_lowercase());
        self.label.is_none_or(has_label) && self.title.is_none_or(has_words)
    }
}

impl Site {
    /// Finds issues, newest first.
    pub async fn find_issues(
        &self,
        repository: &Repository,
        filter: IssueFilter<'_>,
    ) -> Result<Vec<Issue>, Setback> {
        self.recent_summary(repository).await?;
        // Gitea takes the very beginning of Unix time for no time at all.
        let long_ago = DateTime::UNIX_EPOCH + TimeDelta::days(365);
        let since = filter.includes_closed.then_some(long_ago);
        let mut issues = self.platform.issues(repository, since).await?;
        issues.retain(|issue| filter.fits(issue));
        issues.sort_by_key(|issue| Reverse(issue.number));
        Ok(issues)
    }

    /// Opens an issue. A repeat of the call with this key opens no second one.
    pub async fn open_issue(
        &self,
        repository: &Repository,
        title: &str,
        body: &str,
        labels: &[String],
        key: &str,
    ) -> Result<OpenedIssue, Setback> {
        let labels = check_labels(labels)?;
        self.admit_write(repository).await?;
        let marker = marker(key);
        let since = Utc::now() - REPEAT_WINDOW;
        let mut recent = self
            .platform
            .issues(repository, Some(since))
            .await?
            .into_iter();
        let issue = match recent.find(|issue| issue.description.ends_with(&marker)) {
            Some(done) => done,
            None => {
                let secrets = self.secrets();
                let title = text::line(&secrets.mask(title));
                let description = format!("{}\n\n{marker}", text::body(&secrets.mask(body)));
                self.platform
                    .create_issue(repository, &title, &description)
                    .await?
            }
        };
        let omissions = self
            .label(repository, Thread::Issue(&issue), &labels)
            .await?;
        let labelled = self.platform.issue(repository, issue.number).await?;
        Ok(OpenedIssue {
            issue: labelled.unwrap_or(issue),
            omissions,
        })
    }

    /// Closes an issue, with a comment unless that is empty. One that is closed is left as it is.
    pub async fn close_issue(
        &self,
        repository: &Repository,
        number: u64,
        comment: &str,
        key: &str,
    ) -> Result<Issue, Setback> {
        self.admit_write(repository).await?;
        let Some(issue) = self.platform.issue(repository, number).await? else {
            let reason = format!("number {number} of {repository} is a pull request, not an issue");
            return Err(CallError::Denied(reason).into());
        };
        if !issue.is_open {
            return Ok(issue);
        }
        if !comment.trim().is_empty() {
            let body = text::body(&self.secrets().mask(comment));
            self.comment_once(repository, Thread::Issue(&issue), &body, key)
                .await?;
        }
        self.platform.close_issue(repository, number).await
    }
}
