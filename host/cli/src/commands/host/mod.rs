//! `dev`, `serve` and `worker`: the same parts, put together in three ways.

mod bundled;
mod connection;
mod login;
mod pinned;
mod queues;
mod signals;
mod transient;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use airlock_api::Api;
use airlock_catalog::{Catalog, Components, Planner, Rights};
use airlock_engine::{Capability, Engine};
use airlock_otlp::{Collector, keep_exporting};
use airlock_runs::Runs;
use airlock_schedules::Workflows;
use airlock_store::Store;
use airlock_webhooks::Webhooks;
use airlock_worker::{Services, Worker};
use anyhow::{Context, Result};
use metrics_exporter_prometheus::PrometheusBuilder;
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::data::{lock, open_store};
use crate::arguments::Host;
use crate::environment::Environment;
use crate::output::{Format, note};
use crate::settings::{PolicyFile, Settings, Traces, public_settings, read_registries};
use crate::temporal_server::TemporalServer;
use crate::wiring::Parts;
use connection::Connection;
use pinned::Pinned;
use signals::Signals;
pub use transient::{Errand, TransientHost};

const STORE_CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Which of the three commands runs the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The API, a worker and Temporal, on loopback and with no login.
    Dev,
    /// The API, with no worker.
    Serve,
    /// A worker, which serves only health and metrics.
    Worker,
}

/// Starts a host, and keeps it running until a signal stops it.
pub async fn run(
    mode: Mode,
    arguments: Host,
    environment: &Environment,
    more_capabilities: Vec<Arc<dyn Capability>>,
    format: Format,
) -> Result<()> {
    let data = &arguments.data;
    let mut settings = Settings::read(environment)?;
    if mode == Mode::Worker && !settings.worker_enabled {
        note("TEMPORAL_WORKER_ENABLED is false, so there is nothing to do");
        return Ok(());
    }
    let store = open_store(environment, data).await?;
    adapt_settings(&mut settings, mode, data)?;

    // What can be refused at once comes before the wait for Temporal.
    let parts = Parts::new(&settings, &store, more_capabilities)?;
    settings.policy.check(&parts.capabilities)?;
    let queues = queues::choose(mode, environment, &parts.capabilities)?;
    let _lock = (mode == Mode::Dev).then(|| lock(data)).transpose()?;
    let login = login::choose(mode, environment, settings.oidc, &store).await?;
    let listener = listen(mode, arguments.port, environment).await?;
    for doubt in environment.doubts() {
        tracing::warn!("{doubt}");
    }
    let metrics = PrometheusBuilder::new().install_recorder()?;
    export_traces(settings.traces, &store);
    let planner = make_planner(&parts, &store, settings.catalog, data)?;

    // A worker takes its plugins from the store.
    let plugin_folder = (mode != Mode::Worker).then(|| data.join("plugins"));
    let connecting = async {
        if mode == Mode::Dev && !settings.has_own_temporal {
            Connection::to_new_server(settings.temporal, &arguments, environment).await
        } else {
            Connection::to_running_server(settings.temporal, settings.temporal_wait).await
        }
    };
    let watching = async {
        let Some(folder) = &plugin_folder else {
            return Ok(());
        };
        tend_plugins(&planner.catalog, folder, &settings.policy).await
    };
    let (connection, ()) = tokio::try_join!(connecting, watching)?;
    let temporal = &connection.temporal;
    temporal.check_queue_is_ours().await?;

    let worker = if mode != Mode::Serve && settings.worker_enabled {
        let services = Services {
            capabilities: parts.capabilities,
            built_ins: parts.built_ins,
            rights: planner.rights.clone(),
            planner: planner.clone(),
            graph: parts.graph.clone(),
            notifier: settings.notifier,
            holds: settings.policy.holds(),
            has_inbox: true,
            tracer: parts.tracer,
            secrets: settings.secrets,
            store: store.clone(),
        };
        Some(Worker::new(temporal.clone(), services, queues, settings.cached_runs).await?)
    } else {
        None
    };
    let signals = Signals::listen()?;
    let addresses = Addresses::new(listener.as_ref(), &connection, plugin_folder.clone())?;

    let runs = Runs::new(temporal.clone(), store.clone());
    let workflows = Workflows::new(
        planner.clone(),
        parts.graph.clone(),
        runs.clone(),
        store.clone(),
        settings.workflows,
    )
    .await?;
    let policy = settings.policy;
    let of_webhooks = airlock_webhooks::Settings {
        secrets: Box::new(move || Ok(policy.read()?.webhook_secrets)),
        max_per_minute: settings.deliveries_per_minute,
    };
    let webhooks = Webhooks::new(planner.clone(), runs.clone(), store.clone(), of_webhooks);
    if mode != Mode::Worker {
        let maintaining =
            futures::future::join(workflows.clone().maintain(), webhooks.clone().dispatch());
        tokio::spawn(
            signals
                .shutdown
                .clone()
                .run_until_cancelled_owned(maintaining),
        );
    }
    let dev_folder = plugin_folder.filter(|_| mode == Mode::Dev);
    let api = Api {
        catalog: planner.catalog.clone(),
        components: planner.components.clone(),
        planner,
        graph: parts.graph,
        ledger: parts.ledger,
        runs,
        store: store.clone(),
        workflows,
        webhooks,
        login,
        refusals: Default::default(),
        metrics,
        metrics_token: settings.metrics_token,
        dev_folder: dev_folder.map(std::path::absolute).transpose()?,
    };
    if settings.console.temporal_ui.is_none() {
        settings.console.temporal_ui = addresses.temporal_ui.clone();
    }
    let serving = listener.map(|listener| serve(mode, listener, api, settings.console, &signals));
    format.print(&addresses, Addresses::render)?;

    let outcome = work_until_stopped(worker, serving, connection.own_server, &signals).await;
    tokio::time::timeout(STORE_CLOSE_TIMEOUT, store.close())
        .await
        .ok();
    outcome
}

