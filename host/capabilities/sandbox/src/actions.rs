//! What a phase can be granted, and how often each call may be begun.

use std::time::Duration;

use airlock_policy::{Action, Power};
use airlock_types::{Execution, Permission};

use crate::{MAX_LIFETIME, NAME};

/// Longer than any job. A job keeps its own time, so that what it printed comes back.
const TIMEOUT: Duration = MAX_LIFETIME.saturating_add(Duration::from_secs(600));

/// For a call that costs money, or whose effect the host does not know.
const ONCE: u32 = 1;
const A_FEW_TIMES: u32 = 3;
/// For a call that is harmless to repeat, and may follow an agent's session that was paid for.
const THROUGH_AN_OUTAGE: u32 = Execution::attempts_to_outlast(Duration::from_secs(15 * 60));

/// Describes an action that reaches only the sandbox's own files.
const fn action(name: &'static str, attempts: u32) -> Action {
    Action {
        capability: NAME,
        name,
        power: Power::Read,
        reaches: "the files in its sandboxes",
        credential: None,
        permission: Permission::WorkflowsWrite,
        may_stay_pending: false,
        execution: Execution {
            quick: false,
            attempts,
            timeout: TIMEOUT,
        },
    }
}

pub const CREATE: Action = action("create", A_FEW_TIMES);
pub const INSTALL: Action = action("install", A_FEW_TIMES);
pub const READ_FILE: Action = action("read_file", THROUGH_AN_OUTAGE);
pub const WRITE_FILE: Action = action("write_file", A_FEW_TIMES);
pub const PATCH: Action = action("patch", THROUGH_AN_OUTAGE);
pub const APPLY: Action = action("apply", ONCE);

pub const TERMS: Action = Action {
    reaches: "what the run's agents may spend",
    ..action("terms", THROUGH_AN_OUTAGE)
};

pub const CHECK_OUT: Action = Action {
    reaches: "the contents of its repositories",
    // An approval shows this name. Only the forge reads the setting.
    credential: Some("REMEDIATION_GITHUB_TOKEN"),
    ..action("checkout", THROUGH_AN_OUTAGE)
};

pub const COMMAND: Action = Action {
    power: Power::Exchange,
    reaches: "the hosts in AIRLOCK_SANDBOX_ALLOWED_HOSTS",
    ..action("command", ONCE)
};

pub const AGENT: Action = Action {
    power: Power::Agent,
    reaches: "the coding agent's model, the private registries, \
              and the hosts in AIRLOCK_SANDBOX_ALLOWED_HOSTS",
    credential: Some("SANDBOX_AGENT_API_KEY"),
    ..action("agent", ONCE)
};
