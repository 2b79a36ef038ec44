//! What a stand-in holds. Tests set it up and look into it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{GITLAB_TOKEN, Issue, Pull};

const PERMISSIONS: [&str; 11] = [
    "actions=read",
    "administration=write",
    "checks=read",
    "contents=read",
    "contents=write",
    "issues=write",
    "metadata=read",
    "pull_requests=read",
    "pull_requests=write",
    "statuses=read",
    "vulnerability_alerts=read",
];

/// The repositories, pull requests and tokens of the stand-in, and the faults that it is to show.
pub struct World {
    pub url: String,
    /// The token of the user `bot`, which also says which forge this is.
    pub(super) token: &'static str,
    pub(super) folder: tempfile::TempDir,
    /// What a token may do in a repository that is not the bot's fork. With none, it is revoked.
    pub permissions: BTreeSet<&'static str>,
    /// By the fork's name: its parent, and when its objects arrive.
    pub forks: BTreeMap<String, (String, Instant)>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub archived: BTreeSet<String>,
    /// The new name of each repository that has moved, by its old one.
    pub moved: BTreeMap<String, String>,
    /// The commit at which each branch was deleted.
    pub(super) deleted: HashMap<String, String>,
    /// No branch that begins with it can be made, but in a fork.
    pub protected_prefix: Option<String>,
    pub requires_review: bool,
    /// GitLab's setting for the file at which CI begins.
    pub ci_file: Option<String>,
    /// Whether each commit has passed. If it is there, it takes the place of the next two.
    pub(super) verdicts: Option<HashMap<String, bool>>,
    /// The check runs of a commit, given the number of commits that its pull request has.
    pub ci: Box<dyn FnMut(usize) -> Vec<Value> + Send>,
    /// The check runs of a commit that `main` has.
    pub base_ci: Vec<Value>,
    /// The workflow runs of a pull request's head, at each look.
    pub workflows: Box<dyn FnMut() -> Vec<Value> + Send>,
    /// The statuses of a pull request's head.
    pub statuses: Vec<Value>,
    pub is_private: bool,
    /// The Dependabot alerts, each after the name of its repository.
    pub alerts: Vec<(String, Value)>,
    /// Each of these routes meets a secondary rate limit once.
    pub limited: BTreeSet<&'static str>,
    /// A request whose line has this text takes effect, and is then never answered. That happens
    /// once.
    pub stall: Option<&'static str>,
    /// Nothing stalls before a request with this text has come.
    pub stall_only_after: Option<&'static str>,
    /// A request whose line has this text takes effect, and is then answered with 502. That happens
    /// once.
    pub garble: Option<&'static str>,
    /// Requests that meet an outage have no effect, and are answered with 502.
    pub outage: Option<Outage>,
    /// The App's public key, in PEM.
    pub app_key: Option<String>,
    /// The tokens that the App has minted, each with the one repository that it is limited to, if
    /// any.
    pub minted: HashMap<String, Option<String>>,
    /// Each request's method and path.
    pub log: Vec<String>,
    pub(super) violations: Vec<String>,
}

/// An outage of the requests whose line has some text. It begins with the first of them.
pub struct Outage {
    request: &'static str,
    length: Duration,
    began: Option<Instant>,
}

impl Outage {
    /// Describes an outage of the requests whose line has the text `request`.
    pub fn of(request: &'static str, length: Duration) -> Self {
        Self {
            request,
            length,
            began: None,
        }
    }

    pub(super) fn hits(&mut self, line: &str) -> bool {
        line.contains(self.request)
            && self.began.get_or_insert_with(Instant::now).elapsed() < self.length
    }
}

impl World {
    pub(super) fn new(token: &'static str) -> Self {
        Self {
            token,
            url: String::new(),
            folder: tempfile::tempdir().expect("a folder"),
            permissions: PERMISSIONS.into(),
            forks: BTreeMap::new(),
            pulls: Vec::new(),
            issues: Vec::new(),
            archived: BTreeSet::new(),
            moved: BTreeMap::new(),
            deleted: HashMap::new(),
            protected_prefix: None,
            requires_review: false,
            ci_file: None,
            verdicts: None,
            ci: Box::new(|_| vec![Self::check("test", "success")]),
            base_ci: Vec::new(),
            workflows: Box::new(Vec::new),
            statuses: Vec::new(),
            is_private: false,
            alerts: Vec::new(),
            limited: BTreeSet::new(),
            stall: None,
            stall_only_after: None,
            garble: None,
            outage: None,
            app_key: None,
            minted: HashMap::new(),
            log: Vec::new(),
            violations: Vec::new(),
        }
    }

    pub(super) fn is_gitlab(&self) -> bool {
        self.token == GITLAB_TOKEN
    }

    pub(super) fn verdict_on(&self, commit: &str) -> Option<bool> {
        self.verdicts.as_ref()?.get(commit).copied()
    }

    pub(super) fn deleted_head(&self, branch: &str) -> String {
        self.deleted.get(branch).cloned().unwrap_or_default()
    }

    /// Makes a check run or a workflow run. `state` is its conclusion, or its status while it has
    /// none.
    pub fn check(name: &str, state: &str) -> Value {
        match state {
            "queued" | "in_progress" => json!({ "name": name, "status": state }),
            _ => json!({ "name": name, "status": "completed", "conclusion": state }),
        }
    }

    /// Adds an open alert about an npm package, which the version `patched` mends.
    pub fn add_alert(&mut self, repository: &str, package: &str, severity: &str, patched: &str) {
        let package = json!({ "ecosystem": "npm", "name": package });
        let flaw = json!({
            "package": package,
            "severity": severity,
            "vulnerable_version_range": format!("< {patched}"),
            "first_patched_version": { "identifier": patched },
        });
        let advisory = json!({
            "cve_id": format!("CVE-2026-{}", self.alerts.len()),
            "ghsa_id": "GHSA-test",
            "summary": "A made-up flaw",
            "severity": severity,
            "cvss_severities": {
                "cvss_v3": { "vector_string": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H", "score": 7.5 },
                "cvss_v4": { "vector_string": null, "score": 0.0 },
            },
            "epss": { "percentage": 0.004, "percentile": 0.6 },
        });
        let alert = json!({
            "state": "open",
            "updated_at": chrono::Utc::now(),
            "dependency": {
                "package": package,
                "manifest_path": "package.json",
                "scope": "runtime",
                "relationship": "direct",
            },
            "security_advisory": advisory,
            "security_vulnerability": flaw,
        });
        self.alerts.push((repository.to_owned(), alert));
    }

    /// Counts the requests so far whose line has this text.
    pub fn count(&self, request: &str) -> usize {
        self.log
            .iter()
            .filter(|line| line.contains(request))
            .count()
    }
}
