//! What a run can be asked for. The doc comments of the fields are part of the plugin's schema.

use airlock_sdk::dependencies::Severity;
use airlock_sdk::forge::Step;
use airlock_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::template;

const SECONDS_PER_DAY: u32 = 86_400;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Parameters {
    /// `auto` asks an agent only for what the resolver cannot do, and for failed checks
    #[serde(default)]
    pub strategy: Strategy,
    /// Stops at the proved patch, and shows it. An agent is still paid for
    #[serde(default)]
    pub dry_run: bool,
    /// Shows the order of the work and the most that it can cost, and does none of it
    #[serde(default)]
    pub plan_only: bool,
    /// `repository` puts all the fixes of a repository into one pull request
    #[serde(default)]
    pub group_by: GroupBy,
    /// `patch` ends with a patch and its receipt, and neither reads nor opens pull requests
    #[serde(default)]
    pub deliver: Delivery,
    /// A repository that has this many of these pull requests open gets only critical ones [default: 10]
    #[schemars(range(min = 1))]
    max_open_prs: Option<usize>,
    /// What all agents of one run may spend together [default: 100]
    #[schemars(range(min = 0))]
    max_spend_usd: Option<f64>,
    /// How many resolvers work at once [default: 4]
    #[schemars(range(min = 1, max = 100))]
    max_parallel: Option<usize>,
    /// The resolver takes no release that is younger [default: 3]
    #[schemars(range(max = 365))]
    min_release_age_days: Option<u32>,
    /// The same for a critical fix, if that is to wait less
    #[schemars(range(max = 365))]
    critical_min_release_age_days: Option<u32>,
    /// Lets the resolver override the range of a parent that cannot be raised
    #[serde(default)]
    pub allow_overrides: bool,
    /// Names the advisories in the pull requests of public repositories too
    #[serde(default)]
    pub name_advisories: bool,
    /// The labels of each new pull request
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub labels: Vec<String>,
    /// Who is asked to review it: users, or teams as `organization/team`
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub reviewers: Vec<String>,
    /// Who it is assigned to
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub assignees: Vec<String>,
    /// Opens it as a draft
    #[serde(default)]
    pub draft: bool,
    /// Asks the forge to merge a proved, green fix that no agent had a hand in
    #[serde(default)]
    pub auto_merge: bool,
    /// The most that any package may move in such a fix
    #[serde(default)]
    auto_merge_up_to: Size,
    /// Such as `fix(deps): {summary}`
    #[schemars(length(max = 200))]
    pub title_template: Option<String>,
    /// The same for a commit's message [default: the title's]
    #[schemars(length(max = 2000))]
    commit_template: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Size {
    #[default]
    Patch,
    Minor,
    Major,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Strategy {
    #[default]
    Auto,
    Resolver,
    Agent,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum GroupBy {
    #[default]
    Package,
    Repository,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Delivery {
    #[default]
    PullRequest,
    Patch,
}

impl Parameters {
    /// Refuses what the schema cannot.
    pub fn check(&self) -> Result<()> {
        for (name, text) in [
            ("title_template", &self.title_template),
            ("commit_template", &self.commit_template),
        ] {
            if let Some(text) = text {
                template::check(name, text).map_err(Error::Invalid)?;
            }
        }
        if self.auto_merge && self.draft {
            return Err(Error::Invalid(
                "a draft is never merged; set `auto_merge` or `draft`".into(),
            ));
        }
        Ok(())
    }

    pub fn commit_template(&self) -> Option<&str> {
        self.commit_template
            .as_deref()
            .or(self.title_template.as_deref())
    }

    pub fn max_step(&self) -> Step {
        match self.auto_merge_up_to {
            Size::Patch => Step::Patch,
            Size::Minor => Step::Minor,
            Size::Major => Step::Major,
        }
    }

    pub fn max_open_prs(&self) -> usize {
        self.max_open_prs.unwrap_or(10)
    }

    pub fn max_spend_usd(&self) -> f64 {
        self.max_spend_usd.unwrap_or(100.0)
    }

    pub fn max_parallel(&self) -> usize {
        self.max_parallel.unwrap_or(4)
    }

    pub fn min_age_seconds(&self, severity: Severity) -> u32 {
        let usual = self.min_release_age_days.unwrap_or(3);
        let days = match self.critical_min_release_age_days {
            Some(days) if severity == Severity::Critical => days.min(usual),
            _ => usual,
        };
        days * SECONDS_PER_DAY
    }

    pub fn opens_pulls(&self) -> bool {
        self.deliver == Delivery::PullRequest && !self.dry_run
    }
}
