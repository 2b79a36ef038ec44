//! What a commit's checks amount to.

use airlock_sdk::github::Check;
use airlock_sdk::names::shorten;

/// How many checks a list names before it only counts the rest.
const NAMED_CHECKS: usize = 5;

/// A commit's checks, sorted by what they say.
#[derive(Default)]
pub struct Verdict {
    pub passed: usize,
    pub pending: Vec<Check>,
    pub failed: Vec<Check>,
    /// Those that have said nothing about the commit, and never will.
    pub ignored: Vec<Check>,
}

impl Verdict {
    /// Sorts the checks. One that has waited since before `stuck_before`, in Unix seconds, will
    /// get no runner.
    pub fn of(checks: Vec<Check>, stuck_before: u64) -> Self {
        let mut verdict = Self::default();
        for check in checks {
            if is_stuck(&check, stuck_before) {
                verdict.ignored.push(check);
                continue;
            }
            if !check.is_finished {
                verdict.pending.push(check);
                continue;
            }
            match check.state.as_str() {
                "failure" | "timed_out" | "startup_failure" | "error" => verdict.failed.push(check),
                "cancelled" | "stale" | "action_required" => verdict.ignored.push(check),
                _ => verdict.passed += 1,
            }
        }
        verdict
    }

    /// Tells whether no check has said anything, or is about to.
    pub fn is_silent(&self) -> bool {
        self.passed == 0 && self.pending.is_empty() && self.failed.is_empty()
    }

    /// Sums the checks up in one line, such as `2 passed; failed: test (failure)`.
    pub fn detail(&self) -> String {
        let mut detail = format!("{} passed", self.passed);
        for (label, checks) in [
            ("failed", &self.failed),
            ("pending", &self.pending),
            ("ignored", &self.ignored),
        ] {
            if !checks.is_empty() {
                detail += &format!("; {label}: {}", names(checks).join(", "));
            }
        }
        detail
    }
}

fn is_stuck(check: &Check, stuck_before: u64) -> bool {
    // A check run and a commit status have different words for waiting.
    let waiting = match check.run_id {
        Some(_) => "queued",
        None => "pending",
    };
    check.state == waiting && check.since.is_some_and(|since| since < stuck_before)
}

/// Names the first few checks with their states, and counts the rest.
pub fn names(checks: &[Check]) -> Vec<String> {
    let mut names = Vec::new();
    for check in checks.iter().take(NAMED_CHECKS) {
        names.push(format!("{} ({})", shorten(&check.name, 60), check.state));
    }
    if checks.len() > NAMED_CHECKS {
        names.push(format!("{} more", checks.len() - NAMED_CHECKS));
    }
    names
}
