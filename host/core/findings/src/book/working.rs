//! Notes what a plugin has done. It can neither fix a finding nor accept it.

use std::collections::BTreeSet;

use super::{Book, MAX_CAUSE_BYTES};
use crate::sighting::clean;
use crate::{EventKind, FindingId, Package, State, Turn};

const MAX_URL_BYTES: usize = 500;

/// What has come of a plugin's work on one package.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// The package.
    pub package: Package,
    /// The advisories that it concerns, by any of their names. With none it concerns them all.
    pub advisories: Vec<String>,
    /// Their new state, which must be one that needs work. With None they stay as they are.
    pub state: Option<State>,
    /// Why they are in that state.
    pub cause: String,
    /// The page of their pull request.
    pub pull_request: Option<String>,
    /// Whether an agent has had a real try at it. It counts only in a run that began one.
    pub had_agent: bool,
}

/// What the host itself knows of the run that did the work.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Effort {
    /// Whether the run has begun an agent.
    pub had_agent: bool,
    /// What its agents have cost that no finding has been charged with yet.
    pub spend_usd: f64,
    /// Whether the host has signed a receipt for it.
    pub has_receipt: bool,
}

impl Book {
    /// Finds the findings that an outcome concerns.
    pub fn concerned(&self, outcome: &Outcome) -> BTreeSet<FindingId> {
        if !outcome.advisories.is_empty() {
            return self.find(&outcome.package, &outcome.advisories);
        }
        let of_package = self
            .findings()
            .filter(|finding| finding.package.is(&outcome.package) && finding.turn() != Turn::Done);
        of_package.map(|finding| finding.id).collect()
    }

    /// Notes an outcome for one finding, which bears all of `effort`'s spend.
    ///
    /// To note the same again adds nothing to its history.
    pub fn report(&mut self, id: FindingId, outcome: &Outcome, effort: Effort) {
        let now = self.occasion.at;
        let had_agent = effort.had_agent && outcome.had_agent;
        let finding = self.edit(id);
        let before = finding.progress.clone();
        // What is only said again of a held finding must not hide why it got stuck.
        let stays_held = finding.turn() == Turn::Held
            && matches!(outcome.state, Some(State::Stuck | State::Open))
            && !had_agent;
        finding.attempted_at = Some(now);
        finding.spend_usd += effort.spend_usd;

        let pull_request = outcome.pull_request.as_ref().filter(|url| is_page(url));
        if before.state.needs_work() && !stays_held {
            if let Some(url) = pull_request {
                finding.progress.pull_request = Some(url.clone());
            }
            if let Some(state) = outcome.state.filter(|state| state.needs_work()) {
                self.enter(id, state, &outcome.cause);
                if state == State::Stuck && had_agent {
                    let progress = &mut self.edit(id).progress;
                    progress.is_paid_for = true;
                    // Only a release that this agent has not had is a reason to pay again.
                    progress.since = now;
                }
            }
        }

        let after = &self.findings[&id].progress;
        let is_news = after.state != before.state
            || after.cause != before.cause
            || after.pull_request != before.pull_request;
        let is_paid = effort.spend_usd > 0.0;
        if is_news || is_paid {
            let detail = clean(&outcome.cause, MAX_CAUSE_BYTES);
            let event = self.note(id, EventKind::Worked, &detail);
            event.pull_request = pull_request.cloned();
            event.has_receipt = effort.has_receipt;
            event.spend_usd = is_paid.then_some(effort.spend_usd);
        }
    }
}

fn is_page(url: &str) -> bool {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    is_web && url.len() <= MAX_URL_BYTES && !url.contains(char::is_control)
}
