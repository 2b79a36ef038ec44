//! What a run can be asked for. The doc comments of the fields are part of the plugin's schema.

use airlock_sdk::dependencies::Severity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SECONDS_PER_DAY: u32 = 86_400;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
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
    pub fn max_open_prs(self) -> usize {
        self.max_open_prs.unwrap_or(10)
    }

    pub fn max_spend_usd(self) -> f64 {
        self.max_spend_usd.unwrap_or(100.0)
    }

    pub fn max_parallel(self) -> usize {
        self.max_parallel.unwrap_or(4)
    }

    pub fn min_age_seconds(self, severity: Severity) -> u32 {
        let usual = self.min_release_age_days.unwrap_or(3);
        let days = match self.critical_min_release_age_days {
            Some(days) if severity == Severity::Critical => days.min(usual),
            _ => usual,
        };
        days * SECONDS_PER_DAY
    }

    pub fn opens_pulls(self) -> bool {
        self.deliver == Delivery::PullRequest && !self.dry_run
    }
}
