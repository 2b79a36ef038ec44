use std::time::{Duration, Instant};

use airlock_engine::{Caller, Capability, Guest, Performed, TaskQueue};
use airlock_policy::Action;
use airlock_protocol::Call;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Setback};
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::host::{self, wit};
use crate::invocation::Invocation;
use crate::lock::ModuleLock;
use crate::{Cartography, CartographyAction, DAY, NAME, SYNC, process};

const TAIL_BYTES: usize = 16 << 10;

#[async_trait]
impl Capability for Cartography {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:cartography/cartography@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        CartographyAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn task_queue(&self) -> Option<TaskQueue> {
        Some(TaskQueue {
            name: self.settings.task_queue.clone(),
            setting: "CARTOGRAPHY_TASK_QUEUE",
        })
    }

    fn schema(&self, name: &str) -> Option<Value> {
        (name == "module_run").then(|| self.settings.registry.schema())
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let value = match CartographyAction::of(call)? {
            CartographyAction::Check => {
                let runs: Vec<wit::ModuleRun> = call.arguments()?;
                runs.iter()
                    .map(|run| self.settings.invocation(run).err())
                    .collect()
            }
            CartographyAction::Sync => json!(self.sync(call.arguments()?, caller).await?),
        };
        Ok(Performed::from(value))
    }

    async fn diagnose(&self) -> Result<String, String> {
        let version = Invocation {
            arguments: vec!["--version".into()],
            ..self.settings.bare_invocation()?
        };
        let ended = process::run(&version, tokio::time::sleep(Duration::from_secs(60)))
            .await
            .map_err(|error| format!("{error:#}"))?;
        let printed = ended.tail.lines().last().unwrap_or_default();
        if ended.exit != Ok(Some(0)) {
            return Err(format!(
                "`{} --version` failed: {printed}",
                version.program.display()
            ));
        }
        self.settings.graph_uri()?;
        let lacking = |(name, module)| {
            Some(self.settings.missing(module))
                .filter(|names| !names.is_empty())
                .map(|names| format!("; {name} lacks {}", names.join(" and ")))
        };
        let unready = Vec::from_iter(self.settings.registry.enabled().filter_map(lacking));
        let report = format!(
            "{printed}; {} modules are ready{}",
            self.settings.registry.enabled().count() - unready.len(),
            unready.concat()
        );
        // Nobody has all the credentials, so only a module that was asked for by name must be ready.
        if self.settings.registry.is_narrowed() && !unready.is_empty() {
            Err(report)
        } else {
            Ok(report)
        }
    }
}

impl Cartography {
    async fn sync(&self, sync: wit::Sync, caller: &Caller<'_>) -> Result<wit::Synced, CallError> {
        let invocation = self
            .settings
            .invocation(&sync.run)
            .map_err(CallError::Invalid)?;
        let timeout = Duration::from_secs(sync.timeout_seconds.into()).min(DAY);
        let lock = ModuleLock::new(
            &self.store,
            self.settings.registry.selected_by(&sync.run.module),
            caller.entry,
        );
        let synced = async {
            // The wait may have been long.
            if caller
                .unless_cancelled(lock.acquire(self.settings.max_wait))
                .await?
            {
                caller.check(&[SYNC.permission]).await?;
            }
            let stop = async {
                tokio::select! {
                    () = caller.cancelled.cancelled() => "it was cancelled".to_owned(),
                    () = tokio::time::sleep(timeout) => format!("it timed out after {} s", timeout.as_secs()),
                }
            };
            let began = Instant::now();
            // Without the lock it must not go on for a moment, and dropping it kills it.
            tokio::select! {
                ended = process::run(&invocation, stop) => Ok((ended.map_err(|error| CallError::Invalid(format!("{error:#}")))?, began.elapsed())),
                () = lock.keep() => Err(CallError::Unavailable("it was stopped, as its lock could not be renewed in the store".into())),
            }
        };
        let synced = synced.await;
        lock.release().await;
        let (ended, duration) = synced?;
        let failure = match &ended.exit {
            Ok(Some(0)) => None,
            _ if caller.cancelled.is_cancelled() => return Err(CallError::Cancelled),
            Ok(Some(code)) => Some(format!("it exited with {code}")),
            Ok(None) => Some("a signal killed it".into()),
            Err(reason) => Some(reason.clone()),
        };
        let output_tail = last_bytes(
            &self.secrets.with(invocation.secrets).mask(&ended.tail),
            TAIL_BYTES,
        )
        .to_owned();
        Ok(wit::Synced {
            failure,
            exit_code: ended.exit.ok().flatten(),
            duration_seconds: duration.as_millis() as f64 / 1000.0,
            output_tail,
        })
    }
}
