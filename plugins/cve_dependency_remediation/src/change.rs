//! One sandbox and one agent, for the upgrade or for a fix.

use std::time::Duration;

use airlock_sdk::names::last_bytes;
use airlock_sdk::sandbox::{Evidence, Patch, Revision, Sandbox};
use airlock_sdk::{Error, Result};

use crate::{Work, in_phase};

/// The semaphore that lets one agent run at a time.
pub const AGENTS: &str = "agents";
/// Outside the workspace, so that it is not committed.
const NOTE: &str = "/tmp/note.md";
const TAIL_CHARACTERS: usize = 2000;

pub struct Change {
    pub patch: Option<Patch>,
    /// What the agent wrote for people; empty if nothing.
    pub note: String,
}

impl Work {
    pub fn prompt(&self, template: &str) -> String {
        let group = &self.group;
        [
            ("{package}", &group.package[..]),
            ("{ecosystem}", &group.ecosystem),
            ("{repo}", &group.repo),
            ("{note}", NOTE),
        ]
        .iter()
        .fold(template.to_owned(), |text, (name, value)| {
            text.replace(name, value)
        })
    }

    pub fn change(
        &mut self,
        revision: Revision,
        prompt: &str,
        evidence: Vec<Evidence>,
    ) -> Result<Change> {
        let sandbox = in_phase("install", || {
            let sandbox = Sandbox::create(Duration::from_secs(self.settings.timeout)).wait()?;
            sandbox.install_agent().wait().map(|()| sandbox)
        })?;
        let checkout = in_phase("setup", || {
            sandbox.check_out(&self.group.repo, revision).wait()
        })?;
        in_phase("agent", || {
            let outcome = sandbox
                .agent(
                    prompt,
                    evidence,
                    Some(self.parameters.max_spend_usd.unwrap_or(100.0)),
                )
                .wait()?;
            let (result, tail) = (&mut self.result, &outcome.output_tail);
            let start = tail
                .char_indices()
                .nth_back(TAIL_CHARACTERS - 1)
                .map_or(0, |(start, _)| start);
            result.output_tail = last_bytes(&tail[start..], self.text_bytes).to_owned();
            result.spend_usd = outcome
                .spend_usd
                .map(|dollars| dollars + result.spend_usd.unwrap_or_default());
            result
                .blocked_hosts
                .retain(|host| !outcome.blocked_hosts.contains(host));
            result.blocked_hosts.extend(outcome.blocked_hosts);
            if let Some(failure) = outcome.failure {
                return Err(Error::failed(format!(
                    "the agent failed, as {failure}{}",
                    self.blocked()
                )));
            }
            let patch = checkout
                .patch(if self.parameters.dry_run {
                    self.text_bytes as u32
                } else {
                    0
                })
                .wait()?;
            let note = match sandbox.read_file(NOTE).wait() {
                Err(Error::NotFound(_)) => Vec::new(),
                note => note?,
            };
            Ok(Change {
                patch,
                note: String::from_utf8_lossy(&note).trim().to_owned(),
            })
        })
    }

    /// The likeliest reason why an agent got nowhere.
    pub fn blocked(&self) -> String {
        match self.result.blocked_hosts.as_slice() {
            [] => String::new(),
            hosts => format!(
                "; it was kept from {} (AIRLOCK_SANDBOX_ALLOWED_HOSTS)",
                hosts.join(", ")
            ),
        }
    }
}
