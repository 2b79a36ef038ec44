//! The parts of Gitea's replies that the host reads, under Gitea's own names.
//!
//! Gitea writes null for an empty list, so each list is an `Option`.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

pub fn names_of(labels: Option<Vec<Label>>) -> Vec<String> {
    let labels = labels.into_iter().flatten();
    labels.map(|label| label.name).collect()
}

#[derive(Deserialize)]
pub struct Repo {
    pub full_name: String,
    pub html_url: String,
    pub default_branch: String,
    pub private: bool,
    /// Whether its owner is hidden from the public, as then it is too.
    pub internal: bool,
    pub archived: bool,
    pub default_merge_style: String,
    pub parent: Option<NamedRepo>,
}

#[derive(Deserialize)]
pub struct NamedRepo {
    pub full_name: String,
}

/// Some versions give a lone reference of the very name that was asked for with no list around it.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum References {
    Several(Vec<Reference>),
    One(Reference),
}

#[derive(Deserialize)]
pub struct Reference {
    #[serde(rename = "ref")]
    pub name: String,
    pub object: Object,
}

#[derive(Deserialize)]
pub struct Object {
    pub sha: String,
}

#[derive(Deserialize)]
pub struct ListedCommit {
    pub sha: String,
    pub parents: Option<Vec<Object>>,
    pub commit: CommitContent,
}

#[derive(Deserialize)]
pub struct CommitContent {
    pub author: Signature,
    pub committer: Signature,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Signature {
    pub email: String,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub merged: bool,
    pub title: String,
    pub body: String,
    pub user: Option<User>,
    #[serde(default)]
    pub draft: bool,
    pub labels: Option<Vec<Label>>,
    pub assignees: Option<Vec<User>>,
    pub closed_at: Option<DateTime<Utc>>,
    pub head: PullSide,
    pub base: PullSide,
}

#[derive(Deserialize)]
pub struct PullSide {
    /// The branch's name, even once it is deleted. It is empty for a pull request that was pushed
    /// with no branch, which anyone who can read may do.
    pub label: String,
    pub sha: String,
    pub repo: Option<NamedRepo>,
}

#[derive(Deserialize)]
pub struct TimelineEvent {
    #[serde(rename = "type")]
    pub kind: String,
    /// For a label, it is `1` if that was added, and else empty.
    pub body: String,
    pub label: Option<Label>,
    pub user: Option<User>,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct IssueReply {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    pub body: String,
    pub user: Option<User>,
    pub labels: Option<Vec<Label>>,
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct IssueComment {
    pub html_url: String,
    pub body: String,
}

/// One page of the newest status of each of a commit's contexts.
#[derive(Deserialize)]
pub struct CombinedStatus {
    pub statuses: Option<Vec<CommitStatus>>,
}

#[derive(Deserialize)]
pub struct CommitStatus {
    pub context: String,
    pub status: String,
    pub description: String,
    pub target_url: String,
    pub updated_at: String,
}

#[derive(Deserialize)]
pub struct WorkflowRuns {
    pub workflow_runs: Option<Vec<WorkflowRun>>,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Jobs {
    pub jobs: Option<Vec<Job>>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub html_url: String,
}
