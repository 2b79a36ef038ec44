//! The parts of GitHub's replies that the host reads, under GitHub's own names.
//!
//! A field is an `Option` where GitHub's OpenAPI description makes it nullable or optional, or
//! where its comment says why. Any other that is missing fails the call. A word that is passed on
//! to a plugin stays a string, so that GitHub can add one.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct App {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct InstallationToken {
    pub token: String,
}

/// A repository, as a list or another record mentions it.
#[derive(Deserialize)]
pub struct MinimalRepository {
    pub full_name: String,
}

#[derive(Deserialize)]
pub struct FullRepository {
    pub full_name: String,
    pub html_url: String,
    /// A list may leave it out.
    #[serde(default)]
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
    /// Only a token that may push is told these two.
    pub allow_squash_merge: Option<bool>,
    pub allow_merge_commit: Option<bool>,
    /// What does not say counts as public, where less is told.
    #[serde(default)]
    pub private: bool,
    /// The repository that this one was forked from.
    pub parent: Option<MinimalRepository>,
    /// The first repository in its chain of forks.
    pub source: Option<MinimalRepository>,
}

#[derive(Deserialize)]
pub struct Reference {
    #[serde(rename = "ref")]
    pub name: String,
    pub object: GitObject,
}

#[derive(Deserialize)]
pub struct GitObject {
    pub sha: String,
}

/// One page of the commits that a head has and its base lacks.
#[derive(Deserialize)]
pub struct Comparison {
    pub commits: Vec<ComparedCommit>,
}

#[derive(Deserialize)]
pub struct ComparedCommit {
    pub sha: String,
    pub parents: Vec<GitObject>,
    pub commit: CommitContent,
}

#[derive(Deserialize)]
pub struct CommitContent {
    pub author: Option<GitUser>,
    pub committer: Option<GitUser>,
    pub message: String,
}

#[derive(Deserialize)]
pub struct GitUser {
    pub email: Option<String>,
}

#[derive(Deserialize)]
pub struct GitCommit {
    pub committer: Committer,
}

#[derive(Deserialize)]
pub struct Committer {
    pub date: String,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub merged_at: Option<String>,
    pub closed_at: Option<DateTime<Utc>>,
    pub title: String,
    pub body: Option<String>,
    #[serde(default)]
    pub draft: bool,
    pub labels: Vec<Label>,
    /// A list leaves it out.
    #[serde(default)]
    pub mergeable_state: String,
    pub head: PullHead,
    pub base: PullBase,
}

#[derive(Deserialize)]
pub struct Label {
    #[serde(default)]
    pub name: String,
}

/// The branch that a pull request comes from. Its owner can delete the fork or the account, which
/// the description does not allow for, and that must not make a whole list unreadable.
#[derive(Deserialize)]
pub struct PullHead {
    /// `owner:branch`. It outlasts a fork that was deleted.
    pub label: Option<String>,
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Option<MinimalRepository>,
}

#[derive(Deserialize)]
pub struct PullBase {
    #[serde(rename = "ref")]
    pub branch: String,
    pub repo: MinimalRepository,
}

#[derive(Deserialize)]
pub struct IssueReply {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub labels: Vec<Label>,
    pub assignees: Option<Vec<User>>,
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct CollaboratorPermission {
    pub permission: String,
}

/// What is at a path of a tree.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Content {
    /// Its content is in base64, and empty for one of over 1 MB.
    File { size: usize, content: String },
    /// A folder, a submodule or a link that leads nowhere.
    Other(IgnoredAny),
}

#[derive(Deserialize)]
pub struct IssueComment {
    pub html_url: String,
    pub body: Option<String>,
}

/// One page of a commit's check runs.
#[derive(Deserialize)]
pub struct CheckRuns {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    /// The description does not list it.
    pub created_at: Option<String>,
    pub started_at: Option<String>,
    /// A workflow's job, which is read as a check run, has none of the rest.
    #[serde(default)]
    pub output: CheckOutput,
    pub app: Option<CheckApp>,
    check_suite: Option<CheckSuite>,
}

impl CheckRun {
    pub fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }

    pub fn in_suite(self, id: Option<u64>) -> Self {
        Self {
            check_suite: id.map(|id| CheckSuite { id }),
            ..self
        }
    }
}

#[derive(Deserialize)]
struct CheckSuite {
    id: u64,
}

/// One page of a commit's workflow runs.
#[derive(Deserialize)]
pub struct WorkflowRuns {
    pub workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub workflow_id: u64,
    pub check_suite_id: Option<u64>,
    pub name: Option<String>,
    pub event: String,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub created_at: String,
}

/// One page of a workflow run's jobs.
#[derive(Deserialize)]
pub struct Jobs {
    pub jobs: Vec<CheckRun>,
}

#[derive(Default, Deserialize)]
pub struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct CheckApp {
    pub slug: Option<String>,
}

#[derive(Deserialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: i64,
    pub message: Option<String>,
    pub annotation_level: Option<AnnotationLevel>,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AnnotationLevel {
    Failure,
    /// A notice or a warning.
    #[serde(other)]
    Minor,
}

/// One page of a commit's statuses.
#[derive(Deserialize)]
pub struct CombinedStatus {
    pub statuses: Vec<CommitStatus>,
}

#[derive(Deserialize)]
pub struct CommitStatus {
    pub context: String,
    pub state: String,
    pub updated_at: String,
    pub description: Option<String>,
}

#[derive(Deserialize)]
pub struct DependabotAlert {
    /// Only an organization's list has it.
    pub repository: Option<MinimalRepository>,
    pub html_url: String,
    pub state: String,
    pub created_at: String,
    pub updated_at: DateTime<Utc>,
    pub dependency: Dependency,
    pub security_advisory: Advisory,
    pub security_vulnerability: Vulnerability,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub manifest_path: Option<String>,
    pub scope: Option<String>,
    pub relationship: Option<String>,
}

#[derive(Deserialize)]
pub struct Advisory {
    pub cve_id: Option<String>,
    pub ghsa_id: String,
    pub summary: String,
    /// The field that `cvss_severities` is taking the place of.
    pub cvss: Option<Cvss>,
    pub cvss_severities: Option<CvssSeverities>,
    pub epss: Option<Epss>,
}

#[derive(Deserialize)]
pub struct CvssSeverities {
    pub cvss_v3: Option<Cvss>,
    pub cvss_v4: Option<Cvss>,
}

#[derive(Deserialize)]
pub struct Cvss {
    /// It is 0 for a version that the advisory has no vector in.
    pub score: Option<f64>,
}

#[derive(Deserialize)]
pub struct Epss {
    /// The probability, from 0 to 1.
    pub percentage: Option<f64>,
}

#[derive(Deserialize)]
pub struct Vulnerability {
    pub package: Package,
    pub severity: String,
    pub vulnerable_version_range: String,
    pub first_patched_version: Option<PatchedVersion>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub ecosystem: String,
}

#[derive(Deserialize)]
pub struct PatchedVersion {
    pub identifier: String,
}
