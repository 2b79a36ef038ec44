//! The `airlock` command: its arguments, its settings, and the wiring of the parts.

mod arguments;
mod client;
mod commands;
mod environment;
mod files;
mod forges;
mod output;
mod plugin_file;
mod settings;
mod summary;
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

/// The log filter of a host. The other commands log only errors.
const HOST_LOG: &str = "warn,airlock=info,temporalio_sdk_core::worker::activities=error,\
    temporalio_client=error,sqlx=error,genai=off,rmcp=off";

/// Runs the command line, with `more_capabilities` beside the ones that Airlock ships.
pub fn main(more_capabilities: Vec<Arc<dyn Capability>>) -> ExitCode {
    airlock_machines::local::enter_if_asked();
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => return print_usage(&usage),
    };
    match run(arguments, more_capabilities) {
        Ok(code) => code,
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Prints the help, or a mistake in the arguments.
///
/// Left to itself, clap would exit with 2, which here means a run that ended with errors.
fn print_usage(usage: &clap::Error) -> ExitCode {
    let is_printed = usage.print().is_ok();
    let is_mistake = usage.use_stderr();
    if is_printed && !is_mistake {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn run(arguments: Arguments, more_capabilities: Vec<Arc<dyn Capability>>) -> Result<ExitCode> {
    let environment = Environment::load(arguments.command.examined_folder())?;
    start_log(&arguments.command, &environment)?;
    // One provider serves the whole process, and Temporal's client would bring another.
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

/// Sends the log to stderr. In production it is JSON, unless a setting says otherwise.
fn start_log(command: &Command, environment: &Environment) -> Result<()> {
    let default_filter = if command.runs_a_host() {
        HOST_LOG
    } else {
        "error"
    };
    let filter = environment.text("AIRLOCK_LOG").unwrap_or(default_filter);
    let filter = EnvFilter::try_new(filter).context("AIRLOCK_LOG is not a log filter")?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    let is_production = matches!(command, Command::Serve(_) | Command::Worker(_));
    let is_json = environment
        .flag("AIRLOCK_LOG_JSON")?
        .unwrap_or(is_production);
    if is_json {
        log.json().flatten_event(true).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
    Ok(())
}
