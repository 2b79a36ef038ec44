//! Fills the graph with Cartography.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::action::Target;
use crate::bindings::airlock::cartography::cartography as wit;
pub use crate::bindings::airlock::cartography::cartography::Synced;
use crate::host::{finish_call, start_call};
use crate::{Grant, Pending, Row, json, raw};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const CHECK: Action = Action::new("cartography", "check", Power::Read);
    pub const SYNC: Action = Action::new("cartography", "sync", Power::Exchange);

    pub const ALL: &[Action] = &[CHECK, SYNC];
}

/// Lets a phase [`check`] the modules that fit a pattern, such as `*`.
pub fn check_grant(modules: &str) -> Grant {
    Grant::with_targets(action::CHECK, [modules])
}

/// Lets a phase call [`ModuleRun::sync`] for the modules that fit a pattern.
pub fn sync_grant(modules: &str) -> Grant {
    Grant::with_targets(action::SYNC, [modules])
}

/// A module, with its parameters. Among a plugin's parameters, its schema is the host's: it offers
/// the enabled modules, and what each of them takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModuleRun {
    /// The module's name, such as `create-indexes`.
    pub module: String,
    /// The module's own parameters, by name.
    #[serde(default)]
    pub params: Row,
}

impl JsonSchema for ModuleRun {
    fn schema_name() -> Cow<'static, str> {
        "ModuleRun".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "x-airlock-schema": "cartography.module_run" })
    }
}

/// Tells for each module why it could not start, or None if it could. It runs nothing.
pub fn check(runs: &[ModuleRun]) -> Pending<Vec<Option<String>>> {
    let request: Vec<_> = runs.iter().map(ModuleRun::to_wit).collect();
    let targets: Vec<_> = runs.iter().map(|run| Target::Named(&run.module)).collect();
    let call = start_call(action::CHECK, wit::start_check, &request[..], &targets);
    Pending::new(call, |call| finish_call(wit::finish_check, call))
}

impl ModuleRun {
    /// Waits until no other sync of the module runs, and then runs it for at most `timeout`.
    pub fn sync(&self, timeout: Duration) -> Pending<Synced> {
        let sync = wit::Sync {
            run: self.to_wit(),
            timeout_seconds: raw::seconds(timeout),
        };
        let targets = [Target::Named(&self.module)];
        let call = start_call(action::SYNC, wit::start_sync, &sync, &targets);
        Pending::new(call, |call| finish_call(wit::finish_sync, call))
    }

    fn to_wit(&self) -> wit::ModuleRun {
        wit::ModuleRun {
            module: self.module.clone(),
            params: json!(self.params).to_string(),
        }
    }
}
