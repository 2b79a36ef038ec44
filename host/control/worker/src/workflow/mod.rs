//! The deterministic half of the worker.

mod calls;
mod commands;
mod context;
mod definition_run;
mod driver;
mod held;
mod launches;
mod permits;
mod plugin_run;
mod run;
mod state;
mod stored_run;
pub mod trace;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use airlock_runs::Temporal;
use anyhow::{Result, anyhow, bail};
use futures::FutureExt;
use parking_lot::Mutex;
use temporalio_common::protos::coresdk::workflow_activation::remove_from_cache::EvictionReason;
use temporalio_common::protos::coresdk::workflow_activation::workflow_activation_job::Variant as Job;
use temporalio_common::protos::coresdk::workflow_activation::{
    RemoveFromCache, WorkflowActivation,
};
use temporalio_common::protos::coresdk::workflow_completion::WorkflowActivationCompletion as Completion;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_sdk_core::replay::{HistoryForReplay, ReplayWorkerInput};
use temporalio_sdk_core::{PollError, Worker as Core, WorkerConfig};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::RunServices;
use run::Run;

/// Past this total, a large guest is dropped when it parks, and replayed when it wakes.
const MAX_LARGE_GUEST_BYTES: usize = 512 << 20;
const LARGE_GUEST_BYTES: usize = 2 << 20;

/// The runs in memory, by run ID. Core sends one activation of a run at a time.
struct LiveRuns {
    services: RunServices,
    /// None in a replay.
    temporal: Option<Temporal>,
    cached: Mutex<HashMap<String, Run>>,
    /// The memory of the large guests among them.
    large_guest_bytes: AtomicUsize,
    cores: Semaphore,
}

/// Steps runs on threads of their own, so that no guest holds up polling, activities or the API.
pub async fn serve(
    core: Arc<Core>,
    temporal: Temporal,
    services: RunServices,
    cached_runs: usize,
) -> Result<()> {
    let pool = StepPool::new()?;
    let runs = Arc::new(LiveRuns::new(services, Some(temporal)));
    let steps = TaskTracker::new();
    while let Some(activation) = poll(&core).await? {
        let (core, runs) = (core.clone(), runs.clone());
        let step = async move {
            if let Some(eviction) = eviction(&activation)
                && eviction.reason() == EvictionReason::Nondeterminism
            {
                tracing::error!(
                    run_id = activation.run_id,
                    "the run does not replay: {}",
                    eviction.message
                );
            }
            let (run_id, is_live) = (activation.run_id.clone(), !activation.is_replaying);
            let completion = runs.answer(activation, core.get_config()).await;
            // Asked before the step is reported, so that it takes effect before the next one begins.
            if is_live && runs.is_in_the_way(&run_id, cached_runs) {
                core.request_workflow_eviction(&run_id);
            }
            if let Err(error) = core.complete_workflow_activation(completion).await {
                tracing::error!("Temporal's core refused a step: {error}");
            }
        };
        steps.spawn_on(step, pool.handle());
    }
    steps.close();
    steps.wait().await;
    Ok(())
}

/// Runs a recorded history against today's driver and the stored plugin, with no effects. It stops
/// early, and with no error, where its trace differs from the one expected.
pub async fn replay(history: History, workflow_id: &str, services: RunServices) -> Result<()> {
    let histories = futures::stream::iter([HistoryForReplay::new(history, workflow_id)]);
    let core = temporalio_sdk_core::init_replay_worker(ReplayWorkerInput::new(
        crate::config("replay", "replay", 1)?,
        histories,
    ))?;
    let runs = LiveRuns::new(services, None);
    let mut divergence = None;
    while let Some(activation) = poll(&core).await? {
        let failed = eviction(&activation).filter(|eviction| {
            matches!(
                eviction.reason(),
                EvictionReason::Nondeterminism | EvictionReason::Fatal | EvictionReason::LangFail
            )
        });
        divergence = divergence.or(failed.map(|eviction| eviction.message.clone()));
        let completion = runs.answer(activation, core.get_config()).await;
        if runs
            .services
            .trace
            .as_ref()
            .is_some_and(|trace| trace.difference().is_some())
        {
            return Ok(());
        }
        core.complete_workflow_activation(completion).await?;
    }
    match divergence {
        Some(message) => bail!("the history does not replay: {message}"),
        None => Ok(()),
    }
}