/// Adds to the settings what follows from the command line, and checks the policy file.
fn adapt_settings(settings: &mut Settings, mode: Mode, data: &Path) -> Result<()> {
    settings.catalog.is_dev = mode == Mode::Dev;
    settings.policy.data = data.to_owned();
    settings.policy.read()?;
    let hidden_from_sandboxes = &mut settings.sandbox.local.hidden;
    hidden_from_sandboxes.push(data.to_owned());
    hidden_from_sandboxes.push(settings.policy.path());
    hidden_from_sandboxes.extend(settings.policy.environment.secret_files());
    Ok(())
}

/// Sends spans to the collector in the background, if tracing is on.
fn export_traces(traces: Result<Option<Traces>>, store: &Store) {
    let start = |traces: Option<Traces>| {
        if let Some(traces) = traces {
            let collector = Collector::new(traces.collector)?;
            tokio::spawn(keep_exporting(collector, store.clone(), traces.pause));
        }
        Ok(())
    };
    if let Err(error) = traces.and_then(start) {
        tracing::warn!("no traces are sent: {error:#}");
    }
}

/// Opens the API's port.
///
/// A worker listens only when asked, as it often shares its `.env` and its machine with a server.
async fn listen(
    mode: Mode,
    port: Option<u16>,
    environment: &Environment,
) -> Result<Option<TcpListener>> {
    let port = match port {
        Some(port) => port,
        None if mode == Mode::Worker => return Ok(None),
        None => environment.number("PORT", 8080, 0..=u16::MAX)?,
    };
    let host = if mode == Mode::Dev {
        "127.0.0.1"
    } else {
        environment.text("HOST").unwrap_or("0.0.0.0")
    };
    let listener = TcpListener::bind((host, port)).await.with_context(|| {
        format!("cannot listen on {host}:{port}; choose another port with --port")
    })?;
    Ok(Some(listener))
}

