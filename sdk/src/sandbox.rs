//! An isolated place for a repository, commands and a coding agent.

use std::time::Duration;

use serde::Serialize;

use crate::bindings::airlock::sandbox::sandbox as wit;
pub use crate::bindings::airlock::sandbox::sandbox::{
    CheckoutRequest, Command, Evidence, Outcome, Patch, Revision, Task,
};
use crate::pending::start_call;
use crate::{Grant, Pending, Result};

/// For [`Sandbox::create`].
pub const CREATE: Grant = Grant::plain("sandbox", "create");
/// For [`Sandbox::install_agent`].
pub const INSTALL: Grant = Grant::plain("sandbox", "install");
/// For [`Sandbox::check_out`].
pub const CHECKOUT: Grant = Grant::plain("sandbox", "checkout");
/// For [`Sandbox::command`].
pub const COMMAND: Grant = Grant::plain("sandbox", "command");
/// For [`Sandbox::read_file`].
pub const READ_FILE: Grant = Grant::plain("sandbox", "read_file");
/// For [`Sandbox::write_file`].
pub const WRITE_FILE: Grant = Grant::plain("sandbox", "write_file");
/// For [`Sandbox::agent`]. No phase may hold both this and a write to GitHub.
pub const AGENT: Grant = Grant::plain("sandbox", "agent");
/// For [`Checkout::patch`].
pub const PATCH: Grant = Grant::plain("sandbox", "patch");

/// Dropping it destroys it.
///
/// ```no_run
/// # use std::time::Duration;
/// # use airlock_sdk::sandbox::{Revision, Sandbox};
/// let sandbox = Sandbox::create(Duration::from_secs(600)).wait()?;
/// sandbox.check_out("acme/shop", Revision::DefaultBranch).wait()?;
/// let found = sandbox.command(r#"git grep -l -e "$1""#, ["left-pad"]).wait()?;
/// # Ok::<(), airlock_sdk::Error>(())
/// ```
#[derive(serde::Deserialize)]
pub struct Sandbox(u32);

/// A repository in a sandbox.
#[derive(serde::Deserialize)]
pub struct Checkout(u32);

impl Evidence {
    /// Advisories.
    pub fn cve(data: &impl Serialize) -> Result<Self> {
        Ok(Self::Cve(serde_json::to_string(data)?))
    }
}

impl Sandbox {
    /// `lifetime` is at most a day, and bounds all that runs in it.
    pub fn create(lifetime: Duration) -> Pending<Self> {
        let seconds = lifetime.as_secs().try_into().unwrap_or(u32::MAX);
        start_call!(
            "sandbox.create",
            |seconds: &u32| wit::start_create(*seconds),
            |call| wit::finish_create(call).map(Self),
            seconds
        )
    }

    /// Does nothing if the operator's agent is there already.
    pub fn install_agent(&self) -> Pending<()> {
        start_call!(
            "sandbox.install",
            |sandbox: &u32| wit::start_install(*sandbox),
            wit::finish_install,
            self.0
        )
    }

    /// Replaces the workspace with one commit of one of the run's repositories.
    pub fn check_out(&self, repository: &str, revision: Revision) -> Pending<Checkout> {
        let request = CheckoutRequest {
            sandbox: self.0,
            repository: repository.to_owned(),
            revision,
        };
        start_call!("sandbox.checkout", wit::start_checkout, |call| wit::finish_checkout(call).map(Checkout), request, Repository: repository)
    }

    /// Runs a script for `sh`. Pass values as `arguments`, which it sees as `"$1"` and so on.
    pub fn command(
        &self,
        script: &str,
        arguments: impl IntoIterator<Item: Into<String>>,
    ) -> Pending<Outcome> {
        let arguments = arguments.into_iter().map(Into::into).collect();
        let command = Command {
            sandbox: self.0,
            script: script.to_owned(),
            arguments,
            timeout_seconds: u32::MAX,
        };
        start_call!(
            "sandbox.command",
            wit::start_command,
            wit::finish_command,
            command
        )
    }

    /// At most 1 MB. A relative path starts at the workspace.
    pub fn read_file(&self, path: &str) -> Pending<Vec<u8>> {
        start_call!(
            "sandbox.read_file",
            wit::start_read_file,
            wit::finish_read_file,
            wit::File {
                sandbox: self.0,
                path: path.to_owned()
            }
        )
    }

    /// Makes the folders above it too.
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> Pending<()> {
        let request = (
            wit::File {
                sandbox: self.0,
                path: path.to_owned(),
            },
            content.as_ref(),
        );
        start_call!(
            "sandbox.write_file",
            |(file, content): &(wit::File, &[u8])| wit::start_write_file(file, content),
            wit::finish_write_file,
            request
        )
    }

    /// The agent obeys `prompt` and not `evidence`. `total_budget_usd` is for all agents of the run.
    pub fn agent(
        &self,
        prompt: &str,
        evidence: Vec<Evidence>,
        total_budget_usd: Option<f64>,
    ) -> Pending<Outcome> {
        let task = Task {
            sandbox: self.0,
            prompt: prompt.to_owned(),
            evidence,
            timeout_seconds: u32::MAX,
            total_budget_usd,
        };
        start_call!("sandbox.agent", wit::start_agent, wit::finish_agent, task)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        #[cfg(target_arch = "wasm32")]
        wit::destroy(self.0);
    }
}

impl Checkout {
    /// What was committed since, with the first `preview_bytes` of it as text. None if that changes nothing.
    pub fn patch(&self, preview_bytes: u32) -> Pending<Option<Patch>> {
        let request = wit::PatchRequest {
            checkout: self.0,
            preview_bytes,
        };
        start_call!(
            "sandbox.patch",
            |request: &wit::PatchRequest| wit::start_patch(*request),
            wit::finish_patch,
            request
        )
    }
}
