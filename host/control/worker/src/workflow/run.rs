//! One run in memory: a future that is polled once history has moved.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use airlock_engine::Stop;
use airlock_protocol::{Scope, Start};
use airlock_runs::payloads::unpack;
use airlock_runs::timeouts::WORKFLOW_TASK_TIMEOUT;
use airlock_store::{Event, EventKind};
use airlock_types::names::shorten;
use airlock_types::{LogLevel, WorkflowId};
use anyhow::{Context as _, Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use temporalio_common::protos::coresdk::workflow_activation::workflow_activation_job::Variant as Job;
use temporalio_common::protos::coresdk::workflow_activation::{
    InitializeWorkflow, WorkflowActivation,
};
use temporalio_common::protos::coresdk::workflow_commands::workflow_command::Variant as Command;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use tokio::sync::Semaphore;

use super::commands::Ending;
use super::context::Context;
use super::{definition_run, plugin_run, stored_run};
use crate::RunServices;

const MAX_FAILURE_BYTES: usize = 16 << 10;
const SHORT_STEP: Duration = Duration::from_millis(100);

pub struct Run {
    workflow_type: String,
    context: Arc<Context>,
    /// None once the run has ended.
    work: Option<BoxFuture<'static, Result<Ending, Stop>>>,
    /// Core answers some cancellations by itself, at once.
    has_just_cancelled: bool,
}

impl Run {
    /// Makes a run from its first activation, without applying that.
    pub fn begin(activation: &WorkflowActivation, services: RunServices) -> Result<Self> {
        let initialize = activation.jobs.iter().find_map(|job| match &job.variant {
            Some(Job::InitializeWorkflow(initialize)) => Some(initialize),
            _ => None,
        });
        let InitializeWorkflow {
            workflow_id,
            workflow_type,
            arguments,
            randomness_seed,
            ..
        } = initialize.context("the run is not in memory")?;
        let context = Arc::new(Context::new(
            workflow_id.as_str().into(),
            activation.run_id.as_str().into(),
            services,
        ));
        let work = work(
            context.clone(),
            arguments.first().cloned().unwrap_or_default(),
            *randomness_seed,
        );
        Ok(Self {
            workflow_type: workflow_type.clone(),
            context,
            work: Some(work.boxed()),
            has_just_cancelled: false,
        })
    }

    /// Applies an activation, and steps the run until it waits or ends. An error is a fault of the
    /// host, so Temporal will offer the task again.
    pub async fn advance(
        &mut self,
        activation: WorkflowActivation,
        cores: Option<&Semaphore>,
    ) -> Result<Vec<Command>> {
        self.context.state().apply(activation);
        let ending = match self.step(cores).await {
            None => None,
            Some(Ok(ending)) => Some(ending),
            Some(Err(Stop::Fault(fault))) => return Err(fault),
            Some(Err(stop)) => Some(Ending::Failed(stop.to_string())),
        };
        self.context.save_unsent_inputs().await?;
        let (mut commands, events, root) = {
            let mut state = self.context.state();
            (
                std::mem::take(&mut state.calls.commands),
                std::mem::take(&mut state.events),
                state.root.clone(),
            )
        };
        if let Some(mut ending) = ending {
            if let Ending::Failed(message) = &mut ending {
                *message = shorten(message, MAX_FAILURE_BYTES);
            }
            self.work = None;
            if !self.context.state().replaying {
                metrics::counter!("airlock_runs_total", "type" => self.workflow_type.clone(), "status" => ending.status()).increment(1);
            }
            commands.extend(ending.into_commands());
        }
        self.has_just_cancelled = commands
            .iter()
            .any(|command| matches!(command, Command::RequestCancelActivity(_)));
        publish(&self.context, &root, &events).await;
        Ok(commands)
    }

    pub fn workflow_id(&self) -> &WorkflowId {
        &self.context.workflow_id
    }

    pub fn guest_bytes(&self) -> usize {
        if self.work.is_some() {
            self.context.state().guest_bytes
        } else {
            0
        }
    }

    /// Otherwise core may activate it again within the same workflow task, and it must not be dropped.
    pub fn has_finished_its_task(&self) -> bool {
        !self.has_just_cancelled && !self.context.state().calls.has_local()
    }

    /// A long step waits for a core of its own. Were many to share the cores, all would pass their
    /// task's timeout together, and begin again. Once that has passed, the core is of more use to the next.
    async fn step(&mut self, cores: Option<&Semaphore>) -> Option<Result<Ending, Stop>> {
        let Some(cores) = cores else {
            return self.step_within(Duration::MAX).await.unwrap_or_default();
        };
        let deadline = Instant::now() + WORKFLOW_TASK_TIMEOUT;
        if let Ok(stepped) = self.step_within(SHORT_STEP).await {
            return stepped;
        }
        let on_a_core = async {
            let _core = cores.acquire().await;
            self.step_within(Duration::MAX).await.unwrap_or_default()
        };
        let too_late = |_| {
            Some(Err(
                anyhow!("the cores are too busy with other long steps").into()
            ))
        };
        tokio::time::timeout_at(deadline.into(), on_a_core)
            .await
            .unwrap_or_else(too_late)
    }

    /// Gives the ending, None if the run has parked, or an error if it has used `allowance` of a core.
    async fn step_within(
        &mut self,
        allowance: Duration,
    ) -> Result<Option<Result<Ending, Stop>>, ()> {
        let (Some(work), context, mut busy) = (self.work.as_mut(), &self.context, Duration::ZERO)
        else {
            return Ok(None);
        };
        poll_fn(|waker| {
            let began = Instant::now();
            if let Poll::Ready(ending) = work.poll_unpin(waker) {
                return Poll::Ready(Ok(Some(ending)));
            }
            busy += began.elapsed();
            let mut state = context.state();
            match state.parked.take() {
                Some(awaited_alone) => {
                    state.calls.send_fresh(awaited_alone);
                    Poll::Ready(Ok(None))
                }
                None if busy > allowance => Poll::Ready(Err(())),
                // It is only yielding, or reading the store.
                None => Poll::Pending,
            }
        })
        .await
    }
}

async fn publish(context: &Context, root: &WorkflowId, events: &[Event]) {
    if events.is_empty() {
        return;
    }
    let run = context.workflow_id.as_str();
    for event in events {
        let EventKind::Log {
            level,
            message: text,
        } = &event.kind
        else {
            continue;
        };
        match level {
            LogLevel::Debug => tracing::debug!(target: "airlock::plugin", run, ?text),
            LogLevel::Info => tracing::info!(target: "airlock::plugin", run, ?text),
            LogLevel::Warning => tracing::warn!(target: "airlock::plugin", run, ?text),
            LogLevel::Error => tracing::error!(target: "airlock::plugin", run, ?text),
        }
    }
    if let Err(error) = context
        .services
        .store
        .add_events(root, &context.run_id, events)
        .await
    {
        tracing::warn!(run, "some of the run's progress was not stored: {error:#}");
    }
}

/// A workflow that is not Airlock's is a fault and not a failure, so its own worker can still take it.
async fn work(context: Arc<Context>, input: Payload, seed: u64) -> Result<Ending, Stop> {
    let start = unpack(&input, &context.services.store)
        .await
        .context("cannot read the workflow's input as Airlock's")?;
    drop(input);
    match start {
        Start::Plugin(start) => plugin_run::run(context, *start, seed).boxed().await,
        Start::Definition(start) => definition_run::run(&context, *start).boxed().await,
        Start::Stored {
            workflow,
            cause,
            retry,
        } => {
            stored_run::run(&context, workflow, cause, retry)
                .boxed()
                .await
        }
        Start::Poll { workflow } => stored_run::poll(&context, workflow).boxed().await,
    }
}

pub fn check_driver_version(version: u32) -> Result<()> {
    ensure!(
        version <= Scope::DRIVER_VERSION,
        "the run needs driver version {version}; upgrade this worker"
    );
    Ok(())
}

#[cfg(test)]
mod tests;
