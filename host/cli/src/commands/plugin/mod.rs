//! The life of a plugin.

mod build;
mod new;
mod replay;
mod review;
mod sign;

use std::process::ExitCode;

use anyhow::Result;

use crate::arguments::Plugin;
use crate::client::Client;
use crate::environment::Environment;
use crate::wiring::Parts;

pub async fn run(
    command: Plugin,
    environment: &Environment,
    parts: impl FnOnce() -> Result<Parts>,
    json: bool,
) -> Result<ExitCode> {
    let client = || Client::new(environment);
    match command {
        Plugin::Replay(arguments) => {
            return replay::run(&client()?, arguments, parts()?, json).await;
        }
        Plugin::List => review::list(&client()?, json).await?,
        Plugin::Inspect { file } => review::inspect(&file, parts()?, json).await?,
        Plugin::Approve { name, yes } => review::approve(&client()?, &name, yes, json).await?,
        Plugin::Disable { name } => review::switch(&client()?, &name, "disable", json).await?,
        Plugin::Enable { name } => review::switch(&client()?, &name, "enable", json).await?,
        Plugin::Rollback { name } => review::switch(&client()?, &name, "rollback", json).await?,
        Plugin::New { folder } => new::run(&folder, json)?,
        Plugin::Build {
            folder,
            install,
            watch,
        } => build::run(&client()?, &folder, install || watch, watch, json).await?,
        Plugin::Keygen { key } => sign::generate(&key, environment, json)?,
        Plugin::Sign { file, key } => sign::sign(&file, &key, environment, json)?,
    }
    Ok(ExitCode::SUCCESS)
}
