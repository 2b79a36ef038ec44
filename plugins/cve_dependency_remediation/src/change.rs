//! One sandbox and one agent, for the upgrade or for a fix.

use std::time::Duration;

use airlock_sdk::names::last_bytes;
use airlock_sdk::sandbox::{Checkout, Evidence, Outcome, Patch, Revision, Sandbox};
use airlock_sdk::workflow::{self, Permit};
use airlock_sdk::{Error, Result};

use crate::work::{Work, in_phase};

/// Where the agent writes for people. It is outside the workspace, so that it is not committed.
const NOTE_PATH: &str = "/tmp/note.md";
const TAIL_CHARACTERS: usize = 2000;
const DEFAULT_MAX_SPEND_USD: f64 = 100.0;

/// What an agent has made.
pub struct Change {
    /// None if it committed nothing.
    pub patch: Option<Patch>,
    /// What it wrote for people, which may be nothing.
    pub note: String,
}

/// Waits until no other group of the run has an agent at work.
pub fn await_agents_turn() -> Result<Permit> {
    workflow::acquire("agents", 1)
}

impl Work {
    /// Fills in the placeholders that both prompts have.
    pub fn fill_prompt(&self, template: &str) -> String {
        template
            .replace("{package}", &self.group.package)
            .replace("{ecosystem}", &self.group.ecosystem)
            .replace("{repo}", &self.group.repo)
            .replace("{note}", NOTE_PATH)
    }

    /// Has an agent work on one revision of the repository, in a sandbox that is then destroyed.
    pub fn make_change(
        &mut self,
        revision: Revision,
        prompt: &str,
        evidence: Evidence,
    ) -> Result<Change> {
        let sandbox = in_phase("install", || self.sandbox_with_agent())?;
        let checkout = in_phase("setup", || {
            sandbox.check_out(&self.group.repo, revision).wait()
        })?;
        in_phase("agent", || {
            self.run_agent(&sandbox, prompt, evidence)?;
            let patch = self.take_patch(&checkout)?;
            let note = read_note(&sandbox)?;
            Ok(Change { patch, note })
        })
    }

    fn sandbox_with_agent(&self) -> Result<Sandbox> {
        let lifetime = Duration::from_secs(self.settings.timeout);
        let sandbox = Sandbox::create(lifetime).wait()?;
        sandbox.install_agent().wait()?;
        Ok(sandbox)
    }

    fn run_agent(&mut self, sandbox: &Sandbox, prompt: &str, evidence: Evidence) -> Result<()> {
        let budget = self
            .parameters
            .max_spend_usd
            .unwrap_or(DEFAULT_MAX_SPEND_USD);
        let outcome = sandbox.agent(prompt, vec![evidence], Some(budget)).wait()?;
        self.record(&outcome);
        if let Some(failure) = outcome.failure {
            let hint = self.blocked_hosts_hint();
            return Err(Error::Failed(format!(
                "the agent failed, as {failure}{hint}"
            )));
        }
        Ok(())
    }

    /// Adds to the result what an agent printed, spent and was kept from.
    fn record(&mut self, outcome: &Outcome) {
        let result = &mut self.result;
        let tail = last_characters(&outcome.output_tail, TAIL_CHARACTERS);
        result.output_tail = last_bytes(tail, self.text_bytes).to_owned();

        let spent_before = result.spend_usd.unwrap_or_default();
        result.spend_usd = outcome.spend_usd.map(|spent| spent + spent_before);

        let blocked_now = &outcome.blocked_hosts;
        result
            .blocked_hosts
            .retain(|host| !blocked_now.contains(host));
        result.blocked_hosts.extend_from_slice(blocked_now);
    }

    /// Takes what the agent committed. Only a dry run shows it, and so needs its text.
    fn take_patch(&self, checkout: &Checkout) -> Result<Option<Patch>> {
        let preview_bytes = if self.parameters.dry_run {
            self.text_bytes as u32
        } else {
            0
        };
        checkout.patch(preview_bytes).wait()
    }

    /// Gives the end of a message that names the blocked hosts, or nothing if there are none. They
    /// are the likeliest reason why an agent got nowhere.
    pub fn blocked_hosts_hint(&self) -> String {
        if self.result.blocked_hosts.is_empty() {
            return String::new();
        }
        let hosts = self.result.blocked_hosts.join(", ");
        format!("; it was kept from {hosts} (AIRLOCK_SANDBOX_ALLOWED_HOSTS)")
    }
}

fn read_note(sandbox: &Sandbox) -> Result<String> {
    match sandbox.read_file(NOTE_PATH).wait() {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim().to_owned()),
        Err(Error::NotFound(_)) => Ok(String::new()),
        Err(error) => Err(error),
    }
}

fn last_characters(text: &str, count: usize) -> &str {
    match text.char_indices().nth_back(count - 1) {
        Some((start, _)) => &text[start..],
        None => text,
    }
}
