//! The CI watch, with its fixes and comments.

use std::time::{Duration, UNIX_EPOCH};

use airlock_sdk::github::{self, Check, Checks, PullState};
use airlock_sdk::names::shorten;
use airlock_sdk::sandbox::{Evidence, Revision};
use airlock_sdk::workflow::{self, Launch};
use airlock_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::change::{AGENTS, Change};
use crate::verdict::{Verdict, names};
use crate::{Work, in_phase};

/// Polls in a row that fail, or that find nothing, after which the watch gives up.
const PATIENCE: u32 = 3;
const DETAILED_CHECKS: usize = 5;
const HEADING: &str =
    "**Automated CI triage**: an AI agent thinks that this upgrade did not cause these failures.";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    pull: u64,
    deadline: u64,
    fixes: u64,
    /// GitHub can still show it as the head just after a fix was pushed.
    fixed_commit: Option<String>,
    silent_polls: u32,
    failed_polls: u32,
}

/// A `ci_status`, if the watch is over.
type Ending = Option<&'static str>;

fn now() -> u64 {
    workflow::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl Watch {
    pub fn new(pull: u64, max_wait: u64) -> Self {
        Self {
            pull,
            deadline: now() + max_wait,
            ..Self::default()
        }
    }
}

impl Work {
    pub fn watch_ci(&mut self) -> Result<()> {
        let Some(mut watch) = self.watch.take() else {
            return Ok(());
        };
        let status = loop {
            workflow::enter("watch")?;
            if workflow::should_continue_as_new() {
                self.watch = Some(watch);
                match Launch::new(&self.parameters, self)?.continue_as_new()? {}
            }
            workflow::sleep(Duration::from_secs(
                self.settings
                    .poll
                    .min(watch.deadline.saturating_sub(now()))
                    .max(1),
            ))?;
            match self.poll(&mut watch)? {
                Some(status) => break status,
                None if now() < watch.deadline => {}
                None if watch.failed_polls > 0 => break "error",
                None if watch.silent_polls > 0 => break "no_checks",
                None => break "timed_out",
            }
        };
        (self.result.ci_status, self.result.ci_detail) =
            (status.into(), shorten(&self.result.ci_detail, 1000));
        Ok(())
    }

    fn poll(&mut self, watch: &mut Watch) -> Result<Ending> {
        let Checks { pull, checks } = match self.repository().checks(watch.pull).wait() {
            Ok(found) => found,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                (watch.failed_polls, self.result.ci_detail) =
                    (watch.failed_polls + 1, error.to_string());
                return Ok((watch.failed_polls == PATIENCE).then_some("error"));
            }
        };
        watch.failed_polls = 0;
        if pull.state != PullState::Open {
            (self.result.ci_detail, self.result.ignored_checks) =
                ("the pull request is no longer open".into(), Vec::new());
            return Ok(Some(if pull.state == PullState::Merged {
                "merged"
            } else {
                "pr_closed"
            }));
        }
        if watch.fixed_commit.as_ref() == Some(&pull.commit) {
            return Ok(None);
        }
        let verdict = Verdict::of(checks, now().saturating_sub(self.settings.stuck_after));
        (self.result.ci_detail, self.result.ignored_checks) =
            (verdict.detail(), names(&verdict.ignored));
        watch.silent_polls = if verdict.is_silent() {
            watch.silent_polls + 1
        } else {
            0
        };
        Ok(match () {
            () if verdict.is_silent() => (watch.silent_polls == PATIENCE).then_some("no_checks"),
            () if !verdict.pending.is_empty() => None,
            () if verdict.failed.is_empty() => {
                Some(if watch.fixes > 0 { "fixed" } else { "passed" })
            }
            () if watch.fixes >= self.settings.max_fixes || now() >= watch.deadline => {
                Some("ci_failed")
            }
            () => {
                (watch.fixes, watch.fixed_commit) = (watch.fixes + 1, Some(pull.commit));
                self.fix(watch, &verdict.failed).or_else(|error| {
                    self.result.ci_detail = format!("{error}; {}", self.result.ci_detail);
                    if error == Error::Cancelled {
                        Err(error)
                    } else {
                        Ok(Some("fix_failed"))
                    }
                })?
            }
        })
    }

    fn fix(&mut self, watch: &mut Watch, failed: &[Check]) -> Result<Ending> {
        let (evidence, queued_at) = (self.describe(failed)?, now());
        let _turn = workflow::acquire(AGENTS, 1)?;
        // The wait for other groups' agents is no fault of this one's CI.
        watch.deadline += now() - queued_at;
        let Change { patch, note } = self.change(
            Revision::Pull(watch.pull),
            &self.prompt(include_str!("fix.md")),
            vec![evidence],
        )?;
        if !note.is_empty() {
            in_phase("comment", || {
                self.repository()
                    .comment(watch.pull, HEADING, &shorten(&note, 20_000))
                    .wait()
            })?;
        }
        match patch {
            Some(patch) => {
                let message = format!("Adapt to the new version of {}", self.group.package);
                in_phase("push", || {
                    github::publish(&patch, &self.result.branch_name, &message).wait()
                })
                .map(|_| None)
            }
            None if note.is_empty() => Err(Error::failed(
                "the agent neither committed a fix nor explained the failures",
            )),
            None => Ok(Some("failures_commented")),
        }
    }

    /// Even a check's name is an outsider's text.
    fn describe(&self, failed: &[Check]) -> Result<Evidence> {
        let mut text = String::new();
        for (position, check) in failed.iter().enumerate().take(200) {
            text += &format!(
                "## {} ({})\n{}\n",
                check.name, check.state, check.description
            );
            match check
                .run_id
                .filter(|_| position < DETAILED_CHECKS)
                .map(|id| self.repository().check_details(id).wait())
            {
                Some(Ok(details)) => {
                    text += &format!(
                        "{}\n{}\n{}\nThe end of its log:\n{}\n\n",
                        details.summary,
                        details.text,
                        details.annotations.join("\n"),
                        details.log_tail
                    )
                }
                Some(Err(Error::Cancelled)) => return Err(Error::Cancelled),
                Some(Err(error)) => text += &format!("Its details cannot be read: {error}\n\n"),
                None => {}
            }
        }
        Ok(Evidence::Ci(text))
    }
}
