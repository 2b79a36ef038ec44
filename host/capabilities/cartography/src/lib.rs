//! The `cartography` capability. A plugin chooses a module and its parameters; the host alone decides
//! what that makes of the command line and the environment.

mod capability;
mod host;
mod invocation;
mod lock;
mod process;
mod registry;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use airlock_policy::{Action, Power};
use airlock_store::Store;
use airlock_types::{Execution, Permission, Secrets};

pub use registry::{ModulesFile, Registry};

const NAME: &str = "cartography";
const DAY: Duration = Duration::from_secs(86_400);

const CHECK: Action = Action {
    capability: NAME,
    name: "check",
    power: Power::Read,
    reaches: "which of Cartography's settings are missing",
    credential: None,
    permission: Permission::WorkflowsWrite,
    may_stay_pending: false,
    execution: Execution {
        quick: false,
        attempts: 3,
        timeout: Duration::from_secs(60),
    },
};

const SYNC: Action = Action {
    name: "sync",
    power: Power::Exchange,
    reaches: "the graph, and Cartography's log, for the modules that its grant lists",
    credential: Some("CARTOGRAPHY_*"),
    // A sync keeps its own times, for the wait and for the program.
    execution: Execution {
        quick: false,
        attempts: 1,
        timeout: DAY.saturating_mul(3),
    },
    ..CHECK
};

#[derive(Clone)]
pub struct CartographySettings {
    pub task_queue: String,
    pub program: PathBuf,
    pub registry: Registry,
    pub max_wait: Duration,
    /// All of the host's settings. A module is given only those that the registry lists for it.
    pub variables: BTreeMap<String, String>,
}

pub struct Cartography {
    pub settings: CartographySettings,
    pub store: Store,
    pub secrets: Secrets,
}

airlock_engine::actions! {
    enum CartographyAction {
        Check => CHECK,
        Sync => SYNC,
    }
}
