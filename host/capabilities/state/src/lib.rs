//! The `state` capability: what a plugin has to remember from one run to the next.

mod host;
mod keys;
#[cfg(test)]
mod tests;

use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::{Action, Power};
use airlock_protocol::Call;
use airlock_store::Store;
use airlock_types::{CallError, Execution, Permission, Setback};
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use keys::Keys;

const NAME: &str = "state";

const READ: Action = Action {
    capability: NAME,
    name: "read",
    power: Power::Read,
    reaches: "its own state, which all its runs share",
    credential: None,
    permission: Permission::WorkflowsWrite,
    may_stay_pending: false,
    execution: Execution {
        quick: true,
        attempts: 5,
        timeout: Duration::from_secs(60),
    },
};
const LIST: Action = Action {
    name: "list",
    ..READ
};
/// It is quick only because runs of driver version 1 tried it locally, and must replay.
const WRITE: Action = Action {
    name: "write",
    power: Power::Exchange,
    ..READ
};
const COMPARE_AND_SET: Action = Action {
    name: "compare_and_set",
    execution: Execution {
        quick: false,
        ..READ.execution
    },
    ..WRITE
};

airlock_engine::actions! {
    enum StateAction {
        Read => READ,
        Write => WRITE,
        CompareAndSet => COMPARE_AND_SET,
        List => LIST,
    }
}

/// Keeps each plugin's keys in the store.
pub struct State {
    pub store: Store,
}

#[async_trait]
impl Capability for State {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        host::INTERFACES
    }

    fn actions(&self) -> &'static [Action] {
        StateAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let Some(plugin) = &caller.entry.plugin else {
            return Err(CallError::Invalid("only a plugin has state".into()).into());
        };
        let keys = Keys {
            store: &self.store,
            plugin,
        };
        let value = match StateAction::of(call)? {
            StateAction::Read => json!(keys.read(&call.arguments::<String>()?).await?),
            StateAction::Write => {
                keys.write(call.arguments()?).await?;
                Value::Null
            }
            StateAction::CompareAndSet => json!(keys.swap(call.arguments()?, caller.entry).await?),
            StateAction::List => json!(keys.list(call.arguments()?, call.result_bytes).await?),
        };
        Ok(value.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok("what plugins remember is kept in Airlock's database".into())
    }
}
