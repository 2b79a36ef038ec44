//! `dev`, `serve` and `worker`: the same parts, put together in three ways.

use std::sync::Arc;
use std::time::Duration;

use airlock_api::{Api, Login, Oidc, OidcSettings};
use airlock_catalog::{Catalog, Components, Planner, Rights};
use airlock_engine::{Capabilities, Capability, Engine};
use airlock_policy::{Role, User};
use airlock_runs::{Runs, Temporal};
use airlock_schedules::Workflows;
use airlock_store::Store;
use airlock_worker::{Queues, Services, Worker};
use anyhow::{Context, Result, ensure};
use metrics_exporter_prometheus::PrometheusBuilder;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::data::{lock, open_store};
use crate::arguments::Host;
use crate::environment::Environment;
use crate::output;
use crate::settings::{Settings, public_settings};
use crate::temporal_server::{self, TemporalServer};
use crate::wiring::Parts;

/// Past the worker's own grace for activities. It is reached only if Temporal is gone.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Dev,
    Serve,
    Worker,
}

pub async fn run(
    mode: Mode,
    arguments: Host,
    environment: &Environment,
    more_capabilities: Vec<Arc<dyn Capability>>,
    as_json: bool,
) -> Result<()> {
    let Host { data, port } = arguments;
    let mut settings = Settings::read(environment)?;
    if mode == Mode::Worker && !settings.worker_enabled {
        output::note("TEMPORAL_WORKER_ENABLED is false, so there is nothing to do");
        return Ok(());
    }
    let store = open_store(environment, &data).await?;
    settings.policy.data.clone_from(&data);
    settings.policy.read()?;
    settings
        .sandbox
        .local
        .hidden
        .extend([data.clone(), settings.policy.path()]);
    let parts = Parts::new(&settings, &store, more_capabilities)?;
    let queues = queues(mode, environment, &parts.capabilities)?;
    let _lock = (mode == Mode::Dev).then(|| lock(&data)).transpose()?;
    let login = login(mode, environment, settings.oidc, &store).await?;
    let listener = listen(mode, port, environment).await?;
    let metrics = PrometheusBuilder::new().install_recorder()?;

    settings.catalog.is_dev = mode == Mode::Dev;
    let engine = Engine::new(
        parts.capabilities.clone(),
        public_settings(),
        Some(data.join("cache")),
    )?;
    let components = Components::new(engine, store.clone());
    let run_settings = Arc::new(settings.catalog);
    let rights = Rights::new(store.clone(), run_settings.clone());
    let catalog = Catalog::new(
        components.clone(),
        store.clone(),
        parts.built_ins.clone(),
        run_settings.clone(),
    );
    let planner = Arc::new(Planner {
        catalog: catalog.clone(),
        components: components.clone(),
        rights: rights.clone(),
        built_ins: parts.built_ins.clone(),
        settings: run_settings,
    });
    let connect = async {
        if settings.has_own_temporal || mode != Mode::Dev {
            return Ok((None, Temporal::connect(settings.temporal).await?));
        }
        // Hosts on any free port may start side by side, and would all find the UI's usual port free.
        let ui_port = if port == Some(0) {
            0
        } else {
            temporal_server::UI_PORT
        };
        let program = temporal_server::find_program(environment)?;
        let (server, temporal) =
            TemporalServer::start(&program, &data, ui_port, settings.temporal).await?;
        anyhow::Ok((Some(server), temporal))
    };
    // A worker takes its plugins from the store.
    let plugins = (mode != Mode::Worker).then(|| data.join("plugins"));
    let watch = async {
        if let Some(plugins) = &plugins {
            let policy = settings.policy.clone();
            tokio::spawn(
                catalog
                    .watch(plugins, Box::new(move || Ok(policy.read()?.0)))
                    .await?,
            );
        }
        Ok(())
    };
    let ((mut server, temporal), ()) = tokio::try_join!(connect, watch)?;
    temporal.check_queue_is_ours().await?;

    let services = Services {
        capabilities: parts.capabilities,
        built_ins: parts.built_ins,
        rights,
        planner: planner.clone(),
        graph: parts.graph.clone(),
        notifier: settings.notifier,
        secrets: settings.secrets,
        store: store.clone(),
    };
    let worker = match mode != Mode::Serve && settings.worker_enabled {
        true => Some(Worker::new(temporal.clone(), services, queues, settings.cached_runs).await?),
        false => None,
    };
    let (shutdown, impatience) = listen_for_signals()?;
    let addresses = json!({
        "url": listener.as_ref().map(TcpListener::local_addr).transpose()?.map(|address| format!("http://{address}")),
        "temporal": temporal.settings.address,
        "temporal_ui": server.as_ref().map(|server| &server.ui),
        "plugins": plugins,
    });
    let runs = Runs::new(temporal, store.clone());
    let workflows = Workflows::new(
        planner.clone(),
        parts.graph.clone(),
        runs.clone(),
        store.clone(),
        settings.workflows,
    )
    .await?;
    if mode != Mode::Worker {
        tokio::spawn(
            shutdown
                .clone()
                .run_until_cancelled_owned(workflows.clone().maintain()),
        );
    }
    let dev_folder = plugins
        .filter(|_| mode == Mode::Dev)
        .map(std::path::absolute)
        .transpose()?;
    let api = Api {
        catalog,
        components,
        planner,
        graph: parts.graph,
        runs,
        store: store.clone(),
        workflows,
        login,
        metrics,
        dev_folder,
    };
    settings.console.temporal_ui = settings
        .console
        .temporal_ui
        .or(server.as_ref().map(|server| server.ui.clone()));
    let router = match mode {
        Mode::Worker => api.health_router(),
        _ => api
            .clone()
            .router(airlock_console::router(api, settings.console)),
    };
    let serving = listener
        .map(|listener| tokio::spawn(airlock_api::serve(listener, router, shutdown.clone())));
    output::report(as_json, &addresses, |addresses| {
        let lines = [
            ("url", "Airlock is at"),
            ("temporal", "Temporal is at"),
            ("temporal_ui", "Its UI is at"),
            ("plugins", "Drop plugins into"),
        ];
        Vec::from_iter(
            lines
                .iter()
                .filter_map(|(key, words)| Some(format!("{words} {}", addresses[key].as_str()?))),
        )
        .join("\n")
    })?;

    let work = async {
        match (worker, serving) {
            (Some(worker), _) => worker.run(shutdown.clone()).await,
            (None, Some(serving)) => Ok(serving.await?),
            (None, None) => Ok(()),
        }
    };
    let result = tokio::select! {
        worked = work => worked,
        Some(ended) = async { Some(server.as_mut()?.ended().await) } => Err(ended),
        () = impatience.cancelled() => Ok(()),
    };
    if let Some(server) = server {
        server.stop().await;
    }
    tokio::time::timeout(Duration::from_secs(2), store.close())
        .await
        .ok();
    result
}

