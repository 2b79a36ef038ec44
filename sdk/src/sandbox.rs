//! An isolated place for a repository, commands and a coding agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::action::Target;
use crate::bindings::airlock::handover::handover;
pub use crate::bindings::airlock::handover::handover::Terms;
use crate::bindings::airlock::sandbox::sandbox as wit;
pub use crate::bindings::airlock::sandbox::sandbox::{
    CheckoutRequest, Command, Evidence, Outcome, Patch, Revision, Task,
};
use crate::bindings::airlock::types::types::Handle;
use crate::host::{finish_call, start_call};
use crate::{Grant, Pending, Result, raw};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const CREATE: Action = Action::new("sandbox", "create", Power::Read);
    pub const INSTALL: Action = Action::new("sandbox", "install", Power::Read);
    pub const CHECKOUT: Action = Action::new("sandbox", "checkout", Power::Read);
    pub const COMMAND: Action = Action::new("sandbox", "command", Power::Exchange);
    pub const READ_FILE: Action = Action::new("sandbox", "read_file", Power::Read);
    pub const WRITE_FILE: Action = Action::new("sandbox", "write_file", Power::Read);
    pub const AGENT: Action = Action::new("sandbox", "agent", Power::Agent);
    pub const PATCH: Action = Action::new("sandbox", "patch", Power::Read);
    pub const TERMS: Action = Action::new("sandbox", "terms", Power::Read);
    pub const APPLY: Action = Action::new("sandbox", "apply", Power::Read);

    pub const ALL: &[Action] = &[
        CREATE, INSTALL, CHECKOUT, COMMAND, READ_FILE, WRITE_FILE, AGENT, PATCH, TERMS, APPLY,
    ];
}

/// Lets a phase call [`Sandbox::create`].
pub const CREATE: Grant = Grant::of(action::CREATE);
/// Lets a phase call [`Sandbox::install_agent`].
pub const INSTALL: Grant = Grant::of(action::INSTALL);
/// Lets a phase call [`Sandbox::check_out`].
pub const CHECKOUT: Grant = Grant::of(action::CHECKOUT);
/// Lets a phase call [`Sandbox::command`].
pub const COMMAND: Grant = Grant::of(action::COMMAND);
/// Lets a phase call [`Sandbox::read_file`].
pub const READ_FILE: Grant = Grant::of(action::READ_FILE);
/// Lets a phase call [`Sandbox::write_file`].
pub const WRITE_FILE: Grant = Grant::of(action::WRITE_FILE);
/// Lets a phase call [`Sandbox::agent`]. No phase may hold both this and a write to GitHub.
pub const AGENT: Grant = Grant::of(action::AGENT);
/// Lets a phase call [`Checkout::patch`].
pub const PATCH: Grant = Grant::of(action::PATCH);
/// Lets a phase call [`agent_terms`].
pub const TERMS: Grant = Grant::of(action::TERMS);
/// Lets a phase call [`Checkout::apply`].
pub const APPLY: Grant = Grant::of(action::APPLY);

/// The timeout that leaves only the sandbox's lifetime to bound a command or an agent.
const NO_TIMEOUT: u32 = u32::MAX;

/// A sandbox that belongs to this run. Dropping the value destroys the sandbox.
///
/// ```no_run
/// # use std::time::Duration;
/// # use airlock_sdk::sandbox::{Revision, Sandbox};
/// let sandbox = Sandbox::create(Duration::from_secs(600)).wait()?;
/// sandbox.check_out("acme/shop", Revision::DefaultBranch).wait()?;
/// let found = sandbox.command(r#"git grep -l -e "$1""#, ["left-pad"]).wait()?;
/// # Ok::<(), airlock_sdk::Error>(())
/// ```
#[derive(Deserialize)]
pub struct Sandbox(Handle);

/// A repository in a sandbox.
#[derive(Deserialize)]
pub struct Checkout(Handle);

/// Asks whether an agent can run and what it may spend, before any sandbox is made for it.
/// `total_budget_usd` is as for [`Sandbox::agent`].
pub fn agent_terms(total_budget_usd: Option<f64>) -> Pending<Terms> {
    let import = |total: &Option<f64>| handover::start_terms(*total);
    let call = start_call(action::TERMS, import, &total_budget_usd, &[]);
    Pending::new(call, |call| finish_call(handover::finish_terms, call))
}

