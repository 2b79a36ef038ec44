//! Where a finding stands.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

airlock_types::spelled_enum! {
    /// Where a finding stands.
    pub enum State {
        /// It is there, and no fix is under way.
        Open = "open",
        /// A pull request fixes it.
        FixProposed = "fix_proposed",
        /// Nothing more happens until a person acts.
        Waiting = "waiting",
        /// A fix was tried and failed.
        Stuck = "stuck",
        /// No release fixes it yet.
        NoFix = "no_fix",
        /// A person has decided to live with it.
        Accepted = "accepted",
        /// A scan of the default branch, or its source, says that it is gone.
        Fixed = "fixed",
    }
}

impl State {
    /// All states. Those that [need work](Self::needs_work) come first.
    pub const ALL: [Self; 7] = [
        Self::Open,
        Self::FixProposed,
        Self::Waiting,
        Self::Stuck,
        Self::NoFix,
        Self::Accepted,
        Self::Fixed,
    ];

    /// Tells whether it is neither fixed nor accepted.
    pub fn needs_work(self) -> bool {
        !matches!(self, Self::Accepted | Self::Fixed)
    }

    /// Lists the states that need work.
    pub fn unresolved() -> Vec<Self> {
        Self::ALL
            .into_iter()
            .filter(|state| state.needs_work())
            .collect()
    }

    /// Gives its name in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::FixProposed => "fix proposed",
            Self::Waiting => "waiting for a person",
            Self::NoFix => "no fix yet",
            other => other.as_str(),
        }
    }
}

airlock_types::spelled_enum! {
    /// OpenVEX's reasons why a product is not affected.
    pub enum Justification {
        /// The package is not in the product.
        ComponentNotPresent = "component_not_present",
        /// The package is, but not its flawed code.
        CodeNotPresent = "vulnerable_code_not_present",
        /// The flawed code never runs.
        NotInExecutePath = "vulnerable_code_not_in_execute_path",
        /// No attacker can steer the flawed code.
        NotControlled = "vulnerable_code_cannot_be_controlled_by_adversary",
        /// The product has a defence that cannot be turned off.
        Mitigated = "inline_mitigations_already_exist",
    }
}

impl Justification {
    /// All reasons.
    pub const ALL: [Self; 5] = [
        Self::ComponentNotPresent,
        Self::CodeNotPresent,
        Self::NotInExecutePath,
        Self::NotControlled,
        Self::Mitigated,
    ];
}

/// A person's decision to leave a finding as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// Who decided.
    pub by: String,
    /// Why.
    pub reason: String,
    /// Its last day, in UTC. Only a statement that the repository is not affected has none.
    #[schemars(with = "Option<String>")]
    pub until: Option<NaiveDate>,
    /// Why the repository is not affected at all, if that is the decision.
    pub justification: Option<Justification>,
    /// Whether it came from an OpenVEX document, so that a later one may take it back.
    pub is_imported: bool,
}

impl Acceptance {
    /// Gives the moment from which it no longer holds.
    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        let day_after = self.until?.succ_opt()?;
        Some(day_after.and_time(NaiveTime::MIN).and_utc())
    }
}

impl std::fmt::Display for Acceptance {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "by {}", self.by)?;
        if let Some(day) = self.until {
            write!(formatter, " until {day}")?;
        }
        write!(formatter, ": {}", self.reason)
    }
}

/// How far the work on a finding has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Its state.
    pub state: State,
    /// Why it is in that state, or who it waits for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// When it came into that state.
    pub since: DateTime<Utc>,
    /// The decision, while it is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
    /// The page of its newest pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Whether it got stuck in a run that had an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paid_for: bool,
}

impl Progress {
    pub(crate) fn begun(now: DateTime<Utc>) -> Self {
        Self {
            state: State::Open,
            cause: String::new(),
            since: now,
            acceptance: None,
            pull_request: None,
            is_paid_for: false,
        }
    }

    /// Ranks it against that of a finding which has turned out to be the same.
    pub(crate) fn weight(&self) -> u8 {
        match self.state {
            State::Fixed => 0,
            State::Open | State::NoFix => 1,
            State::FixProposed | State::Waiting | State::Stuck => 2,
            State::Accepted => 3,
        }
    }
}
