//! The calls on issues.

use airlock_engine::Caller;
use airlock_hosting::{Issue, IssueFilter};
use airlock_protocol::{Call, Reply};
use airlock_types::Setback;
use airlock_types::names::shorten;
use serde_json::json;

use super::host::wit;
use super::{BODY_START_BYTES, Forges, Hosted};
use crate::key_of;

const MAX_ISSUES: usize = 200;

impl From<Issue> for wit::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            url: issue.url,
            is_open: issue.is_open,
            title: issue.title,
            author: issue.author,
            labels: issue.labels,
            body_start: shorten(&issue.description, BODY_START_BYTES),
        }
    }
}

impl Forges {
    pub(super) async fn find_issues(&self, call: &Call) -> Result<Reply, Setback> {
        let query: wit::IssueQuery = call.arguments()?;
        let Hosted { site, repository } = self.find(&query.repository)?;
        let filter = IssueFilter {
            label: query.label.as_deref(),
            title: query.title.as_deref(),
            includes_closed: query.includes_closed,
        };
        let issues = site.find_issues(&repository, filter).await?;
        let mut dropped = Vec::new();
        if issues.len() > MAX_ISSUES {
            let count = issues.len();
            dropped.push(format!(
                "only the newest {MAX_ISSUES} of {count} issues of {repository} were read"
            ));
        }
        let kept: Vec<wit::Issue> = issues
            .into_iter()
            .take(MAX_ISSUES)
            .map(Into::into)
            .collect();
        Ok(Reply {
            dropped,
            ..json!(kept).into()
        })
    }

    pub(super) async fn open_issue(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<Reply, Setback> {
        let new: wit::NewIssue = call.arguments()?;
        let Hosted { site, repository } = self.find(&new.repository)?;
        let key = key_of(caller);
        let opened = site
            .open_issue(&repository, &new.title, &new.body, &new.labels, &key)
            .await?;
        Ok(Reply {
            dropped: opened.omissions,
            ..json!(wit::Issue::from(opened.issue)).into()
        })
    }

    pub(super) async fn close_issue(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<wit::Issue, Setback> {
        let asked: wit::IssueClosing = call.arguments()?;
        let Hosted { site, repository } = self.find(&asked.repository)?;
        let key = key_of(caller);
        Ok(site
            .close_issue(&repository, asked.number, &asked.comment, &key)
            .await?
            .into())
    }
}
