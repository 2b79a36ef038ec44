//! What a phase can be granted.

use std::time::Duration;

use airlock_policy::{Action, Power};
use airlock_types::{Execution, Permission};

use crate::NAME;

/// The longest that a resolver's sandbox may live.
pub const MAX_LIFETIME: Duration = Duration::from_secs(86_400);
/// The outage that a call outlasts. Each is harmless to repeat, and may follow a paid session.
const OUTAGE: Duration = Duration::from_secs(15 * 60);

const fn read(name: &'static str) -> Action {
    Action {
        capability: NAME,
        name,
        power: Power::Read,
        reaches: "the contents of its repositories",
        // An approval shows this name. Only the forge reads the setting.
        credential: Some("REMEDIATION_GITHUB_TOKEN"),
        permission: Permission::WorkflowsWrite,
        may_stay_pending: false,
        execution: Execution {
            quick: false,
            attempts: Execution::attempts_to_outlast(OUTAGE),
            timeout: MAX_LIFETIME.saturating_add(Duration::from_secs(3600)),
        },
    }
}

pub const LIST: Action = read("list");
pub const ASSESS: Action = read("assess");
pub const PROVE: Action = read("prove");
pub const ATTEST: Action = read("attest");

pub const RESOLVE: Action = Action {
    // A repository can steer its package manager as it can an agent.
    power: Power::Agent,
    reaches: "the private registries, and the hosts in AIRLOCK_SANDBOX_ALLOWED_HOSTS",
    ..read("resolve")
};
