//! The `airlock` command: its arguments, its settings, and the wiring of the parts.

mod arguments;
mod client;
mod commands;
mod environment;
mod files;
mod output;
mod settings;
mod temporal_server;
mod wiring;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use airlock_engine::Capability;
use anyhow::{Context, Result};
use clap::Parser;
use tracing_subscriber::EnvFilter;

use arguments::{Arguments, Command};
use environment::Environment;

const DEFAULT_LOG: &str = "warn,airlock=info,temporalio_sdk_core::worker::activities=error,temporalio_client=error,sqlx=error,genai=off,rmcp=off";

/// Runs the command line, with `more_capabilities` beside the ones that Airlock ships.
pub fn main(more_capabilities: Vec<Arc<dyn Capability>>) -> ExitCode {
    airlock_machines::local::enter_if_asked();
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // Clap would exit with 2, which here means a run that ended with errors.
        Err(usage) => {
            return if usage.print().is_ok() && !usage.use_stderr() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            };
        }
    };
    run(arguments, more_capabilities).unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(arguments: Arguments, more_capabilities: Vec<Arc<dyn Capability>>) -> Result<ExitCode> {
    let environment = Environment::load()?;
    let default_log = if arguments.command.serves() {
        DEFAULT_LOG
    } else {
        "error"
    };
    let filter = EnvFilter::try_new(environment.text("AIRLOCK_LOG").unwrap_or(default_log))
        .context("AIRLOCK_LOG is not a log filter")?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    let is_production = matches!(arguments.command, Command::Serve(_) | Command::Worker(_));
    match environment
        .flag("AIRLOCK_LOG_JSON")?
        .unwrap_or(is_production)
    {
        true => log.json().flatten_event(true).init(),
        false => log.with_ansi(std::io::stderr().is_terminal()).init(),
    }
    // Temporal's client is built on ring, so one provider serves the whole process.
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();

    let runtime = tokio::runtime::Runtime::new()?;
    let code = runtime.block_on(commands::run(arguments, &environment, more_capabilities));
    // A compilation that is still going must not hold up the exit.
    runtime.shutdown_background();
    code
}
