//! Issues, notes and labels. Issues and merge requests are numbered apart.

use airlock_hosting::api::Answer;
use airlock_hosting::{Comment, Issue, Thread, Threads};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::Method;
use serde_json::json;

use crate::replies::{IssueReply, Labelled, Note};
use crate::{FULL_PAGES, GitLab, route};

impl From<IssueReply> for Issue {
    fn from(issue: IssueReply) -> Self {
        Self {
            number: issue.iid,
            url: issue.web_url,
            is_open: issue.state == "opened",
            title: issue.title,
            description: issue.description.unwrap_or_default(),
            author: issue.author.map(|user| user.username).unwrap_or_default(),
            labels: issue.labels,
        }
    }
}

fn comment_of(note: Note, thread: Thread<'_>) -> Comment {
    Comment {
        url: format!("{}#note_{}", thread.url(), note.id),
        body: note.body,
    }
}

fn thread_route(repository: &Repository, thread: Thread<'_>, rest: &str) -> String {
    let kind = match thread {
        Thread::Pull(_) => "merge_requests",
        Thread::Issue(_) => "issues",
    };
    route(repository, &format!("/{kind}/{}{rest}", thread.number()))
}

#[async_trait]
impl Threads for GitLab {
    async fn comments(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
    ) -> Result<Vec<Comment>, Setback> {
        let path = thread_route(repository, thread, "/notes");
        let keep = |note| Some(comment_of(note, thread));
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
        let path = thread_route(repository, thread, "/notes");
        let note = self
            .api
            .on(repository)
            .write(Method::POST, &path, json!({ "body": body }))
            .await?;
        Ok(comment_of(note, thread))
    }

    async fn add_label(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        label: &str,
    ) -> Result<Answer, Setback> {
        let path = thread_route(repository, thread, "");
        let body = json!({ "add_labels": [label] });
        let edited: Labelled = self
            .api
            .on(repository)
            .write(Method::PUT, &path, body)
            .await?;
        let is_added = edited
            .labels
            .iter()
            .any(|own| own.eq_ignore_ascii_case(label));
        Ok(Answer::by_effect(is_added))
    }

    async fn issues(
        &self,
        repository: &Repository,
        changed_since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Issue>, Setback> {
        let since = changed_since.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let filter = match &since {
            Some(since) => ("updated_after", since.as_str()),
            None => ("state", "opened"),
        };
        let keep = |issue: IssueReply| Some(issue.into());
        self.api
            .on(repository)
            .list(&route(repository, "/issues"), &[filter, FULL_PAGES], keep)
            .await
    }

    async fn issue(&self, repository: &Repository, number: u64) -> Result<Option<Issue>, Setback> {
        let path = route(repository, &format!("/issues/{number}"));
        let issue: IssueReply = self.api.on(repository).get(&path, &[]).await?;
        Ok(Some(issue.into()))
    }

    async fn create_issue(
        &self,
        repository: &Repository,
        title: &str,
        description: &str,
    ) -> Result<Issue, Setback> {
        let body = json!({ "title": title, "description": description });
        let api = self.api.on(repository);
        let issue: IssueReply = api
            .write(Method::POST, &route(repository, "/issues"), body)
            .await?;
        Ok(issue.into())
    }

    async fn close_issue(&self, repository: &Repository, number: u64) -> Result<Issue, Setback> {
        let path = route(repository, &format!("/issues/{number}"));
        let body = json!({ "state_event": "close" });
        let issue: IssueReply = self
            .api
            .on(repository)
            .write(Method::PUT, &path, body)
            .await?;
        Ok(issue.into())
    }
}
