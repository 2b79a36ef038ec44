//! What the plugin returns. The doc comments of these types are part of its output schema.

mod ci;
mod proof;

use airlock_sdk::Error;
use airlock_sdk::dependencies::{Ecosystem, Severity};
use airlock_sdk::names::{last_bytes, shorten};
use airlock_sdk::sandbox::Outcome;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::groups::Group;
use crate::work::Stage;

pub use ci::CiStatus;
pub use proof::{ProofSummary, Verdict};

const TAIL_CHARACTERS: usize = 2000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// All of it in one line
    pub summary: String,
    pub per_dependency: Vec<Remediation>,
    /// Those that were superseded, or are no longer needed
    pub closed_pull_requests: Vec<ClosedPull>,
    // Only a child has it, for the first run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub next_stage: Option<Stage>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClosedPull {
    pub url: String,
    pub reason: String,
    /// Why it is still open, if it is
    pub error: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Remediation {
    pub repo: String,
    pub package: String,
    pub ecosystem: String,
    #[schemars(with = "String")]
    pub severity: Severity,
    pub target_version: Option<String>,
    pub status: Status,
    pub fixed_by: Option<Maker>,
    /// Why it was skipped, or done again
    pub reason: Option<String>,
    pub error: Option<String>,
    pub pr_url: Option<String>,
    #[schemars(
        with = "String",
        description = "Empty, `passed`, `fixed`, `failures_commented`, `failing_on_base`, `ci_failed`, \
            `fix_failed`, `not_run`, `timed_out`, `no_checks`, `merged`, `pr_closed`, `withdrawn` or `error`"
    )]
    pub ci_status: CiStatus,
    pub ci_detail: String,
    pub ignored_checks: Vec<String>,
    /// The kind of reason why it was skipped
    pub skipped_as: Option<Skip>,
    pub advisories: Vec<String>,
    /// Those that the repository's owners ignore
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_advisories: Vec<String>,
    /// The labels and people that the forge would not add
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omissions: Vec<String>,
    /// Why `auto_merge` left it open
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_merged: Option<String>,
    /// What the host read from the tree
    pub proof: Option<ProofSummary>,
    /// The package managers that the resolver used
    pub tools: Vec<String>,
    pub release_notes: Option<String>,
    pub base_branch: String,
    pub branch_name: String,
    /// The end of what the agent printed
    pub output_tail: String,
    /// What the resolver or the agent tried to reach and may not
    pub blocked_hosts: Vec<String>,
    pub spend_usd: Option<f64>,
    /// Only where nothing is pushed. Packages that share a patch have it in the first
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// Only with `plan_only`
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Planned>,
}

