//! Issues, comments and labels. For the last two, a pull request is an issue.

use airlock_hosting::api::Answer;
use airlock_hosting::{Comment, Issue, Thread, Threads};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::replies::{IssueComment, IssueReply, names_of};
use crate::{FULL_PAGES, Gitea, route};

const LABEL_COLOUR: &str = "#ededed";

impl From<IssueComment> for Comment {
    fn from(comment: IssueComment) -> Self {
        Self {
            url: comment.html_url,
            body: comment.body,
        }
    }
}

impl From<IssueReply> for Issue {
    fn from(issue: IssueReply) -> Self {
        Self {
            number: issue.number,
            url: issue.html_url,
            is_open: issue.state == "open",
            title: issue.title,
            description: issue.body,
            author: issue.user.map(|user| user.login).unwrap_or_default(),
            labels: names_of(issue.labels),
        }
    }
}

impl Gitea {
    /// Adds a label of the repository or of its organization, and tells whether there is one.
    async fn add_known_label(
        &self,
        repository: &Repository,
        number: u64,
        label: &str,
    ) -> Result<bool, Setback> {
        let path = route(repository, &format!("/issues/{number}/labels"));
        let body = json!({ "labels": [label] });
        let labels = self
            .api
            .on(repository)
            .write(Method::POST, &path, body)
            .await?;
        Ok(names_of(labels)
            .iter()
            .any(|own| own.eq_ignore_ascii_case(label)))
    }
}

#[async_trait]
impl Threads for Gitea {
    /// They all come on one page.
    async fn comments(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
    ) -> Result<Vec<Comment>, Setback> {
        let path = route(repository, &format!("/issues/{}/comments", thread.number()));
        let keep = |comment: IssueComment| Some(comment.into());
        self.api.on(repository).list(&path, &[], keep).await
    }

    async fn add_comment(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        body: &str,
    ) -> Result<Comment, Setback> {
        let path = route(repository, &format!("/issues/{}/comments", thread.number()));
        let api = self.api.on(repository);
        let comment: IssueComment = api
            .write(Method::POST, &path, json!({ "body": body }))
            .await?;
        Ok(comment.into())
    }

    async fn add_label(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        label: &str,
    ) -> Result<Answer, Setback> {
        let _alone = self.making_label.lock().await;
        if self
            .add_known_label(repository, thread.number(), label)
            .await?
        {
            return Ok(Answer::Accepted);
        }
        let path = route(repository, "/labels");
        let body = json!({ "name": label, "color": LABEL_COLOUR });
        self.api
            .on(repository)
            .write::<IgnoredAny>(Method::POST, &path, body)
            .await?;
        let is_added = self
            .add_known_label(repository, thread.number(), label)
            .await?;
        Ok(Answer::by_effect(is_added))
    }

    async fn issues(
        &self,
        repository: &Repository,
        changed_since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Issue>, Setback> {
        let since = changed_since.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let mut query = vec![("type", "issues"), FULL_PAGES];
        if let Some(since) = &since {
            query.extend([("state", "all"), ("since", since)]);
        }
        let keep = |issue: IssueReply| Some(issue.into());
        self.api
            .on(repository)
            .list(&route(repository, "/issues"), &query, keep)
            .await
    }

    async fn issue(&self, repository: &Repository, number: u64) -> Result<Option<Issue>, Setback> {
        let path = route(repository, &format!("/issues/{number}"));
        let issue: IssueReply = self.api.on(repository).get(&path, &[]).await?;
        Ok(issue.pull_request.is_none().then(|| issue.into()))
    }

    async fn create_issue(
        &self,
        repository: &Repository,
        title: &str,
        description: &str,
    ) -> Result<Issue, Setback> {
        let body = json!({ "title": title, "body": description });
        let api = self.api.on(repository);
        let issue: IssueReply = api
            .write(Method::POST, &route(repository, "/issues"), body)
            .await?;
        Ok(issue.into())
    }

    async fn close_issue(&self, repository: &Repository, number: u64) -> Result<Issue, Setback> {
        let path = route(repository, &format!("/issues/{number}"));
        let api = self.api.on(repository);
        let issue: IssueReply = api
            .write(Method::PATCH, &path, json!({ "state": "closed" }))
            .await?;
        Ok(issue.into())
    }
}
