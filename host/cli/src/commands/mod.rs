mod backup;
mod data;
mod doctor;
mod follow;
mod host;
mod import;
mod people;
mod plugin;
mod proxy;
mod reports;
mod run;
mod runs;
mod seed;
mod smoke;
mod workflows;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use airlock_engine::Capability;
use airlock_store::Store;
use anyhow::{Result, ensure};
use clap::CommandFactory;

use crate::arguments::{Arguments, Command, DATA_FOLDER};
use crate::client::Client;
use crate::environment::Environment;
use crate::settings::Settings;
use crate::wiring::Parts;
use host::Mode;

pub async fn run(
    arguments: Arguments,
    environment: &Environment,
    more_capabilities: Vec<Arc<dyn Capability>>,
) -> Result<ExitCode> {
    let Arguments { command, json } = arguments;
    let client = || Client::new(environment);
    // For the commands that only look at the parts, and so need no database.
    let idle_host = |environment: &Environment, data: &Path, more_capabilities| {
        let mut settings = Settings::read(environment)?;
        settings.policy.data = data.to_owned();
        Ok((
            Parts::new(&settings, &Store::unopened()?, more_capabilities)?,
            settings,
        ))
    };
    match command {
        Command::Run(arguments) => return run::run(&client()?, arguments, json).await,
        Command::Runs(arguments) => return runs::run(&client()?, arguments, json).await,
        Command::Doctor { data } => {
            return doctor::run(
                environment,
                idle_host(environment, &data, more_capabilities),
                json,
            )
            .await;
        }
        Command::Dev(arguments) => {
            host::run(Mode::Dev, arguments, environment, more_capabilities, json).await?
        }
        Command::Serve(arguments) => {
            host::run(Mode::Serve, arguments, environment, more_capabilities, json).await?
        }
        Command::Worker(arguments) => {
            host::run(
                Mode::Worker,
                arguments,
                environment,
                more_capabilities,
                json,
            )
            .await?
        }
        Command::Proxy(command) => proxy::run(environment, command, json).await?,
        Command::Smoke { repo, fork, proxy } => {
            let on_e2b = [
                ("AIRLOCK_SANDBOX_BACKEND", "e2b"),
                ("SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED", "true"),
            ];
            let environment = environment.with(
                fork.then_some(("REMEDIATION_USE_FORK", "true"))
                    .into_iter()
                    .chain(on_e2b.into_iter().filter(|_| proxy)),
            );
            // Clap takes `SMOKE_PROXY=0` for the flag being given.
            ensure!(
                repo.is_some() || proxy,
                "there is nothing to prove; give --repo OWNER/NAME, or --proxy"
            );
            smoke::run(
                idle_host(&environment, DATA_FOLDER.as_ref(), more_capabilities)?.0,
                repo.as_deref(),
                json,
            )
            .await?
        }
        Command::Seed { file, paused } => seed::run(&client()?, &file, paused, json).await?,
        Command::Import { from, dry_run } => {
            import::run(&client()?, environment, &from, dry_run, json).await?
        }
        Command::Workflow(command) => workflows::workflow(&client()?, command, json).await?,
        Command::Schedules(command) => workflows::schedules(&client()?, command, json).await?,
        Command::Backup { file, data } => backup::back_up(environment, &file, &data, json).await?,
        Command::Restore { file, data, force } => {
            backup::restore(environment, &file, &data, force, json).await?
        }
        Command::Reports(command) => reports::run(&client()?, command, json).await?,
        Command::User(command) => people::user(&client()?, command, json).await?,
        Command::Token { command, data } => {
            people::token(&data::open_store(environment, &data).await?, command, json).await?
        }
        Command::Plugin(command) => {
            let parts = || Ok(idle_host(environment, DATA_FOLDER.as_ref(), more_capabilities)?.0);
            return plugin::run(command, environment, parts, json).await;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "airlock", &mut script);
            crate::output::report(json, &String::from_utf8(script)?, String::clone)?
        }
    }
    Ok(ExitCode::SUCCESS)
}
