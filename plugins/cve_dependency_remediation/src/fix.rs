//! An agent's attempt at the checks that have failed.

use airlock_sdk::github::{self, Check};
use airlock_sdk::names::shorten;
use airlock_sdk::sandbox::{Evidence, Patch, Revision};
use airlock_sdk::{Error, Result};

use crate::work::{Work, in_phase};

/// How many failed checks the agent is told of.
const LISTED_CHECKS: usize = 200;
/// How many of those come with their details and logs.
const DETAILED_CHECKS: usize = 5;
const MAX_COMMENT_BYTES: usize = 20_000;
const COMMENT_HEADING: &str =
    "**Automated CI triage**: an AI agent thinks that this upgrade did not cause these failures.";

/// What an agent did about the failures.
pub enum Fix {
    /// It committed a fix, which is on the pull request.
    Pushed,
    /// It found nothing to fix, and its reasons are on the pull request.
    OnlyCommented,
}

impl Work {
    /// Has an agent look at the failures of a pull request, and publishes its note and its patch.
    pub fn fix(&mut self, pull: u64, failures: Evidence) -> Result<Fix> {
        let prompt = self.fill_prompt(include_str!("fix.md"));
        let change = self.make_change(Revision::Pull(pull), &prompt, failures)?;
        let has_note = !change.note.is_empty();
        if has_note {
            in_phase("comment", || self.comment(pull, &change.note))?;
        }
        match change.patch {
            Some(patch) => {
                in_phase("push", || self.push_fix(&patch))?;
                Ok(Fix::Pushed)
            }
            None if has_note => Ok(Fix::OnlyCommented),
            None => Err(Error::failed(
                "the agent neither committed a fix nor explained the failures",
            )),
        }
    }

    fn comment(&self, pull: u64, note: &str) -> Result<()> {
        let text = shorten(note, MAX_COMMENT_BYTES);
        self.repository()
            .comment(pull, COMMENT_HEADING, &text)
            .wait()?;
        Ok(())
    }

    fn push_fix(&self, patch: &Patch) -> Result<()> {
        let message = format!("Adapt to the new version of {}", self.group.package);
        github::publish(patch, &self.result.branch_name, &message).wait()?;
        Ok(())
    }

    /// Describes the failed checks for the agent. All of it is evidence, since even a check's name
    /// is an outsider's text.
    pub fn describe_failures(&self, failed: &[Check]) -> Result<Evidence> {
        let mut text = String::new();
        for (position, check) in failed.iter().take(LISTED_CHECKS).enumerate() {
            text += &format!(
                "## {} ({})\n{}\n",
                check.name, check.state, check.description
            );
            if position < DETAILED_CHECKS
                && let Some(run_id) = check.run_id
            {
                text += &self.describe_check_run(run_id)?;
            }
        }
        Ok(Evidence::Ci(text))
    }

    fn describe_check_run(&self, run_id: u64) -> Result<String> {
        match self.repository().check_details(run_id).wait() {
            Ok(details) => Ok(format!(
                "{}\n{}\n{}\nThe end of its log:\n{}\n\n",
                details.summary,
                details.text,
                details.annotations.join("\n"),
                details.log_tail
            )),
            Err(Error::Cancelled) => Err(Error::Cancelled),
            Err(error) => Ok(format!("Its details cannot be read: {error}\n\n")),
        }
    }
}
