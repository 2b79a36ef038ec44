//! Issues, comments and labels. For the last two, a pull request is an issue.

use airlock_hosting::api::Answer;
use airlock_hosting::{Comment, Issue, Thread, Threads};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::Method;
use serde_json::json;

use crate::replies::{IssueComment, IssueReply};
use crate::{FULL_PAGES, GitHub, route};

impl From<IssueComment> for Comment {
    fn from(comment: IssueComment) -> Self {
        Self {
            url: comment.html_url,
            body: comment.body.unwrap_or_default(),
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
            description: issue.body.unwrap_or_default(),
            author: issue.user.map(|user| user.login).unwrap_or_default(),
            labels: issue.labels.into_iter().map(|label| label.name).collect(),
        }
    }
}

fn unless_pull(issue: IssueReply) -> Option<Issue> {
    issue.pull_request.is_none().then(|| issue.into())
}

fn thread_route(repository: &Repository, thread: Thread<'_>, rest: &str) -> String {
    route(repository, &format!("/issues/{}{rest}", thread.number()))
}

#[async_trait]
impl Threads for GitHub {
    async fn comments(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
    ) -> Result<Vec<Comment>, Setback> {
        let path = thread_route(repository, thread, "/comments");
        let keep = |comment: IssueComment| Some(comment.into());
        self.api
            .on(repository)
            .list(&path, &[FULL_PAGES], keep)
            .await
    }

    async fn add_comment(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        body: &str,
    ) -> Result<Comment, Setback> {
        let path = thread_route(repository, thread, "/comments");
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
        let path = thread_route(repository, thread, "/labels");
        let body = json!({ "labels": [label] });
        self.api
            .on(repository)
            .attempt(Method::POST, &path, Some(body), &[422])
            .await
    }

    async fn issues(
        &self,
        repository: &Repository,
        changed_since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Issue>, Setback> {
        let since = changed_since.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let mut query = vec![FULL_PAGES];
        if let Some(since) = &since {
            query.extend([("state", "all"), ("since", since)]);
        }
        let path = route(repository, "/issues");
        self.api
            .on(repository)
            .list(&path, &query, unless_pull)
            .await
    }

    async fn issue(&self, repository: &Repository, number: u64) -> Result<Option<Issue>, Setback> {
        let path = route(repository, &format!("/issues/{number}"));
        Ok(unless_pull(self.api.on(repository).get(&path, &[]).await?))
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
