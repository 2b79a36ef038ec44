//! Polls Temporal, and drives runs and their activities.

mod activity;
mod executions;
mod workflow;

use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::{Components, Planner, Rights};
use airlock_definition::{BuiltIns, GraphAccess, Notifier};
use airlock_engine::{Capabilities, TaskQueue};
use airlock_runs::Temporal;
use airlock_store::{NoComponent, Removed, Restored, Store};
use airlock_types::Secrets;
use anyhow::{Context, Result, anyhow};
use futures::future::{join_all, try_join, try_join_all};
use temporalio_common::worker::WorkerTaskTypes;
use temporalio_sdk_core::{
    CoreRuntime, PollerBehavior, RuntimeOptions, Worker as Core, WorkerConfig,
    WorkerVersioningStrategy,
};
use tokio_util::sync::CancellationToken;

use activity::Home;

pub use workflow::replay;
pub use workflow::trace::{Step, Trace, TracedCall};

/// How long activities get to finish on shutdown, before they are stopped and left to a retry.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
/// How long a dead worker's runs wait before another takes them.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);

const QUEUE_CHECK: Duration = Duration::from_secs(15);
const MAX_WORKFLOW_TASKS: usize = 200;

/// What the deterministic half of the worker reads. None of it holds a setting that an operator can change.
#[derive(Clone)]
pub struct RunServices {
    pub components: Arc<Components>,
    /// Consulted only for plans of driver version 1, which do not say how their built-ins run.
    pub built_ins: BuiltIns,
    pub store: Store,
    /// Only for a replay.
    pub trace: Option<Trace>,
}

/// What activities read the present from, and act through.
#[derive(Clone)]
pub struct Services {
    pub capabilities: Capabilities,
    pub built_ins: BuiltIns,
    pub rights: Arc<Rights>,
    pub planner: Arc<Planner>,
    pub graph: Arc<dyn GraphAccess>,
    pub notifier: Arc<dyn Notifier>,
    /// What the gate masks in every answer.
    pub secrets: Secrets,
    pub store: Store,
}

impl Services {
    fn for_runs(&self) -> RunServices {
        RunServices {
            components: self.planner.components.clone(),
            built_ins: self.built_ins.clone(),
            store: self.store.clone(),
            trace: None,
        }
    }
}

/// Whether a fault is one that no retry mends: a restored store lacks what a history refers to. In any
/// other store that means a worker with the wrong database, for which runs must wait.
async fn is_lost(fault: &anyhow::Error, store: &Store) -> bool {
    let is_missing = fault.is::<Removed>() || fault.is::<NoComponent>();
    is_missing && store.note("").await.is_ok_and(|Restored(at)| at.is_some())
}

/// What one process serves.
pub struct Queues {
    pub workflows: bool,
    /// Those of capabilities.
    pub others: Vec<TaskQueue>,
}

pub struct Worker {
    workflows: Option<Arc<Core>>,
    /// They serve only activities.
    others: Vec<Arc<Core>>,
    /// The queues that a worker of something else might poll too.
    named_queues: Vec<TaskQueue>,
    home: Arc<Home>,
    temporal: Temporal,
    services: Services,
    cached_runs: usize,
}

