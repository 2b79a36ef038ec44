//! The parts of GitLab's replies that the host reads, under GitLab's own names.

use chrono::{DateTime, Utc};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct User {
    pub id: u64,
    pub username: String,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
}

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
    pub path_with_namespace: String,
    pub web_url: String,
    /// It is left out for a token that may not read the code.
    pub default_branch: Option<String>,
    /// What does not say counts as public, where less is told.
    pub visibility: Option<String>,
    #[serde(default)]
    pub archived: bool,
    /// A path, or something in another project or on the web.
    pub ci_config_path: Option<String>,
    /// How far a fork has come.
    pub import_status: Option<String>,
}

#[derive(Deserialize)]
pub struct BranchReply {
    pub name: String,
    pub commit: CommitId,
}

#[derive(Deserialize)]
pub struct CommitId {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Comparison {
    pub commits: Vec<ComparedCommit>,
}

#[derive(Deserialize)]
pub struct ComparedCommit {
    pub id: String,
    pub parent_ids: Vec<String>,
    pub author_email: Option<String>,
    pub committer_email: Option<String>,
    pub message: String,
}

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    pub web_url: String,
    pub state: String,
    pub title: String,
    pub description: Option<String>,
    pub author: Option<User>,
    /// None once the fork is deleted.
    pub source_project_id: Option<u64>,
    pub target_project_id: u64,
    pub source_branch: String,
    pub target_branch: String,
    /// None until GitLab has prepared a new one.
    pub sha: Option<String>,
    #[serde(default)]
    pub draft: bool,
    pub labels: Vec<String>,
    #[serde(default)]
    pub reviewers: Vec<User>,
    #[serde(default)]
    pub assignees: Vec<User>,
    pub closed_at: Option<DateTime<Utc>>,
    pub detailed_merge_status: Option<String>,
    /// A list leaves it out.
    pub head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub status: String,
    pub created_at: Option<String>,
}

/// A job, or a status that something outside GitLab has set.
#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    #[serde(default)]
    pub allow_failure: bool,
    pub created_at: Option<String>,
    /// Only a status has it.
    pub description: Option<String>,
    /// Only a job has it.
    pub failure_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct LabelEvent {
    pub action: String,
    pub label: Option<Label>,
    pub user: Option<User>,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Labelled {
    pub labels: Vec<String>,
}

#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    pub body: String,
}

#[derive(Deserialize)]
pub struct IssueReply {
    pub iid: u64,
    pub web_url: String,
    pub state: String,
    pub title: String,
    pub description: Option<String>,
    pub author: Option<User>,
    pub labels: Vec<String>,
}
