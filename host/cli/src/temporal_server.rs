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

/// The port on which Temporal's UI usually is.
pub const UI_PORT: u16 = 8233;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Ends the server when its standard input closes, as it does even if this process is killed.
/// The server's SQLite database is safe against that.
const TETHER: &str = r#"read -r _; kill -KILL "$1""#;

/// What a server keeps of its runs.
#[derive(Clone, Copy)]
pub enum Keeping {
    /// It has a database, and a UI on this port if that is free.
    Runs { ui_port: u16 },
    /// It has neither.
    Nothing,
}

/// A running server, which ends with this process.
pub struct TemporalServer {
    server: Child,
    tether: Child,
    port: u16,
    log: PathBuf,
    /// The URL of its UI, if it has one.
    pub ui: Option<String>,
}

/// Finds Temporal's command line: `AIRLOCK_TEMPORAL_BIN`, else the first on `PATH`, else the one
/// that `make tools` left in the working folder, if that `is_trusted`.
pub fn find_program(environment: &Environment, is_trusted: bool) -> Result<PathBuf> {
    if let Some(program) = environment.text("AIRLOCK_TEMPORAL_BIN") {
        return Ok(program.into());
    }
    let search_path = environment.text("PATH").unwrap_or_default();
    std::env::split_paths(search_path)
        .chain(is_trusted.then(|| ".tools/bin".into()))
        .map(|folder| folder.join("temporal"))
        .find(|program| program.is_file())
        .context(
            "Temporal's command line, `temporal`, is not on PATH; install it \
             (`brew install temporal`, or `conda install -c conda-forge temporalio-cli`), \
             name it in AIRLOCK_TEMPORAL_BIN, or point TEMPORAL_ADDRESS at a server",
        )
}

impl TemporalServer {
    /// Starts the server on free ports, with its files in `data`.
    pub fn start(program: &Path, data: &Path, keeping: Keeping, namespace: &str) -> Result<Self> {
        let port = free_port(0)?;
        let mut command = Command::new(program);
        command.args(["server", "start-dev"]);
        let mut ui = None;
        if let Keeping::Runs { ui_port } = keeping {
            let ui_port = free_port(ui_port).or_else(|_| free_port(0))?;
            command.args(["--ui-ip", "127.0.0.1", "--ui-port", &ui_port.to_string()]);
            command.arg("--db-filename").arg(data.join("temporal.db"));
            ui = Some(format!("http://127.0.0.1:{ui_port}"));
        } else {
            command.arg("--headless");
        }
        let log = data.join("temporal.log");
        let output = File::create(&log)?;
        // Groups of their own keep Ctrl-C from both processes, so that the worker can finish first.
        let server = command
            .args(["--ip", "127.0.0.1"])
            .args(["--namespace", namespace])
            .args(["--port", &port.to_string()])
            .env_clear()
            .env("HOME", data)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let process_id = server.id().context("Temporal ended at once")?;
        let tether = Command::new("/bin/sh")
            .args(["-c", TETHER, "airlock-tether", &process_id.to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok(Self {
            server,
            tether,
            port,
            log,
            ui,
        })
    }

    /// Connects to the server once it is ready, whatever address and login `settings` has.
    pub async fn connect(&mut self, settings: TemporalSettings) -> Result<Temporal> {
        let settings = TemporalSettings {
            address: format!("127.0.0.1:{}", self.port),
            api_key: None,
            tls: None,
            ..settings
        };
        let connecting = tokio::time::timeout(START_TIMEOUT, connect_when_ready(settings));
        let connected = tokio::select! {
            connected = connecting => connected,
            fault = self.ended() => return Err(fault),
        };
        connected.with_context(|| format!("Temporal did not start; see {}", self.log.display()))
    }

    /// Waits for the server to end by itself, and gives the error that says so.
    pub async fn ended(&mut self) -> anyhow::Error {
        let status = match self.server.wait().await {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        anyhow!(
            "the Temporal server ended ({status}); see {}",
            self.log.display()
        )
    }

    /// Kills the server, and waits until it is gone.
    pub async fn stop(mut self) {
        self.tether.kill().await.ok();
        self.server.kill().await.ok();
    }
}

async fn connect_when_ready(settings: TemporalSettings) -> Temporal {
    loop {
        match Temporal::connect(settings.clone()).await {
            Ok(temporal) => return temporal,
            Err(_) => tokio::time::sleep(Duration::from_millis(25)).await,
        }
    }
}

/// Gives `wanted` if it is free, or any free port for 0.
fn free_port(wanted: u16) -> std::io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?;
    Ok(listener.local_addr()?.port())
}
