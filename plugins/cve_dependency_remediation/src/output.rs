//! What the plugin returns. The doc comments of these types are part of its output schema.

use std::fmt;

use airlock_sdk::names::shorten;
use airlock_sdk::workflow;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::groups::Group;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub per_dependency: Vec<Remediation>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Remediation {
    pub repo: String,
    pub package: String,
    pub ecosystem: String,
    pub target_version: Option<String>,
    pub status: Status,
    /// Why it was skipped
    pub reason: Option<String>,
    pub error: Option<String>,
    pub pr_url: Option<String>,
    pub base_branch: String,
    pub branch_name: String,
    /// The end of what the agent printed
    pub output_tail: String,
    #[schemars(
        with = "String",
        description = "Empty, `passed`, `fixed`, `failures_commented`, `ci_failed`, `fix_failed`, \
            `timed_out`, `no_checks`, `merged`, `pr_closed` or `error`"
    )]
    pub ci_status: CiStatus,
    pub ci_detail: String,
    pub ignored_checks: Vec<String>,
    /// What the agent tried to reach and may not
    pub blocked_hosts: Vec<String>,
    pub spend_usd: Option<f64>,
    /// Only in a dry run
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Status {
    Completed,
    Skipped,
    #[default]
    Failed,
}

/// How the watch of a pull request's CI ended.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiStatus {
    #[default]
    #[serde(rename = "")]
    NotWatched,
    Passed,
    /// The checks passed after an agent's fix.
    Fixed,
    /// An agent found that the upgrade did not cause the failures, and said so.
    FailuresCommented,
    /// Checks failed, and no attempt or time was left for a fix.
    CiFailed,
    FixFailed,
    TimedOut,
    NoChecks,
    Merged,
    PrClosed,
    /// The checks could not be read.
    Error,
}

impl CiStatus {
    fn is_good(self) -> bool {
        matches!(
            self,
            Self::NotWatched | Self::Passed | Self::Fixed | Self::Merged
        )
    }
}

impl fmt::Display for CiStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Remediation {
    /// Makes the result of a group for which nothing has been done. The group may yet fail its
    /// check, so its texts are cut.
    pub fn blank(group: &Group) -> Self {
        Self {
            repo: shorten(&group.repo, 250),
            package: shorten(&group.package, 250),
            ecosystem: shorten(&group.ecosystem, 50),
            target_version: group.version.as_ref().map(|version| shorten(version, 100)),
            base_branch: shorten(group.base.as_deref().unwrap_or_default(), 250),
            branch_name: shorten(&group.branch, 400),
            ..Self::default()
        }
    }

    pub fn name(&self) -> String {
        format!("{} in {}", self.package, self.repo)
    }

    /// Says what a person has to look at, if anything.
    pub fn problem(&self) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(shorten(error, 500));
        }
        if self.ci_status.is_good() && self.ignored_checks.is_empty() {
            return None;
        }
        let problem = format!("CI {}: {}", self.ci_status, self.ci_detail);
        Some(shorten(&problem, 500))
    }

    /// Reports the problem, if there is one. What a child reports reaches its parent too.
    pub fn report_problem(&self) {
        if let Some(problem) = self.problem() {
            workflow::report_problem(format!("{}: {problem}", self.name()));
        }
    }
}
