//! Fills the graph with Cartography.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::bindings::airlock::cartography::cartography as wit;
pub use crate::bindings::airlock::cartography::cartography::Synced;
use crate::pending::start_call;
use crate::{Grant, Pending, Row, json};

/// For [`check`], on the modules that fit a pattern such as `*`.
pub fn check_grant(modules: &str) -> Grant {
    Grant::new("cartography", "check", [modules])
}

/// For [`ModuleRun::sync`], on such modules.
pub fn sync_grant(modules: &str) -> Grant {
    Grant::new("cartography", "sync", [modules])
}

/// A module, with its parameters. Among a plugin's parameters, its schema is the host's: it offers
/// the enabled modules, and what each of them takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct ModuleRun {
    pub module: String,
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

/// For each, why it could not start, or None. It runs nothing.
pub fn check(runs: &[ModuleRun]) -> Pending<Vec<Option<String>>> {
    start_call!(
        "cartography.check",
        wit::start_check,
        wit::finish_check,
        Vec::from_iter(runs.iter().map(ModuleRun::raw));
        runs.iter().map(|run| airlock_policy::Target::Named(run.module.clone()))
    )
}

impl ModuleRun {
    /// Waits until no other sync of the module runs, and then runs it for at most `timeout`.
    pub fn sync(&self, timeout: Duration) -> Pending<Synced> {
        let sync = wit::Sync {
            run: self.raw(),
            timeout_seconds: timeout.as_secs().try_into().unwrap_or(u32::MAX),
        };
        start_call!("cartography.sync", wit::start_sync, wit::finish_sync, sync, Named: self.module)
    }

    fn raw(&self) -> wit::ModuleRun {
        wit::ModuleRun {
            module: self.module.clone(),
            params: json!(self.params).to_string(),
        }
    }
}
