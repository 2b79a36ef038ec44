//! What a commit's checks amount to.

use airlock_sdk::github::Check;

#[derive(Default)]
pub struct Verdict {
    pub passed: usize,
    pub pending: Vec<Check>,
    pub failed: Vec<Check>,
    pub ignored: Vec<Check>,
}

impl Verdict {
    /// A check that has waited since before `stuck_before` will get no runner.
    pub fn of(checks: Vec<Check>, stuck_before: u64) -> Self {
        let mut verdict = Self::default();
        for check in checks {
            let is_waiting = check.state
                == if check.run_id.is_some() {
                    "queued"
                } else {
                    "pending"
                };
            match check.state.as_str() {
                _ if is_waiting && check.since.is_some_and(|since| since < stuck_before) => {
                    verdict.ignored.push(check)
                }
                _ if !check.is_finished => verdict.pending.push(check),
                "failure" | "timed_out" | "startup_failure" | "error" => verdict.failed.push(check),
                "cancelled" | "stale" | "action_required" => verdict.ignored.push(check),
                _ => verdict.passed += 1,
            }
        }
        verdict
    }

    /// No check has said anything, or is about to.
    pub fn is_silent(&self) -> bool {
        self.passed + self.pending.len() + self.failed.len() == 0
    }

    pub fn detail(&self) -> String {
        let lists = [
            ("failed", &self.failed),
            ("pending", &self.pending),
            ("ignored", &self.ignored),
        ];
        let named = lists
            .iter()
            .filter(|(_, checks)| !checks.is_empty())
            .map(|(word, checks)| format!("; {word}: {}", names(checks).join(", ")));
        format!("{} passed{}", self.passed, String::from_iter(named))
    }
}

pub fn names(checks: &[Check]) -> Vec<String> {
    let first = checks.iter().take(5).map(|check| {
        format!(
            "{} ({})",
            airlock_sdk::names::shorten(&check.name, 60),
            check.state
        )
    });
    first
        .chain((checks.len() > 5).then(|| format!("{} more", checks.len() - 5)))
        .collect()
}
