//! `smoke`: proves a remediation's hand-off against the real services.

use std::sync::Arc;

use airlock_engine::Capability;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::IdleHost;
use crate::arguments::{DATA_FOLDER, Smoke};
use crate::environment::Environment;
use crate::output::{Format, note};

pub async fn run(
    arguments: Smoke,
    environment: &Environment,
    more_capabilities: Vec<Arc<dyn Capability>>,
    format: Format,
) -> Result<()> {
    let repository = arguments.repo.as_deref();
    // Clap takes `SMOKE_PROXY=0` for the flag being given.
    ensure!(
        repository.is_some() || arguments.proxy,
        "there is nothing to prove; give --repo OWNER/NAME, or --proxy"
    );
    let environment = with_flags(environment.clone(), &arguments);
    let host = IdleHost::new(&environment, DATA_FOLDER.as_ref(), more_capabilities)?;
    let read = |written| {
        let repository = host.settings.catalog.reach.repository(written);
        repository.context("--repo must look like owner/name or host/owner/name, or be a URL")
    };
    let repository = repository.map(read).transpose()?;

    let mut steps = Vec::new();
    let on_passed = |step: String| {
        note(&step);
        steps.push(step);
    };
    host.parts
        .sandboxes
        .smoke(repository.as_ref(), on_passed)
        .await?;
    let outcome = json!({ "status": "passed", "steps": steps });
    format.print(&outcome, |_| "SMOKE PASS".into())
}

/// Overrides the settings that `--fork` and `--proxy` stand for.
fn with_flags(mut environment: Environment, arguments: &Smoke) -> Environment {
    if arguments.fork {
        environment.set("REMEDIATION_USE_FORK", "true");
    }
    if arguments.proxy {
        environment.set("AIRLOCK_SANDBOX_BACKEND", "e2b");
        environment.set("SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED", "true");
    }
    environment
}
