use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_git::{Base, Revision, StoredPatch};
use airlock_machines::{Machine, Purpose, is_lost};
use airlock_policy::Action;
use airlock_protocol::{BlobReference, Call, Handle, Reply};
use airlock_types::names::shorten;
use airlock_types::{CallError, Setback};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::actions;
use crate::host::{self, wit};
use crate::{CHECKOUT, MAX_LIFETIME, NAME, SANDBOX, Sandboxes};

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
    }
}

/// The key of a sandbox's handle and, with a base, of a checkout's.
#[derive(Serialize, Deserialize)]
struct Place {
    machine: String,
    base: Option<Base>,
}

#[async_trait]
impl Capability for Sandboxes {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:sandbox/sandbox@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        SandboxAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let reply = Box::pin(self.act(call, caller)).await?;
        Ok(reply.into())
    }

    async fn release(&self, handle: &Handle) {
        if let Ok(Place { machine, .. }) = handle.read()
            && let Ok(machine) = self.backend.find(&machine).await
        {
            machine.destroy().await;
        }
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok(format!(
            "{}; {}",
            self.backend.diagnose().await?,
            self.describe_agent()?
        ))
    }
}

impl Sandboxes {
    async fn act(&self, call: &Call, caller: &Caller<'_>) -> Result<Reply, Setback> {
        let cancelled = &caller.cancelled;
        let machine = async || {
            let (_, place): (_, Place) = call.handle()?;
            let found = self.backend.find(&place.machine).await;
            found.map_err(|error| {
                if is_lost(&error) {
                    Setback::for_good(error)
                } else {
                    error.into()
                }
            })
        };
        let value = match SandboxAction::of(call)? {
            SandboxAction::Create => {
                return Ok(only_handle(self.create(call.arguments()?, caller).await?));
            }
            SandboxAction::CheckOut => {
                return self
                    .make_checkout(&*machine().await?, call, caller)
                    .await
                    .map(only_handle);
            }
            SandboxAction::Patch => {
                return Ok(self.keep_patch(&*machine().await?, call, caller).await?);
            }
            SandboxAction::Install => json!(self.install(&*machine().await?, caller).await?),
            SandboxAction::Command => json!(
                self.command(&*machine().await?, call.arguments()?, caller)
                    .await?
            ),
            SandboxAction::Agent => json!(
                self.run_agent(&*machine().await?, call.arguments()?, caller)
                    .await?
            ),
            SandboxAction::ReadFile => {
                let path: String = call.arguments()?;
                json!(self.read_file(&*machine().await?, &path, cancelled).await?)
            }
            SandboxAction::WriteFile => {
                self.write_file(&*machine().await?, call.arguments()?, cancelled)
                    .await?;
                Value::Null
            }
        };
        Ok(Reply::from(value))
    }

    async fn make_checkout(
        &self,
        machine: &dyn Machine,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<Handle, Setback> {
        let (sandbox, mut place): (_, Place) = call.handle()?;
        let wit::CheckoutRequest {
            repository,
            revision,
            ..
        } = call.arguments()?;
        let revision = match revision {
            wit::Revision::DefaultBranch => Revision::DefaultBranch,
            wit::Revision::Branch(name) => Revision::Branch(name),
            wit::Revision::Pull(number) => Revision::Pull(number),
        };
        place.base = Some(
            self.check_out(
                machine,
                &self.forge.parse_repository(&repository)?,
                revision,
                &caller.cancelled,
            )
            .await?,
        );
        Ok(Handle {
            repository: Some(repository),
            home: sandbox.home.clone(),
            ..Handle::new(CHECKOUT, &place)
        })
    }

    async fn create(
        &self,
        lifetime_seconds: u64,
        caller: &Caller<'_>,
    ) -> Result<Handle, CallError> {
        if !(1..=MAX_LIFETIME.as_secs()).contains(&lifetime_seconds) {
            return Err(CallError::Invalid(format!(
                "a sandbox's lifetime must be 1 to {} seconds",
                MAX_LIFETIME.as_secs()
            )));
        }
        let machine = self
            .backend
            .create(Purpose::Untrusted, Duration::from_secs(lifetime_seconds))
            .await?;
        if caller.cancelled.is_cancelled() {
            machine.destroy().await;
            return Err(CallError::Cancelled);
        }
        let home = self.backend.is_local().then(|| caller.home.to_owned());
        Ok(Handle {
            home,
            released_by: Some(NAME.into()),
            ..Handle::new(
                SANDBOX,
                &Place {
                    machine: machine.id().to_owned(),
                    base: None,
                },
            )
        })
    }

    async fn keep_patch(
        &self,
        machine: &dyn Machine,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<Reply, CallError> {
        let (_, Place { base, .. }) = call.handle()?;
        let base = base.ok_or_else(|| CallError::Invalid("a patch needs a checkout".into()))?;
        let patch = &self.take_patch(machine, &base, &caller.cancelled).await?;
        if patch.is_empty() {
            return Ok(Reply::default());
        }
        let content = BlobReference::to(patch, &caller.entry.root);
        self.store
            .put_blob(&content, patch)
            .await
            .map_err(CallError::store)?;
        let preview = shorten(
            &String::from_utf8_lossy(patch),
            call.arguments::<usize>()?.min(call.result_bytes),
        );
        let repository = call
            .handles
            .first()
            .and_then(|checkout| checkout.repository.clone());
        let handle = Handle {
            repository,
            inheritable: true,
            ..Handle::new(airlock_git::PATCH_HANDLE, &StoredPatch { base, content })
        };
        Ok(Reply {
            value: json!((patch.len(), preview)),
            ..only_handle(handle)
        })
    }
}

fn only_handle(handle: Handle) -> Reply {
    Reply {
        handles: vec![handle],
        ..Reply::default()
    }
}