/// A capability's queue goes by the capability's name.
fn queues(mode: Mode, environment: &Environment, capabilities: &Capabilities) -> Result<Queues> {
    const MAIN: &str = "workflows";
    let own = Vec::from_iter(
        capabilities
            .iter()
            .filter_map(|capability| Some((capability.name(), capability.task_queue()?))),
    );
    let known = Vec::from_iter([MAIN].into_iter().chain(own.iter().map(|(name, _)| *name)));
    let asked = environment
        .text_or("AIRLOCK_WORKER_QUEUES", MAIN)
        .to_ascii_lowercase();
    let asked = if mode == Mode::Dev {
        known.clone()
    } else {
        asked.split(',').map(str::trim).collect()
    };
    ensure!(
        asked.iter().all(|name| known.contains(name)),
        "AIRLOCK_WORKER_QUEUES may list only {}",
        known.join(" and ")
    );
    let others = own
        .iter()
        .filter(|(name, _)| asked.contains(name))
        .map(|(_, queue)| queue.clone())
        .collect();
    Ok(Queues {
        workflows: asked.contains(&MAIN),
        others,
    })
}

async fn login(
    mode: Mode,
    environment: &Environment,
    oidc: Option<OidcSettings>,
    store: &Store,
) -> Result<Login> {
    match mode {
        Mode::Dev => store
            .save_user(&User::local(), Role::ADMIN)
            .await
            .map(|()| Login::None),
        Mode::Worker => Ok(Login::Bearer(None)),
        Mode::Serve => {
            ensure!(
                environment.flag("DEVELOPMENT_ONLY_REQUIRE_AUTH")? != Some(false),
                "`serve` always needs a login; remove DEVELOPMENT_ONLY_REQUIRE_AUTH, or use `airlock dev`"
            );
            let has_token = store
                .tokens()
                .await?
                .iter()
                .any(|token| token.revoked_at.is_none());
            ensure!(
                oidc.is_some() || has_token,
                "nobody could sign in; set JWKS_URL, or first run `airlock token create admin --role {}`",
                Role::ADMIN
            );
            if oidc.as_ref().is_some_and(|oidc| oidc.audience.is_none()) {
                tracing::warn!(
                    "JWT_AUDIENCE is not set, so a token that the provider issued for any application is accepted"
                );
            }
            Ok(Login::Bearer(
                oidc.map(Oidc::new).transpose()?.map(Arc::new),
            ))
        }
    }
}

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
    TcpListener::bind((host, port))
        .await
        .map(Some)
        .with_context(|| format!("cannot listen on {host}:{port}; choose another port with --port"))
}

/// The first token asks for a graceful end. The second fires on another signal, or when that takes too long.
fn listen_for_signals() -> Result<(CancellationToken, CancellationToken)> {
    let tokens = (CancellationToken::new(), CancellationToken::new());
    let (shutdown, impatience) = tokens.clone();
    let [mut interrupt, mut terminate] = [
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    ];
    tokio::spawn(async move {
        let mut next =
            async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
        next().await;
        tracing::info!("stopping; open runs go on at the next start");
        shutdown.cancel();
        tokio::time::timeout(SHUTDOWN_LIMIT, next()).await.ok();
        impatience.cancel();
    });
    Ok(tokens)
}
