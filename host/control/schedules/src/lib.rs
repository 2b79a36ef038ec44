//! Stored workflows: saving and seeding them, keeping their Temporal Schedules in step, and
//! clearing away what their runs leave.

mod checks;
mod controls;
mod import;
mod problem;
mod retention;
mod saving;
mod scheduler;
mod seed;
mod spec;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::Planner;
use airlock_definition::GraphAccess;
use airlock_runs::Runs;
use airlock_store::{SchedulesPaused, ServedPlugin, Store};
use anyhow::Result;
use tokio::time::{Instant, sleep};

pub use checks::Checks;
pub use import::{Imported, Item};
pub use problem::{Problem, parse_at};
pub use seed::Seeded;

/// How soon a plugin that becomes ready resumes its workflows.
const PLUGIN_CHECK: Duration = Duration::from_secs(2);
const RETENTION_CHECK: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone)]
pub struct Settings {
    pub reconcile_every: Duration,
    pub watch_poll: Duration,
    pub keep_values: Duration,
    pub keep_audit: Duration,
    /// Patterns for the tools that agents have besides the stored ones.
    pub provided_tools: Vec<String>,
}

pub struct Workflows {
    planner: Arc<Planner>,
    graph: Arc<dyn GraphAccess>,
    runs: Runs,
    store: Store,
    settings: Settings,
    installation: String,
    /// Keeps this process from writing a schedule from a stale read. Between processes, the next
    /// round puts that right.
    scheduling: tokio::sync::Mutex<()>,
    /// For each workflow that runs at an interval, the offset of its times from the epoch, as Temporal has it.
    phases: parking_lot::Mutex<HashMap<String, i64>>,
}

impl Workflows {
    pub async fn new(
        planner: Arc<Planner>,
        graph: Arc<dyn GraphAccess>,
        runs: Runs,
        store: Store,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let installation = store.installation().await?;
        Ok(Arc::new(Self {
            planner,
            graph,
            runs,
            store,
            settings,
            installation,
            scheduling: Default::default(),
            phases: Default::default(),
        }))
    }

    /// What pauses or resumes schedules when it changes.
    async fn conditions(&self) -> Result<(Vec<ServedPlugin>, bool)> {
        Ok((
            self.store.served_plugins().await?,
            self.store.note::<SchedulesPaused>("").await?.0,
        ))
    }

    /// Never ends. Any number of processes may run it.
    pub async fn maintain(self: Arc<Self>) {
        let retain = async {
            loop {
                self.apply_retention()
                    .await
                    .unwrap_or_else(|error| tracing::warn!("old data stays for now: {error:#}"));
                sleep(RETENTION_CHECK).await;
            }
        };
        let reconcile = async {
            loop {
                let conditions = self.conditions().await.ok();
                self.reconcile_all().await.unwrap_or_else(|error| {
                    tracing::warn!("schedules are not reconciled: {error:#}")
                });
                let due = Instant::now() + self.settings.reconcile_every;
                while Instant::now() < due && self.conditions().await.ok() == conditions {
                    sleep(PLUGIN_CHECK.min(self.settings.reconcile_every)).await;
                }
            }
        };
        tokio::join!(retain, reconcile);
    }
}