impl Evidence {
    /// Makes evidence of advisories.
    pub fn cve(data: &impl Serialize) -> Result<Self> {
        Ok(Self::Cve(serde_json::to_string(data)?))
    }
}

impl Sandbox {
    /// Creates an empty sandbox. `lifetime` is at most a day, and bounds all that runs in it.
    pub fn create(lifetime: Duration) -> Pending<Self> {
        let import = |seconds: &u32| wit::start_create(*seconds);
        let call = start_call(action::CREATE, import, &raw::seconds(lifetime), &[]);
        Pending::new(call, |call| finish_call(wit::finish_create, call).map(Self))
    }

    /// Installs the operator's coding agent, unless it is there already.
    pub fn install_agent(&self) -> Pending<()> {
        let import = |sandbox: &Handle| wit::start_install(*sandbox);
        let call = start_call(action::INSTALL, import, &self.0, &[]);
        Pending::new(call, |call| finish_call(wit::finish_install, call))
    }

    /// Replaces the workspace with one commit of one of the run's repositories.
    pub fn check_out(&self, repository: &str, revision: Revision) -> Pending<Checkout> {
        let request = CheckoutRequest {
            sandbox: self.0,
            repository: repository.to_owned(),
            revision,
        };
        let targets = [Target::Repository(repository)];
        let call = start_call(action::CHECKOUT, wit::start_checkout, &request, &targets);
        Pending::new(call, |call| {
            finish_call(wit::finish_checkout, call).map(Checkout)
        })
    }

    /// Runs a script for `sh`. Pass values as `arguments`, which it sees as `"$1"` and so on.
    pub fn command(
        &self,
        script: &str,
        arguments: impl IntoIterator<Item: Into<String>>,
    ) -> Pending<Outcome> {
        let command = Command {
            sandbox: self.0,
            script: script.to_owned(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            timeout_seconds: NO_TIMEOUT,
        };
        let call = start_call(action::COMMAND, wit::start_command, &command, &[]);
        Pending::new(call, |call| finish_call(wit::finish_command, call))
    }

    /// Reads a file of at most 1 MB. A relative path starts at the workspace.
    pub fn read_file(&self, path: &str) -> Pending<Vec<u8>> {
        let file = self.file(path);
        let call = start_call(action::READ_FILE, wit::start_read_file, &file, &[]);
        Pending::new(call, |call| finish_call(wit::finish_read_file, call))
    }

    /// Writes a file, and makes the folders above it.
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> Pending<()> {
        // A test's stub gets the import's two arguments as a pair.
        let arguments = (self.file(path), content.as_ref());
        let import = |(file, content): &(wit::File, &[u8])| wit::start_write_file(file, content);
        let call = start_call(action::WRITE_FILE, import, &arguments, &[]);
        Pending::new(call, |call| finish_call(wit::finish_write_file, call))
    }

    /// Runs the coding agent, which obeys `prompt` and not `evidence`. `total_budget_usd` is for
    /// all agents of the run together.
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
            timeout_seconds: NO_TIMEOUT,
            total_budget_usd,
        };
        let call = start_call(action::AGENT, wit::start_agent, &task, &[]);
        Pending::new(call, |call| finish_call(wit::finish_agent, call))
    }

    fn file(&self, path: &str) -> wit::File {
        wit::File {
            sandbox: self.0,
            path: path.to_owned(),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        #[cfg(target_arch = "wasm32")]
        wit::destroy(self.0);
    }
}

impl Checkout {
    /// Commits a patch that this run has made, so that an agent starts from it.
    pub fn apply(&self, patch: &Patch) -> Pending<()> {
        let application = handover::Application {
            checkout: self.0,
            patch: patch.handle,
        };
        let import = |application: &handover::Application| handover::start_apply(*application);
        let call = start_call(action::APPLY, import, &application, &[]);
        Pending::new(call, |call| finish_call(handover::finish_apply, call))
    }

    /// Takes what was committed since the checkout, with its first `preview_bytes` as text. It
    /// gives None if those commits change nothing.
    pub fn patch(&self, preview_bytes: u32) -> Pending<Option<Patch>> {
        let request = wit::PatchRequest {
            checkout: self.0,
            preview_bytes,
        };
        let import = |request: &wit::PatchRequest| wit::start_patch(*request);
        let call = start_call(action::PATCH, import, &request, &[]);
        Pending::new(call, |call| finish_call(wit::finish_patch, call))
    }
}
