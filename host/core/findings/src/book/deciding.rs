//! What people decide of findings, and what ends a wait.

use super::{Book, MAX_CAUSE_BYTES};
use crate::sighting::clean;
use crate::{Acceptance, EventKind, FindingId, State};

impl Book {
    /// Accepts a finding, unless it is fixed or accepted on just these terms.
    pub fn accept(&mut self, id: FindingId, acceptance: &Acceptance) {
        let acceptance = Acceptance {
            reason: clean(&acceptance.reason, MAX_CAUSE_BYTES),
            ..acceptance.clone()
        };
        let has_same_terms = |earlier: &Acceptance| {
            earlier.reason == acceptance.reason
                && earlier.until == acceptance.until
                && earlier.justification == acceptance.justification
        };
        let Some(progress) = self.get(id).map(|finding| &finding.progress) else {
            return;
        };
        if progress.state == State::Fixed || progress.acceptance.iter().any(has_same_terms) {
            return;
        }
        let detail = match acceptance.until {
            Some(day) => format!("until {day}: {}", acceptance.reason),
            None => acceptance.reason.clone(),
        };
        self.enter(id, State::Accepted, &acceptance.reason);
        self.edit(id).progress.acceptance = Some(acceptance);
        self.note(id, EventKind::Accepted, &detail);
    }

    /// Has a finding tried again as if it were new, for a reason. That ends an acceptance too.
    ///
    /// One that is fixed, or that nothing has been done about, stays as it is.
    pub fn release(&mut self, id: FindingId, reason: &str) {
        let Some(finding) = self.get(id) else {
            return;
        };
        let progress = &finding.progress;
        let is_untouched =
            matches!(progress.state, State::Open | State::NoFix) && finding.attempted_at.is_none();
        if progress.state != State::Fixed && !is_untouched {
            self.start_over(id);
            self.note(id, EventKind::Released, reason);
        }
    }

    /// Releases a finding if its acceptance has run out.
    pub fn end_acceptance(&mut self, id: FindingId) {
        let acceptance = self
            .get(id)
            .and_then(|finding| finding.progress.acceptance.as_ref());
        let end = acceptance.and_then(Acceptance::expires_at);
        if end.is_some_and(|end| end <= self.occasion.at) {
            self.release(id, "its acceptance has run out");
        }
    }
}