impl LiveRuns {
    fn new(services: RunServices, temporal: Option<Temporal>) -> Self {
        let cores = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Self {
            services,
            temporal,
            cached: Mutex::default(),
            large_guest_bytes: AtomicUsize::new(0),
            cores,
        }
    }

    fn is_in_the_way(&self, run_id: &str, cached_runs: usize) -> bool {
        let (cached, is_heavy) = (
            self.cached.lock(),
            self.large_guest_bytes.load(Ordering::Relaxed) > MAX_LARGE_GUEST_BYTES,
        );
        let is_too_much = |run| cached.len() > cached_runs || (is_heavy && weight(run) > 0);
        cached
            .get(run_id)
            .is_some_and(|run| is_too_much(run) && run.has_finished_its_task())
    }

    async fn answer(&self, activation: WorkflowActivation, worker: &WorkerConfig) -> Completion {
        let run_id = activation.run_id.clone();
        let cached = self.cached.lock().remove(&run_id);
        self.large_guest_bytes
            .fetch_sub(cached.as_ref().map_or(0, weight), Ordering::Relaxed);
        if eviction(&activation).is_some() {
            return Completion::empty(run_id);
        }
        let step = async {
            let mut run =
                cached.map_or_else(|| Run::begin(&activation, self.services.clone()), Ok)?;
            // A replay has no deadline and no neighbours.
            let advanced = run
                .advance(activation, self.temporal.is_some().then_some(&self.cores))
                .await;
            // It cannot replay as far as its newest step, and so cannot fail by itself.
            if let (Err(fault), Some(temporal)) = (&advanced, &self.temporal)
                && crate::is_lost(fault, &self.services.store).await
            {
                temporal
                    .terminate(
                        run.workflow_id(),
                        &run_id.as_str().into(),
                        fault.root_cause().to_string(),
                    )
                    .await?;
            }
            let mut commands = advanced?;
            commands
                .iter_mut()
                .for_each(|command| commands::address(command, worker));
            self.large_guest_bytes
                .fetch_add(weight(&run), Ordering::Relaxed);
            self.cached.lock().insert(run_id.clone(), run);
            Ok(commands)
        };
        match AssertUnwindSafe(step)
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(anyhow!("the worker panicked")))
        {
            Ok(commands) => Completion::from_cmds(run_id, commands),
            Err(fault) => {
                metrics::counter!("airlock_step_faults_total").increment(1);
                tracing::warn!(run_id, "a step failed and will be tried again: {fault:#}");
                Completion::fail(
                    run_id,
                    Failure::application_failure(format!("{fault:#}"), false),
                    None,
                )
            }
        }
    }
}

fn weight(run: &Run) -> usize {
    Some(run.guest_bytes())
        .filter(|bytes| *bytes > LARGE_GUEST_BYTES)
        .unwrap_or(0)
}

async fn poll(core: &Core) -> Result<Option<WorkflowActivation>> {
    match core.poll_workflow_activation().await {
        Err(PollError::ShutDown) => Ok(None),
        polled => Ok(Some(polled?)),
    }
}

fn eviction(activation: &WorkflowActivation) -> Option<&RemoveFromCache> {
    activation.jobs.iter().find_map(|job| match &job.variant {
        Some(Job::RemoveFromCache(eviction)) => Some(eviction),
        _ => None,
    })
}

/// One thread per core. Guests yield every millisecond or so, and new work is looked for each time.
struct StepPool(Option<tokio::runtime::Runtime>);

impl StepPool {
    fn new() -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .thread_name("airlock-step")
            .enable_all()
            .global_queue_interval(2)
            .event_interval(4);
        Ok(Self(Some(builder.build()?)))
    }

    fn handle(&self) -> &tokio::runtime::Handle {
        self.0
            .as_ref()
            .expect("the runtime is taken only on drop")
            .handle()
    }
}

impl Drop for StepPool {
    /// A runtime may not be dropped in the usual way from inside another.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
