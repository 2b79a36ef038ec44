//! Hands each call to the part of this crate that performs it.

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::Action;
use airlock_protocol::{Call, Handle, Reply};
use airlock_types::Setback;
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::places::Place;
use crate::{NAME, Sandboxes, actions, handover, host};

airlock_engine::actions! {
    enum SandboxAction {
        Create => actions::CREATE,
        Install => actions::INSTALL,
        CheckOut => actions::CHECK_OUT,
        Command => actions::COMMAND,
        ReadFile => actions::READ_FILE,
        WriteFile => actions::WRITE_FILE,
        Agent => actions::AGENT,
        Patch => actions::PATCH,
        Terms => actions::TERMS,
        Apply => actions::APPLY,
    }
}

#[async_trait]
impl Capability for Sandboxes {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &[
            "airlock:sandbox/sandbox@1.0.0",
            "airlock:handover/handover@1.0.0",
        ]
    }

    fn actions(&self) -> &'static [Action] {
        SandboxAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)?;
        handover::link(linker)
    }

    /// A wait for a person destroys the run's sandboxes, so no call on one could follow it.
    fn can_be_held(&self, _action: &Action) -> bool {
        false
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let reply = Box::pin(self.act(call, caller)).await?;
        Ok(reply.into())
    }

    async fn release(&self, handle: &Handle) {
        if let Ok(place) = handle.read::<Place>()
            && let Ok(machine) = self.backend.find(&place.machine).await
        {
            machine.destroy().await;
        }
    }

    async fn diagnose(&self) -> Result<String, String> {
        let backend = self.backend.diagnose().await?;
        if let Some(reason) = self.why_no_agent_key() {
            return Ok(format!(
                "{backend}; only package managers make fixes, as {reason}"
            ));
        }
        let agent = self
            .describe_agent()
            .map_err(|reason| format!("{backend}; but {reason}"))?;
        Ok(format!("{backend}; {agent}"))
    }
}

impl Sandboxes {
    async fn act(&self, call: &Call, caller: &Caller<'_>) -> Result<Reply, Setback> {
        match SandboxAction::of(call)? {
            SandboxAction::Create => self.create(call, caller).await,
            SandboxAction::CheckOut => self.make_checkout(call, caller).await,
            SandboxAction::Patch => self.keep_patch(call, caller).await,
            SandboxAction::Terms => Ok(json!(self.terms(call.arguments()?, caller).await?).into()),
            SandboxAction::Apply => {
                let machine = self.machine_of(call).await?;
                self.apply(&*machine, call, caller).await?;
                Ok(Value::Null.into())
            }
            SandboxAction::Install => {
                let machine = self.machine_of(call).await?;
                self.install(&*machine, caller).await?;
                Ok(Value::Null.into())
            }
            SandboxAction::Command => {
                let machine = self.machine_of(call).await?;
                let outcome = self.command(&*machine, call.arguments()?, caller).await?;
                Ok(json!(outcome).into())
            }
            SandboxAction::Agent => {
                let machine = self.machine_of(call).await?;
                let outcome = self.run_agent(&*machine, call.arguments()?, caller).await?;
                Ok(json!(outcome).into())
            }
            SandboxAction::ReadFile => {
                let machine = self.machine_of(call).await?;
                let path: String = call.arguments()?;
                let base64 = self.read_file(&*machine, &path, &caller.cancelled).await?;
                Ok(json!(base64).into())
            }
            SandboxAction::WriteFile => {
                let machine = self.machine_of(call).await?;
                let (path, base64): (String, String) = call.arguments()?;
                self.write_file(&*machine, &path, &base64, &caller.cancelled)
                    .await?;
                Ok(Value::Null.into())
            }
        }
    }
}