impl Worker {
    /// `cached_runs` stay in memory between steps. Others are replayed, as all are when it is 0.
    pub async fn new(
        temporal: Temporal,
        services: Services,
        queues: Queues,
        cached_runs: usize,
    ) -> Result<Self> {
        for queue in &queues.others {
            temporal
                .foreign_poller(&queue.name, queue.setting)
                .await?
                .map_or(Ok(()), Err)?;
        }
        let options = RuntimeOptions::builder()
            .heartbeat_interval(None)
            .build()
            .map_err(|error| anyhow!(error))?;
        let (runtime, main) = (
            CoreRuntime::new_assume_tokio(options)?,
            config(
                &temporal.settings.namespace,
                &temporal.settings.task_queue,
                cached_runs,
            )?,
        );
        let start = |config| {
            temporalio_sdk_core::init_worker(&runtime, config, temporal.connection.clone())
                .map(Arc::new)
        };
        let for_activities = |queue: String| {
            let mut config = main.clone();
            (config.task_queue, config.max_cached_workflows) = (queue, 0);
            (
                config.task_types.enable_workflows,
                config.task_types.enable_local_activities,
            ) = (false, false);
            start(config)
        };
        let home = Arc::new(Home::beside(&main.task_queue));
        let mut named_queues = queues.others.clone();
        if queues.workflows {
            named_queues.push(TaskQueue {
                name: main.task_queue.clone(),
                setting: Temporal::QUEUE_SETTING,
            });
        }
        let others = queues
            .others
            .into_iter()
            .map(|queue| queue.name)
            .chain(queues.workflows.then(|| home.queue.clone()))
            .map(for_activities)
            .collect::<Result<_>>()?;
        let workflows = queues.workflows.then(|| start(main)).transpose()?;
        if let Some(core) = &workflows {
            core.validate().await.with_context(|| {
                format!(
                    "Temporal at {} refused the worker",
                    temporal.settings.address
                )
            })?;
        }
        Ok(Self {
            workflows,
            others,
            named_queues,
            home,
            temporal,
            services,
            cached_runs,
        })
    }

    /// Serves until `shutdown` fires, then finishes the work in hand.
    pub async fn run(self, shutdown: CancellationToken) -> Result<()> {
        let cores = Vec::from_iter(self.workflows.iter().chain(&self.others));
        let runs = self.workflows.iter().map(|core| {
            workflow::serve(
                core.clone(),
                self.temporal.clone(),
                self.services.for_runs(),
                self.cached_runs,
            )
        });
        let activities = cores.iter().map(|core| {
            activity::serve(
                Arc::clone(core),
                self.temporal.clone(),
                self.services.clone(),
                self.home.clone(),
            )
        });
        let mut intruder = None;
        let stop = async {
            intruder = shutdown
                .run_until_cancelled(self.await_foreign_poller())
                .await;
            cores.iter().for_each(|core| core.initiate_shutdown());
            std::future::pending().await
        };
        tokio::select! {
            served = try_join(try_join_all(runs), try_join_all(activities)) => served?,
            never = stop => never,
            never = self.home.sweep(&self.temporal, &self.services.capabilities) => never,
        };
        join_all(cores.iter().map(|core| core.shutdown())).await;
        intruder.map_or(Ok(()), Err)
    }

    /// A queue's owner may have been down when this worker started.
    async fn await_foreign_poller(&self) -> anyhow::Error {
        loop {
            tokio::time::sleep(QUEUE_CHECK).await;
            for queue in &self.named_queues {
                if let Ok(Some(error)) = self
                    .temporal
                    .foreign_poller(&queue.name, queue.setting)
                    .await
                {
                    return error;
                }
            }
        }
    }
}

fn config(namespace: &str, task_queue: &str, cached_runs: usize) -> Result<WorkerConfig> {
    let task_types = WorkerTaskTypes {
        enable_workflows: true,
        enable_local_activities: true,
        enable_remote_activities: true,
        enable_nexus: false,
    };
    WorkerConfig::builder()
        .namespace(namespace)
        .task_queue(task_queue)
        .task_types(task_types)
        .versioning_strategy(WorkerVersioningStrategy::None {
            build_id: concat!("airlock-", env!("CARGO_PKG_VERSION")).into(),
        })
        // Core steps only as many runs at once as it may cache, so a smaller cache is kept by evicting.
        .max_cached_workflows(cached_runs.max(MAX_WORKFLOW_TASKS + 1))
        .max_outstanding_workflow_tasks(MAX_WORKFLOW_TASKS)
        .max_outstanding_local_activities(200_usize)
        // Above what one run may have in flight, so that no run can take them all.
        .max_outstanding_activities(2000_usize)
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(8))
        .nonsticky_to_sticky_poll_ratio(0.5)
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(4))
        .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
        // An activity learns of its cancellation from the reply to a heartbeat.
        .max_heartbeat_throttle_interval(activity::HEARTBEAT_INTERVAL)
        .graceful_shutdown_period(SHUTDOWN_GRACE)
        .build()
        .map_err(|error| anyhow!(error))
}
