use std::path::PathBuf;
use std::sync::Arc;

use airlock_gateway::{Allowlist, Outbound, Registry};
use airlock_machines::local::LocalSettings;
use airlock_sandbox::{AgentSettings, Cli, E2bNetwork, KeySource};
use anyhow::{Context, Result, anyhow, ensure};

use crate::environment::Environment;

const VARIABLE_PREFIX: &str = "AIRLOCK_SANDBOX_ENV_";

pub struct SandboxSettings {
    pub local: LocalSettings,
    pub remote: Option<E2bNetwork>,
    pub agent: AgentSettings,
    pub allowlist: Allowlist,
    pub registries: Vec<Registry>,
    pub variables: Vec<(String, String)>,
}

/// `secrets` gains the registries' passwords.
pub fn read(
    environment: &Environment,
    outbound: Outbound,
    secrets: &mut Vec<String>,
) -> Result<SandboxSettings> {
    let agent = agent(environment)?;
    let megabytes = |name, default: u64| {
        environment
            .number(name, default, 1..=1 << 20)
            .map(|megabytes| megabytes << 20)
    };
    let local = LocalSettings {
        folder: environment
            .text("AIRLOCK_SANDBOX_DIR")
            .map_or_else(std::env::temp_dir, PathBuf::from),
        search_path: environment.text_or("PATH", "/usr/local/bin:/usr/bin:/bin"),
        agent_program: agent.cli.name(),
        mounts: environment
            .list("AIRLOCK_SANDBOX_MOUNTS")
            .into_iter()
            .map(PathBuf::from)
            .collect(),
        hidden: [".env"]
            .into_iter()
            .chain(
                [
                    "AIRLOCK_GITHUB_APP_KEY_FILE",
                    "AIRLOCK_MCP_SERVERS",
                    "TEMPORAL_TLS_CLIENT_KEY_PATH",
                ]
                .iter()
                .filter_map(|name| environment.text(name)),
            )
            .map(PathBuf::from)
            .collect(),
        max_open: environment.number("AIRLOCK_SANDBOX_MAX_OPEN", 32, 1..=10_000)?,
        max_processes: environment.number("AIRLOCK_SANDBOX_PROCESSES", 1024, 8..=1_000_000)?,
        max_memory_bytes: megabytes("AIRLOCK_SANDBOX_MEMORY_MB", 4096)?,
        max_output_bytes: megabytes("AIRLOCK_SANDBOX_OUTPUT_MB", 256)?,
        cgroup: environment
            .text("AIRLOCK_SANDBOX_CGROUP")
            .map(PathBuf::from),
        outbound,
    };
    let hosts =
        Some(environment.list("AIRLOCK_SANDBOX_ALLOWED_HOSTS")).filter(|hosts| !hosts.is_empty());
    let allowlist = Allowlist::new(&hosts.unwrap_or(vec!["registries".into()]))
        .map_err(|reason| anyhow!("AIRLOCK_SANDBOX_ALLOWED_HOSTS: {reason}"))?;
    let variables = environment
        .starting_with(VARIABLE_PREFIX)
        .map(|(name, value)| (name[VARIABLE_PREFIX.len()..].to_owned(), value));
    Ok(SandboxSettings {
        remote: super::e2b::read(environment, &agent, &local, &allowlist)?,
        local,
        agent,
        allowlist,
        registries: registries(environment, secrets)?,
        variables: variables.collect(),
    })
}

fn agent(environment: &Environment) -> Result<AgentSettings> {
    let name = environment.text_or("SANDBOX_AGENT_PROVIDER", "claude");
    let cli = Cli::ALL
        .into_iter()
        .find(|cli| cli.name().eq_ignore_ascii_case(&name));
    Ok(AgentSettings {
        cli: cli.with_context(|| {
            format!("SANDBOX_AGENT_PROVIDER is {name:?}; it must be claude, codex or opencode")
        })?,
        model: environment.text("SANDBOX_AGENT_MODEL").map(str::to_owned),
        base_url: environment.url("SANDBOX_AGENT_BASE_URL")?,
        key: KeySource(Arc::new(environment.starting_with("").collect())),
        prices: super::chat::prices(environment)?,
        budget_usd: environment.decimal(
            "SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET",
            5.0,
            0.0001..=1e6,
        )?,
        total_budget_usd: Some(environment.decimal(
            "AIRLOCK_AGENT_RUN_BUDGET_USD",
            0.0,
            0.0..=1e6,
        )?)
        .filter(|dollars| *dollars > 0.0),
    })
}

fn registries(environment: &Environment, secrets: &mut Vec<String>) -> Result<Vec<Registry>> {
    let mut registries = Vec::new();
    for (name, _) in environment.starting_with("AIRLOCK_REGISTRY_") {
        let stem = name.rsplit_once('_').map_or("", |(stem, _)| stem);
        let url = environment
            .url(&format!("{stem}_URL"))?
            .with_context(|| format!("{name} is set, so {stem}_URL must be too"))?;
        if name.ends_with("_URL") {
            ensure!(
                url.username().is_empty(),
                "{name} holds a login; move it to {stem}_USER and {stem}_TOKEN"
            );
            let secret = environment
                .text(&format!("{stem}_TOKEN"))
                .with_context(|| format!("{name} is set, so {stem}_TOKEN must be too"))?;
            let registry = Registry::new(url, environment.text(&format!("{stem}_USER")), secret);
            registries.push(
                registry.with_context(|| format!("{stem}_TOKEN cannot be sent in a header"))?,
            );
            secrets.push(secret.to_owned());
        }
    }
    Ok(registries)
}
