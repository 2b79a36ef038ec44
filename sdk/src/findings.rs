//! The ledger's findings in the run's repositories.
//!
//! A plugin can read them, say what has come of its work on them, and report flaws as a source of
//! its own. It can accept none, and can close only its own.
//!
//! ```no_run
//! use airlock_sdk::findings::{self, State};
//!
//! let mut outcomes = Vec::new();
//! for finding in findings::read_all("acme/shop", &[])? {
//!     if finding.state == State::NoFix {
//!         outcomes.push(finding.outcome(State::Waiting, "its maintainers have been asked"));
//!     }
//! }
//! findings::update("acme/shop", outcomes).wait()?;
//! # Ok::<(), airlock_sdk::Error>(())
//! ```

use crate::action::Target;
use crate::bindings::airlock::findings::findings as wit;
pub use crate::bindings::airlock::findings::findings::{
    Changes, Finding, Outcome, Page, Query, Report, Sighting, State, Update,
};
use crate::host::{finish_call, start_call};
use crate::{Grant, Pending, Result};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const READ: Action =
        Action::new("findings", "read", Power::Read).granted_by("findings::READ");
    pub const UPDATE: Action =
        Action::new("findings", "update", Power::Exchange).granted_by("findings::UPDATE");
    pub const REPORT: Action =
        Action::new("findings", "report", Power::Exchange).granted_by("findings::REPORT");

    pub const ALL: &[Action] = &[READ, UPDATE, REPORT];
}

/// Lets a phase read findings.
pub const READ: Grant = Grant::of(action::READ);
/// Lets a phase say what has come of its work on findings.
pub const UPDATE: Grant = Grant::of(action::UPDATE);
/// Lets a phase report flaws, and take its own reports back.
pub const REPORT: Grant = Grant::of(action::REPORT);

/// Reads a page of a repository's findings whose numbers follow `after`. With `packages`, it gives
/// only theirs.
pub fn read(repository: &str, packages: &[String], after: u64) -> Pending<Page> {
    let query = Query {
        repository: repository.to_owned(),
        packages: packages.to_vec(),
        after,
    };
    let targets = [Target::Repository(repository)];
    let call = start_call(action::READ, wit::start_read, &query, &targets);
    Pending::new(call, |call| finish_call(wit::finish_read, call))
}

/// Reads every page.
pub fn read_all(repository: &str, packages: &[String]) -> Result<Vec<Finding>> {
    let mut all: Vec<Finding> = Vec::new();
    loop {
        let after = all.last().map_or(0, |last| last.id);
        let page = read(repository, packages, after).wait()?;
        all.extend(page.findings);
        if !page.more {
            return Ok(all);
        }
    }
}

/// Notes what has come of the run's work, and counts the findings that this concerns.
///
/// They share what the run's agents have cost since its last update. One that is stuck and
/// `had_agent` is held from then on.
pub fn update(repository: &str, outcomes: Vec<Outcome>) -> Pending<u32> {
    let update = Update {
        repository: repository.to_owned(),
        outcomes,
    };
    let targets = [Target::Repository(repository)];
    let call = start_call(action::UPDATE, wit::start_update, &update, &targets);
    Pending::new(call, |call| finish_call(wit::finish_update, call))
}

impl Report {
    /// Reports these flaws, as the source `plugin:NAME`.
    pub fn send(&self) -> Pending<Changes> {
        let targets = [Target::Repository(&self.repository)];
        let call = start_call(action::REPORT, wit::start_report, self, &targets);
        Pending::new(call, |call| finish_call(wit::finish_report, call))
    }
}

impl Finding {
    /// Makes the outcome that puts just this finding into a state.
    pub fn outcome(&self, state: State, cause: &str) -> Outcome {
        Outcome {
            ecosystem: self.ecosystem.clone(),
            package: self.package.clone(),
            advisories: self.advisories.clone(),
            state: Some(state),
            cause: cause.to_owned(),
            pull_request: None,
            had_agent: false,
        }
    }
}
