use std::fs::{DirBuilder, File};
use std::future::pending;
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use airlock_api::Api;
use airlock_catalog::Catalog;
use airlock_engine::Engine;
use airlock_policy::User;
use airlock_runs::{Runs, Temporal};
use airlock_store::Store;
use airlock_worker::{Services, Worker};
use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::Dev;
use crate::environment::Environment;
use crate::output;
use crate::settings::Settings;
use crate::temporal_server::{self, TemporalServer};
use crate::wiring::Parts;

/// Past the worker's own grace for activities. It is reached only if Temporal is gone.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(20);

pub async fn run(
    arguments: Dev,
    environment: &Environment,
    (parts, settings): (Parts, Settings),
    as_json: bool,
) -> Result<()> {
    let Dev { data, port } = arguments;
    let port = port.map_or_else(|| environment.number("PORT", 8080, 0..=u16::MAX), Ok)?;
    let plugins = data.join("plugins");
    let _lock = claim(&data, &plugins)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;

    let store = Store::open(&data.join("airlock.db")).await?;
    store.save_user(User::LOCAL, "seizu-admin").await?;
    let engine = Engine::new(parts.capabilities, Some(data.join("cache")))?;
    let catalog = Catalog::new(engine, store.clone(), parts.built_ins, settings.catalog);
    let connect = async {
        if settings.has_own_temporal {
            return Ok((None, Temporal::connect(settings.temporal).await?));
        }
        let (server, temporal) =
            TemporalServer::start(&temporal_server::find_program(environment)?, &data, settings.temporal).await?;
        anyhow::Ok((Some(server), temporal))
    };
    let ((mut server, temporal), watch) = tokio::try_join!(connect, catalog.watch(&plugins))?;
    tokio::spawn(watch);

    let services = Services { catalog: catalog.clone(), store: store.clone() };
    let worker = match settings.worker_enabled {
        true => Some(Worker::new(temporal.clone(), services, settings.cached_runs).await?),
        false => None,
    };
    let (shutdown, impatience) = listen_for_signals()?;
    let addresses = json!({
        "url": format!("http://{}", listener.local_addr()?),
        "plugins": plugins,
        "temporal": temporal.settings.address,
        "temporal_ui": server.as_ref().map(|server| &server.ui),
    });
    let router = Api { catalog, runs: Runs::new(temporal, store.clone()), store: store.clone() }.local_router();
    tokio::spawn(
        axum::serve(listener, router).with_graceful_shutdown(shutdown.clone().cancelled_owned()).into_future(),
    );
    output::report(as_json, &addresses, |addresses| {
        let text = |key| addresses[key].as_str().unwrap_or_default();
        let temporal = addresses["temporal_ui"].as_str().unwrap_or(text("temporal"));
        format!("Airlock is at {}\nTemporal is at {temporal}\nDrop plugins into {}", text("url"), text("plugins"))
    })?;

    let work = async {
        match worker {
            Some(worker) => worker.run(shutdown.clone()).await,
            None => shutdown.run_until_cancelled(pending()).await.unwrap_or(Ok(())),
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
    tokio::time::timeout(Duration::from_secs(2), store.close()).await.ok();
    result
}

/// Makes the folders, private since compiled code is loaded from them, and locks them.
fn claim(data: &Path, plugins: &Path) -> Result<File> {
    let made =
        DirBuilder::new().recursive(true).mode(0o700).create(plugins).and_then(|()| File::create(data.join("lock")));
    let lock =
        made.with_context(|| format!("cannot write to {}; choose another folder with --data", data.display()))?;
    lock.try_lock().ok().with_context(|| {
        format!("another `airlock dev` is using {}; stop it, or choose another folder with --data", data.display())
    })?;
    Ok(lock)
}

/// The first token asks for a graceful end. The second fires on another signal, or when that takes too long.
fn listen_for_signals() -> Result<(CancellationToken, CancellationToken)> {
    let tokens = (CancellationToken::new(), CancellationToken::new());
    let (shutdown, impatience) = tokens.clone();
    let [mut interrupt, mut terminate] = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
        next().await;
        tracing::info!("stopping; open runs go on at the next start");
        shutdown.cancel();
        tokio::time::timeout(SHUTDOWN_LIMIT, next()).await.ok();
        impatience.cancel();
    });
    Ok(tokens)
}
