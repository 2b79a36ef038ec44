//! The activity's side of `airlock:cartography`.

use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed, TaskQueue};
use airlock_policy::Action;
use airlock_protocol::Call;
use airlock_types::Setback;
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::host::{self, wit};
use crate::process::{self, Exit};
use crate::{Cartography, CartographyAction, NAME};

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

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
            CartographyAction::Check => json!(self.check(call.arguments()?)),
            CartographyAction::Sync => json!(self.sync(call.arguments()?, caller).await?),
        };
        Ok(value.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        let version = self.version().await?;
        self.settings.graph_uri()?;

        let registry = &self.settings.registry;
        let mut ready = 0;
        let mut lacks = String::new();
        for (name, module) in registry.enabled() {
            let missing = self.settings.missing_secrets(module);
            if missing.is_empty() {
                ready += 1;
            } else {
                lacks += &format!("; {name} lacks {}", missing.join(" and "));
            }
        }
        let report = format!("{version}; {ready} modules are ready{lacks}");
        // Nobody has all the credentials, so only a module that is asked for by name must be ready.
        if registry.is_narrowed() && !lacks.is_empty() {
            return Err(report);
        }
        Ok(report)
    }
}

impl Cartography {
    /// Says for each module why it could not start, or nothing if it could.
    fn check(&self, runs: Vec<wit::ModuleRun>) -> Vec<Option<String>> {
        runs.iter()
            .map(|run| self.settings.invocation(run).err())
            .collect()
    }

    /// Asks the program for its version.
    async fn version(&self) -> Result<String, String> {
        let mut invocation = self.settings.bare_invocation()?;
        invocation.arguments.push("--version".into());
        let timeout = tokio::time::sleep(VERSION_TIMEOUT);
        let output = process::run(&invocation, timeout)
            .await
            .map_err(|error| format!("{error:#}"))?;
        let last_line = output.tail.lines().last().unwrap_or_default();
        if output.exit != Exit::Code(0) {
            let program = invocation.program.display();
            return Err(format!("`{program} --version` failed: {last_line}"));
        }
        Ok(last_line.to_owned())
    }
}