#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Status {
    Completed,
    Skipped,
    #[default]
    Failed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Maker {
    Resolver,
    Agent,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Skip {
    PlanOnly,
    AlreadyFixed,
    PullRequest,
    OtherPullRequest,
    Declined,
    Dismissed,
    Ignored,
    OptedOut,
    Accepted,
    NoFix,
    TooYoung,
    MaxOpenPrs,
    MaxSpendUsd,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Planned {
    /// Packages that share a pull request have the same
    pub order: usize,
    pub by: Maker,
    pub max_cost_usd: f64,
}

impl Remediation {
    /// Makes the result of a group for which nothing has been done. The group may yet fail its
    /// check, so its texts are cut.
    pub fn blank(group: &Group) -> Self {
        Self {
            repo: shorten(&group.repo, 400),
            package: shorten(&group.package, 250),
            ecosystem: shorten(&group.ecosystem, 50),
            severity: group.severity(),
            target_version: group.version.as_ref().map(|version| shorten(version, 100)),
            base_branch: shorten(group.base.as_deref().unwrap_or_default(), 250),
            branch_name: shorten(&group.branch, 400),
            ..Self::default()
        }
    }

    pub fn name(&self) -> String {
        format!("{} in {}", self.package, self.repo)
    }

    pub fn complete(&mut self, maker: Maker) {
        self.status = Status::Completed;
        self.fixed_by = Some(maker);
        if self.skipped_as.take().is_some() {
            self.reason = None;
        }
    }

    /// Takes back a fix that was not delivered.
    pub fn reopen(&mut self) {
        self.status = Status::Failed;
        self.fixed_by = None;
        self.proof = None;
    }

    pub fn fail(&mut self, error: &str) {
        self.reopen();
        self.error = Some(shorten(error, 1500));
    }

    /// Fails what the resolver cannot do for a `reason`, and no agent may.
    pub fn fail_without_agent(&mut self, reason: &str, obstacle: &str) {
        self.fail(&format!("{reason}; no agent can take over, as {obstacle}"));
    }

    pub fn skip(&mut self, kind: Skip, reason: String) {
        self.status = Status::Skipped;
        self.skipped_as = Some(kind);
        self.reason = Some(shorten(&reason, 500));
    }

    /// Skips it because of a pull request, which it then points to.
    pub fn skip_for(&mut self, kind: Skip, cause: &str, url: &str) {
        self.pr_url = Some(url.to_owned());
        self.skip(kind, format!("{cause}: {url}"));
    }

    pub fn defer_for_budget(&mut self) {
        let reason = "deferred: the budget for agents is spent (`max_spend_usd`, or a cap of the operator's)";
        self.skip(Skip::MaxSpendUsd, reason.into());
    }

    /// Notes that the run which watched its pull request has failed.
    pub fn lose_watch(&mut self, error: &Error) {
        self.ci_status = CiStatus::Error;
        self.ci_detail = shorten(&error.to_string(), 1000);
    }

    /// Adds what an agent printed, spent and was kept from.
    pub fn add_session(&mut self, outcome: &Outcome, max_tail_bytes: usize) {
        let tail = last_characters(&outcome.output_tail, TAIL_CHARACTERS);
        self.output_tail = last_bytes(tail, max_tail_bytes).to_owned();
        let spent_before = self.spend_usd.unwrap_or_default();
        self.spend_usd = outcome.spend_usd.map(|spent| spent + spent_before);
        self.add_blocked_hosts(&outcome.blocked_hosts);
    }

    pub fn add_blocked_hosts(&mut self, hosts: &[String]) {
        self.blocked_hosts.retain(|host| !hosts.contains(host));
        self.blocked_hosts.extend_from_slice(hosts);
    }

    /// Gives the end of a message that names the blocked hosts, or nothing if there are none. They
    /// are the likeliest reason why an agent got nowhere.
    pub fn blocked_hosts_hint(&self) -> String {
        if self.blocked_hosts.is_empty() {
            return String::new();
        }
        let hosts = self.blocked_hosts.join(", ");
        format!("; it was kept from {hosts} (AIRLOCK_SANDBOX_ALLOWED_HOSTS)")
    }

    /// Gives the page of the package's release notes, or else the public index's page of its new
    /// version, which leads to them.
    pub fn release_page(&self) -> Option<String> {
        let indexed = || {
            let system = match Ecosystem::named(&self.ecosystem) {
                Ecosystem::Npm => "npm",
                Ecosystem::PyPi => "pypi",
                Ecosystem::Cargo => "cargo",
                Ecosystem::Go => "go",
                Ecosystem::Maven => "maven",
                Ecosystem::NuGet => "nuget",
                Ecosystem::RubyGems => "rubygems",
                _ => return None,
            };
            let name = self.package.replace('@', "%40").replace('/', "%2F");
            Some(format!("https://deps.dev/{system}/{name}"))
        };
        self.release_notes.clone().or_else(indexed)
    }

    /// Says what a person has to look at, if anything.
    pub fn problem(&self) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(shorten(error, 500));
        }
        // The run that opened the pull request has said that the repository has no CI.
        let is_old_news = self.status == Status::Skipped && self.ci_status == CiStatus::NoChecks;
        if is_old_news || (self.ci_status.is_good() && self.ignored_checks.is_empty()) {
            return self.omissions.first().cloned();
        }
        let problem = format!("CI {}: {}", self.ci_status, self.ci_detail);
        Some(shorten(&problem, 500))
    }
}

fn last_characters(text: &str, count: usize) -> &str {
    match text.char_indices().nth_back(count - 1) {
        Some((start, _)) => &text[start..],
        None => text,
    }
}
