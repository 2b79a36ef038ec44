//! The `state` capability: what a plugin has to remember from one run to the next.

mod host;

use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::{Action, Power};
use airlock_protocol::Call;
use airlock_store::Store;
use airlock_types::{CallError, Execution, Permission, PluginName, Setback, json};
use async_trait::async_trait;
use serde_json::Value;
use wasmtime::component::Linker;

use host::wit::Entry;

const NAME: &str = "state";
const MAX_KEYS: i64 = 50_000;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 16 << 10;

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
const WRITE: Action = Action {
    name: "write",
    power: Power::Exchange,
    ..READ
};

airlock_engine::actions! {
    enum StateAction {
        Read => READ,
        Write => WRITE,
    }
}

pub struct State {
    pub store: Store,
}

fn check_key(key: &str) -> Result<(), CallError> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control) {
        return Ok(());
    }
    Err(CallError::Invalid(format!(
        "a key must be one line of 1 to {MAX_KEY_BYTES} bytes"
    )))
}

impl State {
    async fn write(
        &self,
        plugin: &PluginName,
        Entry { key, value }: Entry,
    ) -> Result<(), CallError> {
        check_key(&key)?;
        let Some(value) = value else {
            return self
                .store
                .remove_state(plugin, &key)
                .await
                .map_err(CallError::store);
        };
        if value.len() > MAX_VALUE_BYTES {
            return Err(CallError::Invalid(format!(
                "the value has {} bytes; the limit is {MAX_VALUE_BYTES}",
                value.len()
            )));
        }
        json::parse(&value).map_err(|reason| CallError::Invalid(format!("the value {reason}")))?;
        match self
            .store
            .put_state(plugin, &key, &value, MAX_KEYS)
            .await
            .map_err(CallError::store)?
        {
            true => Ok(()),
            false => Err(CallError::Invalid(format!(
                "{plugin} has {MAX_KEYS} keys already; remove some"
            ))),
        }
    }
}

#[async_trait]
impl Capability for State {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:state/state@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        StateAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let plugin = &caller.entry.plugin.clone().unwrap_or_default();
        match StateAction::of(call)? {
            StateAction::Read => {
                let key: String = call.arguments()?;
                check_key(&key)?;
                let value = self
                    .store
                    .state(plugin, &key)
                    .await
                    .map_err(CallError::store)?;
                Ok(Value::from(value).into())
            }
            StateAction::Write => {
                self.write(plugin, call.arguments()?).await?;
                Ok(Value::Null.into())
            }
        }
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok("it is kept in the store".into())
    }
}
