//! A host that lives for one run of one bundled plugin. It serves no API, and its store and its
//! Temporal server end with it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::Planner;
use airlock_policy::{Role, User};
use airlock_runs::{PluginRun, Run, Runs, new_workflow_id};
use airlock_store::{EventKind, Schema, Store};
use airlock_types::raw_json::RawRows;
use airlock_types::{Actor, PluginName, RunStatus};
use airlock_worker::{Queues, Services, Worker};
use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{Mode, adapt_settings, make_planner, watch_plugins};
use crate::commands::follow::Shown;
use crate::commands::run::typed_parameters;
use crate::settings::Settings;
use crate::temporal_server::{Keeping, TemporalServer};
use crate::wiring::Parts;

const POLL: Duration = Duration::from_millis(250);

pub struct TransientHost {
    pub store: Store,
    pub parts: Parts,
    /// Holds the store, the plugin and the sandboxes.
    pub scratch: TempDir,
}

/// What the one run is to be.
pub struct Errand<'a> {
    pub plugin: &'a str,
    /// Each is `NAME=VALUE`.
    pub parameters: &'a [String],
    pub rows: Vec<Value>,
}

impl TransientHost {
    /// Puts the host together. `data` is for what is worth keeping: compiled code, advisories and
    /// the key for receipts.
    pub async fn new(settings: &mut Settings, data: &Path) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("airlock-").tempdir()?;
        adapt_settings(settings, Mode::Dev, data)?;
        // Its spans would go with its store.
        settings.traces = Ok(None);
        settings.sandbox.local.folder = scratch.path().join("sandboxes");
        let store = Store::open_with(&scratch.path().join("airlock.db"), Schema::Migrated).await?;
        store.save_user(&User::local(), Role::ADMIN).await?;
        Ok(Self {
            parts: Parts::new(settings, &store, Vec::new())?,
            store,
            scratch,
        })
    }

    /// Does the run, with its progress on stderr. `temporal` is Temporal's command line.
    pub async fn run(
        &self,
        settings: Settings,
        temporal: &Path,
        errand: Errand<'_>,
    ) -> Result<Run> {
        let namespace = &settings.temporal.namespace;
        let mut server =
            TemporalServer::start(temporal, self.scratch.path(), Keeping::Nothing, namespace)?;
        // Sandboxes are set up while Temporal starts. A failure shows when one is needed.
        let backend = self.parts.dependencies.backend.clone();
        if backend.is_local() {
            tokio::spawn(async move { backend.diagnose().await });
        }
        let planner = make_planner(
            &self.parts,
            &self.store,
            settings.catalog,
            &settings.policy.data,
        )?;
        let plugins = self.scratch.path().join("plugins");
        write_bundled(errand.plugin, &plugins)?;
        let loading = watch_plugins(&planner.catalog, &plugins, settings.policy.clone());
        let (temporal, ()) = tokio::try_join!(server.connect(settings.temporal), loading)?;

        let services = Services {
            capabilities: self.parts.capabilities.clone(),
            built_ins: self.parts.built_ins.clone(),
            rights: planner.rights.clone(),
            planner: planner.clone(),
            graph: self.parts.graph.clone(),
            notifier: settings.notifier,
            holds: settings.policy.holds(),
            has_inbox: false,
            tracer: self.parts.tracer.clone(),
            secrets: settings.secrets,
            store: self.store.clone(),
        };
        let queues = Queues {
            workflows: true,
            others: Vec::new(),
        };
        let worker = Worker::new(temporal.clone(), services, queues, settings.cached_runs).await?;
        let runs = Runs::new(temporal, self.store.clone());
        let ended = tokio::select! {
            ended = self.see_through(&runs, &planner, errand) => ended,
            stopped = worker.run(CancellationToken::new()) => Err(stopped.err().unwrap_or(anyhow!("the worker stopped"))),
            fault = server.ended() => Err(fault),
            _ = tokio::signal::ctrl_c() => Err(anyhow!("it was interrupted")),
        };
        server.stop().await;
        ended
    }

    async fn see_through(
        &self,
        runs: &Runs,
        planner: &Arc<Planner>,
        errand: Errand<'_>,
    ) -> Result<Run> {
        let name = PluginName::from(errand.plugin);
        let serving = planner.catalog.reviews(&name).await?.serving;
        let schema = serving.map(|review| review.manifest.parameters_schema);
        let parameters = typed_parameters(errand.parameters, &schema.unwrap_or_default())?;
        let user = Actor::from(User::local().as_str());
        let rows = RawRows::new(&errand.rows)?;
        let id = new_workflow_id(&name);
        let wanted = PluginRun {
            name,
            parameters,
            rows: Some(rows),
            ..PluginRun::default()
        };
        let mut run = runs.start_plugin(planner, &user, id, wanted).await?;
        let mut shown = Shown::default();
        while run.status == RunStatus::Running {
            run = runs.show(&run.workflow_id, POLL).await?;
            for (position, event) in self
                .store
                .events_after(&run.workflow_id, shown.position)
                .await?
            {
                shown.position = position;
                // Phases are for those who write or approve a plugin.
                if !matches!(event.kind, EventKind::Phase { .. }) {
                    shown.print(&event, &run.workflow_id);
                }
            }
        }
        Ok(run)
    }
}

fn write_bundled(name: &str, folder: &Path) -> Result<()> {
    let mut bundled = airlock_bundled::PLUGINS.iter();
    let plugin = bundled
        .find(|plugin| plugin.name == name)
        .with_context(|| format!("{name} is not bundled"))?;
    std::fs::create_dir(folder)?;
    Ok(std::fs::write(
        folder.join(format!("{name}.wasm")),
        plugin.component,
    )?)
}
