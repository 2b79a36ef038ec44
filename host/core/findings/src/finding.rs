//! One flaw in one package of one repository.

use std::collections::BTreeMap;

use airlock_types::Origin;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Facts, Package, Progress, Source, State};

/// A finding's number. None is given twice.
pub type FindingId = i64;

/// One advisory for one package of one repository, whatever its aliases and its sources.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its number.
    pub id: FindingId,
    /// The repository's name, in lower case.
    pub repo: String,
    /// The package.
    pub package: Package,
    /// What its sources say, taken together. A fixed one keeps their last word.
    pub facts: Facts,
    /// What each source that still reports it says. They are boxed, as a map has room for eleven.
    pub accounts: BTreeMap<Source, Box<Account>>,
    /// The sources that have reported it since it was last opened.
    pub sources: Vec<Source>,
    /// What the operator's feeds say of it.
    #[serde(default)]
    pub rating: Rating,
    /// How far the work on it has come.
    pub progress: Progress,
    /// When it was opened, or last reopened.
    pub opened_at: DateTime<Utc>,
    /// When a plugin last reported on it, unless it has been released for another try since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempted_at: Option<DateTime<Utc>>,
    /// What agents have cost for it since it was last opened.
    #[serde(default)]
    pub spend_usd: f64,
    /// The findings that turned out to be this one, and whose history is part of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absorbed: Vec<FindingId>,
    /// How many events it has had.
    pub events: u32,
}

/// What one source says of a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// Its last word.
    pub facts: Facts,
    /// Whether a scan of the default branch has since shown that to be outdated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_overruled: bool,
}

/// What the feeds of exploits say of an advisory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rating {
    /// Whether it is known to be exploited.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_exploited: bool,
    /// Its EPSS probability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epss: Option<f64>,
}

airlock_types::spelled_enum! {
    /// What a run that works findings off has to do with one.
    pub enum Turn {
        /// It is to be fixed, or its pull request looked after.
        Due = "due",
        /// It is stuck, and an agent has been paid for it.
        Held = "held",
        /// It needs no more work, but its pull request may still be open.
        Closing = "closing",
        /// Nothing.
        Done = "done",
    }
}

impl Finding {
    /// Tells whether a source or a feed knows it to be exploited.
    pub fn is_exploited(&self) -> bool {
        self.rating.is_exploited || self.facts.is_exploited
    }

    /// Gives its EPSS probability. The operator's feed counts before any source.
    pub fn epss(&self) -> Option<f64> {
        self.rating.epss.or(self.facts.epss)
    }

    /// Ranks it: by being exploited, then by EPSS in whole percent, and then by severity.
    pub fn urgency(&self) -> u32 {
        // The small addition keeps 0.29 from being 28%.
        let percent = (self.epss().unwrap_or_default() * 100.0 + 1e-9) as u32;
        u32::from(self.is_exploited()) * 10_000 + percent * 10 + self.facts.severity as u32
    }

    /// Says what a run has to do with it.
    pub fn turn(&self) -> Turn {
        let progress = &self.progress;
        if progress.state == State::Stuck && progress.is_paid_for {
            return Turn::Held;
        }
        if progress.state.needs_work() {
            return Turn::Due;
        }
        let is_seen_to = self.attempted_at.is_some_and(|at| at >= progress.since);
        match progress.pull_request {
            Some(_) if !is_seen_to => Turn::Closing,
            _ => Turn::Done,
        }
    }

    /// Says who had a say in its repository's name.
    pub fn origin(&self) -> Origin {
        if self.sources.iter().all(Source::is_plugin) {
            return Origin::Plugin;
        }
        Origin::Operator
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.accounts.values().any(|account| !account.is_overruled)
    }

    /// Takes its sources' accounts together. It keeps every name that it has ever had.
    pub(crate) fn sum_up(&mut self) {
        let mut facts = Facts::named(std::mem::take(&mut self.facts.names));
        for (source, account) in &self.accounts {
            if account.is_overruled {
                continue;
            }
            facts.absorb(&account.facts);
            if !self.sources.contains(source) {
                self.sources.push(source.clone());
            }
        }
        self.facts = Facts {
            basis: Vec::new(),
            ..facts
        };
    }
}
