use std::path::PathBuf;
use std::sync::Arc;

use airlock_e2b::{E2b, E2bSettings};
use airlock_gateway::Allowlist;
use airlock_machines::local::LocalSettings;
use airlock_sandbox::{AgentSettings, E2bNetwork, KeyHolders};
use anyhow::{Result, bail, ensure};

use crate::environment::Environment;

pub const LOCK_SETTING: &str = "SANDBOX_AGENT_CREDENTIAL_PROXY_REQUIREMENTS_FILE";

/// None if sandboxes are local.
pub fn read(
    environment: &Environment,
    agent: &AgentSettings,
    local: &LocalSettings,
    allowlist: &Allowlist,
) -> Result<Option<E2bNetwork>> {
    let (api_key, domain) = (
        environment.text("SANDBOX_API_KEY"),
        environment.text("SANDBOX_DOMAIN"),
    );
    match environment
        .text("AIRLOCK_SANDBOX_BACKEND")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("local") => return Ok(None),
        None if api_key.or(domain).is_none() => return Ok(None),
        Some("e2b") | None => ensure!(
            api_key.or(domain).is_some(),
            "AIRLOCK_SANDBOX_BACKEND is e2b, so set SANDBOX_API_KEY or SANDBOX_DOMAIN"
        ),
        Some(other) => bail!("AIRLOCK_SANDBOX_BACKEND is {other:?}; it must be local or e2b"),
    }
    ensure!(
        domain.is_none_or(|domain| !domain.contains('/')),
        "SANDBOX_DOMAIN must be a domain, such as sandboxes.example.com"
    );
    let uses_proxy = environment
        .flag("SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED")?
        .unwrap_or(false);
    ensure!(
        !uses_proxy || agent.base_url.is_none(),
        "SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED excludes SANDBOX_AGENT_BASE_URL; unset one of them"
    );
    if let Some(entry) = allowlist.name_with_other_port() {
        bail!(
            "E2B opens a host by its name only on ports 80 and 443, so sandboxes cannot reach {entry}; list its public address instead"
        );
    }
    let is_unknown_glob =
        |host: &String| host != "*" && host.strip_prefix("*.").unwrap_or(host).contains('*');
    if let Some(host) = allowlist.hosts().into_iter().find(is_unknown_glob) {
        bail!(
            "E2B knows only patterns like *.example.com, so sandboxes cannot reach {host}; list the names instead"
        );
    }
    let template = environment.text_or("SANDBOX_AGENT_TEMPLATE", agent.cli.name());
    let e2b = E2b::new(E2bSettings {
        api_key: api_key.unwrap_or_default().into(),
        domain: domain.map(str::to_owned),
        api_url: environment.url("E2B_API_URL")?,
        sandbox_url: environment.url("E2B_SANDBOX_URL")?,
        agent_template: Some(template).filter(|template| !template.eq_ignore_ascii_case("none")),
        proxy_template: environment
            .text("SANDBOX_AGENT_CREDENTIAL_PROXY_TEMPLATE")
            .map(str::to_owned),
        lock_file: environment.text(LOCK_SETTING).map(PathBuf::from),
        allowed_hosts: allowlist.hosts(),
        max_output_bytes: local.max_output_bytes,
        outbound: local.outbound.clone(),
    });
    let key_holders = match environment.list("AIRLOCK_SANDBOX_KEY_PLUGINS") {
        names if names.is_empty() => KeyHolders::Bundled(super::bundled_digests()),
        names => KeyHolders::Named(names),
    };
    Ok(Some(E2bNetwork {
        e2b: Arc::new(e2b),
        uses_proxy,
        key_holders,
    }))
}
