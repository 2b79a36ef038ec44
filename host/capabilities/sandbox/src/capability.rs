use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest};
use airlock_git::{Base, Revision, StoredPatch};
use airlock_machines::Purpose;
use airlock_policy::Action;
use airlock_protocol::{BlobReference, Call, Handle, Reply};
use airlock_types::CallError;
use airlock_types::names::shorten;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::host::{self, wit};
use crate::{
    AGENT, CHECK_OUT, CHECKOUT, COMMAND, CREATE, INSTALL, MAX_LIFETIME, NAME, PATCH, READ_FILE,
    SANDBOX, Sandboxes, WRITE_FILE,
};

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
        &[
            CREATE, INSTALL, CHECK_OUT, COMMAND, READ_FILE, WRITE_FILE, AGENT, PATCH,
        ]
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Reply, CallError> {
        let (value, handle) = match Box::pin(self.act(call, caller)).await {
            Ok((value, handle)) => (Ok(value), handle),
            Err(error) => (Err(error), None),
        };
        Ok(Reply {
            value: self.secrets.mask_answer(value)?,
            handles: Vec::from_iter(handle),
            dropped: Vec::new(),
        })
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
    async fn act(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<(Value, Option<Handle>), CallError> {
        if call.action == CREATE.name {
            return Ok((
                Value::Null,
                Some(self.create(call.arguments()?, caller).await?),
            ));
        }
        let (used, Place { machine: id, base }) = call.handle()?;
        let (machine, cancelled) = (&*self.backend.find(&id).await?, &caller.cancelled);
        let value = match call.action.as_str() {
            "install" => json!(self.install(machine, caller).await?),
            "command" => json!(self.command(machine, call.arguments()?, caller).await?),
            "agent" => json!(self.run_agent(machine, call.arguments()?, caller).await?),
            "read_file" => json!(
                self.read_file(machine, &call.arguments::<String>()?, cancelled)
                    .await?
            ),
            "write_file" => json!(
                self.write_file(machine, call.arguments()?, cancelled)
                    .await?
            ),
            "checkout" => {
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
                let place = Place {
                    machine: id,
                    base: Some(
                        self.check_out(machine, &repository, revision, cancelled)
                            .await?,
                    ),
                };
                return Ok((
                    Value::Null,
                    Some(Handle {
                        repository: Some(repository),
                        home: used.home.clone(),
                        ..Handle::new(CHECKOUT, &place)
                    }),
                ));
            }
            _ => {
                let base =
                    base.ok_or_else(|| CallError::Invalid("a patch needs a checkout".into()))?;
                let patch = self.take_patch(machine, &base, cancelled).await?;
                return self.keep_patch(&patch, base, call, caller).await;
            }
        };
        Ok((value, None))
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
        patch: &[u8],
        base: Base,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<(Value, Option<Handle>), CallError> {
        if patch.is_empty() {
            return Ok((Value::Null, None));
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
        Ok((json!((patch.len(), preview)), Some(handle)))
    }
}