/// Makes the planner, with the engine, the catalog and the rights that it consults.
fn make_planner(
    parts: &Parts,
    store: &Store,
    settings: airlock_catalog::Settings,
    data: &Path,
) -> Result<Arc<Planner>> {
    let cache = data.join("cache");
    let engine = Engine::new(parts.capabilities.clone(), public_settings(), Some(cache))?;
    let components = Components::new(engine, store.clone());
    let settings = Arc::new(settings);
    let catalog = Catalog::new(
        components.clone(),
        store.clone(),
        parts.built_ins.clone(),
        settings.clone(),
    );
    Ok(Arc::new(Planner {
        catalog,
        components,
        rights: Rights::new(store.clone(), settings.clone()),
        built_ins: parts.built_ins.clone(),
        settings,
    }))
}

/// Upgrades the bundled plugins, watches the folder, and keeps the pinned plugins in it.
async fn tend_plugins(catalog: &Arc<Catalog>, folder: &Path, policy: &PolicyFile) -> Result<()> {
    bundled::upgrade(catalog, folder, &policy.read()?.trust).await?;
    watch_plugins(catalog, folder, policy.clone()).await?;
    let pinned = Pinned {
        catalog: catalog.clone(),
        folder: folder.to_owned(),
        policy: policy.clone(),
        registries: read_registries(&policy.environment)?,
    };
    tokio::spawn(pinned.follow());
    Ok(())
}

/// Loads the plugin folder, and follows its changes in the background.
async fn watch_plugins(catalog: &Arc<Catalog>, folder: &Path, policy: PolicyFile) -> Result<()> {
    let path = folder.to_owned();
    let read_trust = Box::new(move || Ok(pinned::trust_in(&path, policy.read()?)));
    let following = catalog.watch(folder, read_trust).await?;
    tokio::spawn(following);
    Ok(())
}

/// Serves the routes of this mode in the background, until the shutdown.
fn serve(
    mode: Mode,
    listener: TcpListener,
    api: Api,
    console: airlock_console::Settings,
    signals: &Signals,
) -> JoinHandle<()> {
    let router = match mode {
        Mode::Worker => api.health_router(),
        Mode::Dev | Mode::Serve => {
            let pages = airlock_console::router(api.clone(), console);
            api.router(pages)
        }
    };
    tokio::spawn(airlock_api::serve(
        listener,
        router,
        signals.shutdown.clone(),
    ))
}

/// Runs the worker, or else waits for the API, and then stops the host's own Temporal server.
async fn work_until_stopped(
    worker: Option<Worker>,
    serving: Option<JoinHandle<()>>,
    mut own_server: Option<TemporalServer>,
    signals: &Signals,
) -> Result<()> {
    let work = async {
        if let Some(worker) = worker {
            return worker.run(signals.shutdown.clone()).await;
        }
        if let Some(serving) = serving {
            serving.await?;
        }
        Ok(())
    };
    let server_fault = async {
        match &mut own_server {
            Some(server) => server.ended().await,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        fault = server_fault => Err(fault),
        () = signals.abort.cancelled() => Ok(()),
    };
    if let Some(server) = own_server {
        server.stop().await;
    }
    outcome
}

/// Where a host that has started can be found.
#[derive(Serialize)]
struct Addresses {
    url: Option<String>,
    temporal: String,
    temporal_ui: Option<String>,
    plugins: Option<PathBuf>,
}

impl Addresses {
    fn new(
        listener: Option<&TcpListener>,
        connection: &Connection,
        plugins: Option<PathBuf>,
    ) -> Result<Self> {
        let address = listener.map(TcpListener::local_addr).transpose()?;
        Ok(Self {
            url: address.map(|address| format!("http://{address}")),
            temporal: connection.temporal.settings.address.clone(),
            temporal_ui: connection
                .own_server
                .as_ref()
                .and_then(|server| server.ui.clone()),
            plugins,
        })
    }

    fn render(&self) -> String {
        let mut lines = Vec::new();
        if let Some(url) = &self.url {
            lines.push(format!("Airlock is at {url}"));
        }
        lines.push(format!("Temporal is at {}", self.temporal));
        if let Some(ui) = &self.temporal_ui {
            lines.push(format!("Temporal's own UI is at {ui}"));
        }
        if let Some(folder) = &self.plugins {
            lines.push(format!("Drop plugins into {}", folder.display()));
        }
        lines.join("\n")
    }
}
