//! The `sandbox` capability. What isolates a sandbox is its backend's business; this crate decides
//! what runs there, and with which credential.

mod agent;
mod capability;
mod commands;
mod host;
mod smoke;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use airlock_git::Forge;
use airlock_machines::Backend;
use airlock_machines::local::LazyEgress;
use airlock_policy::{Action, Power};
use airlock_store::Store;
use airlock_types::{Execution, Permission, Secrets};

pub use agent::{AgentSettings, Cli, KeyHolders, KeySource, Remote};

const NAME: &str = "sandbox";
const PERMISSION: Permission = Permission::WorkflowsWrite;
/// The credential that an approval of `checkout` shows. Only the forge reads it.
const TOKEN_SETTING: &str = "REMEDIATION_GITHUB_TOKEN";
const SANDBOX: &str = "sandbox";
const CHECKOUT: &str = "checkout";
const MAX_LIFETIME: Duration = Duration::from_secs(86_400);

const OWN_FILES: &str = "the files in its sandboxes";
const HOSTS: &str = "the hosts in AIRLOCK_SANDBOX_ALLOWED_HOSTS";

/// A job keeps its own time, so that what it printed comes back.
const fn action(
    name: &'static str,
    power: Power,
    reaches: &'static str,
    credential: Option<&'static str>,
    attempts: u32,
) -> Action {
    let execution = Execution {
        quick: false,
        attempts,
        timeout: MAX_LIFETIME.saturating_add(Duration::from_secs(600)),
    };
    Action {
        capability: NAME,
        name,
        power,
        reaches,
        credential,
        permission: PERMISSION,
        may_stay_pending: false,
        execution,
    }
}

const CREATE: Action = action("create", Power::Read, OWN_FILES, None, 3);
const INSTALL: Action = action("install", Power::Read, OWN_FILES, None, 3);
const CHECK_OUT: Action = action(
    "checkout",
    Power::Read,
    "the contents of its repositories",
    Some(TOKEN_SETTING),
    3,
);
const COMMAND: Action = action("command", Power::Exchange, HOSTS, None, 1);
const READ_FILE: Action = action("read_file", Power::Read, OWN_FILES, None, 3);
const WRITE_FILE: Action = action("write_file", Power::Read, OWN_FILES, None, 3);
const AGENT: Action = action(
    "agent",
    Power::Agent,
    "the coding agent's model, the private registries, and the hosts in AIRLOCK_SANDBOX_ALLOWED_HOSTS",
    Some("SANDBOX_AGENT_API_KEY"),
    1,
);
const PATCH: Action = action("patch", Power::Read, OWN_FILES, None, 3);

pub struct Sandboxes {
    pub agent: AgentSettings,
    /// For every sandbox, such as the address of a mirror.
    pub variables: Vec<(String, String)>,
    pub backend: Arc<dyn Backend>,
    /// Set if the backend is E2B.
    pub remote: Option<Remote>,
    pub egress: LazyEgress,
    pub forge: Arc<dyn Forge>,
    pub store: Store,
    pub secrets: Secrets,
}

airlock_engine::actions! {
    enum SandboxAction {
        Create => CREATE,
        Install => INSTALL,
        CheckOut => CHECK_OUT,
        Command => COMMAND,
        ReadFile => READ_FILE,
        WriteFile => WRITE_FILE,
        Agent => AGENT,
        Patch => PATCH,
    }
}
