//! A status, in the colour of its tone.

use std::fmt::Display;

use askama::Template;

/// Shows a status. Each tone has a sign of its own, so colour is never the only difference.
///
/// It takes any word, as a plugin's output has statuses of its own.
#[derive(Template)]
#[template(path = "parts/badge.html")]
pub struct Badge {
    status: String,
}

impl Badge {
    pub fn of(status: impl Display) -> Self {
        Self {
            status: status.to_string(),
        }
    }

    /// Gives the CSS class that says how good the status is.
    pub fn tone(&self) -> &'static str {
        match self.status.as_str() {
            "completed" | "success" | "ready" | "allowed" | "passed" | "fixed" | "merged"
            | "active" | "ok" => "good",
            "completed_with_errors"
            | "success_with_errors"
            | "awaiting_approval"
            | "partial"
            | "budget_exhausted"
            | "failures_commented"
            | "no_checks"
            | "blocked"
            | "refused"
            | "waiting for a person"
            | "medium" => "mixed",
            "failed" | "failure" | "invalid" | "denied" | "ci_failed" | "fix_failed"
            | "timed_out" | "error" | "terminated" | "interrupted" | "stuck" | "critical"
            | "high" => "bad",
            "running" | "waiting" | "scheduled" | "fix proposed" => "busy",
            _ => "idle",
        }
    }
}
