//! The Temporal development server that `airlock dev` brings along.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use airlock_runs::{Temporal, TemporalSettings};
use anyhow::{Context, Result, anyhow};
use tokio::process::{Child, Command};

use crate::environment::Environment;

pub const UI_PORT: u16 = 8233;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Ends the server when its standard input closes, as it does even if this process is killed.
/// The server's SQLite database is safe against that.
const TETHER: &str = r#"read -r _; kill -KILL "$1""#;

pub struct TemporalServer {
    server: Child,
    tether: Child,
    log: PathBuf,
    pub ui: String,
}

/// `AIRLOCK_TEMPORAL_BIN`, else the first on `PATH`, else the one from `make tools`.
pub fn find_program(environment: &Environment) -> Result<PathBuf> {
    if let Some(program) = environment.text("AIRLOCK_TEMPORAL_BIN") {
        return Ok(program.into());
    }
    let folders = std::env::split_paths(environment.text("PATH").unwrap_or_default())
        .chain([".tools/bin".into()]);
    folders.map(|folder| folder.join("temporal")).find(|program| program.is_file()).context(
        "Temporal's command line, `temporal`, is not on PATH; install it (`brew install temporal`, or \
         `conda install -c conda-forge temporalio-cli`), name it in AIRLOCK_TEMPORAL_BIN, or point TEMPORAL_ADDRESS at a server",
    )
}

impl TemporalServer {
    /// Starts the server on free ports, with its database in `data`, and connects to it. Its UI gets `ui_port` if
    /// that is free.
    pub async fn start(
        program: &Path,
        data: &Path,
        ui_port: u16,
        settings: TemporalSettings,
    ) -> Result<(Self, Temporal)> {
        let (port, ui_port) = (free_port(0)?, free_port(ui_port).or_else(|_| free_port(0))?);
        let log = data.join("temporal.log");
        let output = File::create(&log)?;
        // Groups of their own keep Ctrl-C from them, so that the worker can finish first.
        let server = Command::new(program)
            .args([
                "server",
                "start-dev",
                "--ip",
                "127.0.0.1",
                "--ui-ip",
                "127.0.0.1",
                "--namespace",
                &settings.namespace,
            ])
            .args([
                "--port",
                &port.to_string(),
                "--ui-port",
                &ui_port.to_string(),
                "--db-filename",
            ])
            .arg(data.join("temporal.db"))
            .env_clear()
            .env("HOME", data)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let tether = Command::new("/bin/sh")
            .args([
                "-c",
                TETHER,
                "airlock-tether",
                &server.id().context("Temporal ended at once")?.to_string(),
            ])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;

        let mut started = Self {
            server,
            tether,
            log,
            ui: format!("http://127.0.0.1:{ui_port}"),
        };
        let settings = TemporalSettings {
            address: format!("127.0.0.1:{port}"),
            api_key: None,
            tls: None,
            ..settings
        };
        let temporal = tokio::select! {
            connected = tokio::time::timeout(START_TIMEOUT, connect_when_ready(settings)) => connected,
            ended = started.ended() => return Err(ended),
        };
        let temporal = temporal
            .with_context(|| format!("Temporal did not start; see {}", started.log.display()))?;
        Ok((started, temporal))
    }

    /// Resolves only if the server ends by itself.
    pub async fn ended(&mut self) -> anyhow::Error {
        let status = self
            .server
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        anyhow!(
            "the Temporal server ended ({status}); see {}",
            self.log.display()
        )
    }

    pub async fn stop(mut self) {
        self.tether.kill().await.ok();
        self.server.kill().await.ok();
    }
}

async fn connect_when_ready(settings: TemporalSettings) -> Temporal {
    loop {
        match Temporal::connect(settings.clone()).await {
            Ok(temporal) => return temporal,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

fn free_port(wanted: u16) -> std::io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?
        .local_addr()?
        .port())
}
