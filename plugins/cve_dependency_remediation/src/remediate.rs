//! From the guard to the pull request.

use airlock_sdk::github::{self, Pull};
use airlock_sdk::names::shorten;
use airlock_sdk::sandbox::{Evidence, Patch, Revision};
use airlock_sdk::{Error, Result};

use crate::change::await_agents_turn;
use crate::guard::{Decision, KEY_LABEL};
use crate::output::Status;
use crate::watch::Watch;
use crate::work::{Work, in_phase};

const MAX_DESCRIPTION_BYTES: usize = 15_000;

/// The words of a pull request.
struct PullText {
    title: String,
    body: String,
}

impl Work {
    /// Has an agent upgrade the package and opens a pull request, unless the guard skips the group.
    pub fn remediate(&mut self) -> Result<Status> {
        // Held until the pull request is open, so that the next guard counts it.
        let _turn = await_agents_turn()?;
        if let Decision::Skip { reason } = in_phase("guard", || self.guard())? {
            self.result.reason = Some(reason);
            return Ok(Status::Skipped);
        }

        let base = Revision::Branch(self.result.base_branch.clone());
        let advisories = Evidence::cve(&self.group.rows)?;
        let change = self.make_change(base, &self.upgrade_prompt(), advisories)?;
        let Some(patch) = change.patch else {
            let hint = self.blocked_hosts_hint();
            return Err(Error::Failed(format!(
                "agent phase: the agent committed nothing{hint}"
            )));
        };
        if self.parameters.dry_run {
            self.result.patch = Some(patch.preview);
            return Ok(Status::Completed);
        }

        let text = self.pull_text(&change.note);
        let pull = in_phase("push", || self.propose(&patch, &text))?;
        if self.settings.max_wait > 0 {
            self.watch = Some(Watch::new(pull.number, self.settings.max_wait));
        }
        self.result.pr_url = Some(pull.url);
        Ok(Status::Completed)
    }

    fn upgrade_prompt(&self) -> String {
        let target = match &self.group.version {
            Some(version) => format!(
                "Version {version} is the lowest that has every fix that the advisories name."
            ),
            None => "The advisories name no fixed version, so look for one in the registry.".into(),
        };
        let prompt = self.fill_prompt(include_str!("upgrade.md"));
        prompt.replace("{target}", &target)
    }

    /// Words the pull request from the agent's note, whose first line is the title.
    fn pull_text(&self, note: &str) -> PullText {
        let (first_line, rest) = note.split_once('\n').unwrap_or((note, ""));
        let title = match first_line.trim_start_matches('#').trim() {
            "" => format!("Bump {}", self.group.package),
            title => title.to_owned(),
        };
        let description = shorten(rest.trim(), MAX_DESCRIPTION_BYTES);
        let key = &self.group.key;
        let body = format!("{description}\n\n---\nAn AI agent wrote this change. {KEY_LABEL}{key}");
        PullText { title, body }
    }

    /// Pushes the patch, and opens its pull request.
    fn propose(&self, patch: &Patch, text: &PullText) -> Result<Pull> {
        let base = &self.result.base_branch;
        let branch = &self.result.branch_name;
        self.repository().fork(base).wait()?;
        github::publish(patch, branch, &text.title).wait()?;
        self.repository()
            .open_pull(branch, base, &text.title, &text.body)
            .wait()
    }
}
