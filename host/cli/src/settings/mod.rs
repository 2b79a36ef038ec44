//! Every setting of the host, with its default and range. `docs/settings.md` describes them.

mod cartography;
mod chat;
mod e2b;
mod github;
mod login;
mod outbound;
mod policy;
mod sandbox;
mod sinks;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use airlock_api::OidcSettings;
use airlock_cartography::CartographySettings;
use airlock_chat::ChatSettings;
use airlock_definition::{Notifier, QUERY_ROWS_SETTING};
use airlock_gateway::Outbound;
use airlock_github::GitHubSettings;
use airlock_graph::GraphSettings;
use airlock_policy::{EnabledWorkflows, PublicSetting};
use airlock_runs::{TemporalSettings, TlsSettings};
use airlock_types::{Digest, Limits, Secrets};
use anyhow::{Result, bail, ensure};

use crate::arguments::DATA_FOLDER;
use crate::environment::Environment;

pub use e2b::LOCK_SETTING;

const DEFAULT_QUEUE: &str = "seizu-workflows";

const MAX_PEM_BYTES: u64 = 4 << 20;
const MAX_ROWS: usize = 1_000_000;
/// Their values are masked in whatever comes back from a model, a tool or a sandbox.
const SECRET_SETTINGS: &[&str] = &[
    "AIRLOCK_DATABASE_URL",
    "AIRLOCK_TOKEN",
    "ANTHROPIC_API_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CARTOGRAPHY_NEO4J_PASSWORD",
    "CHAT_LLM_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "NEO4J_PASSWORD",
    "OIDC_CLIENT_SECRET",
    "OPENAI_API_KEY",
    "REMEDIATION_GITHUB_TOKEN",
    "SANDBOX_AGENT_API_KEY",
    "SANDBOX_API_KEY",
    "SLACK_OAUTH_BOT_TOKEN",
    "TEMPORAL_API_KEY",
];

pub struct Settings {
    pub temporal: TemporalSettings,
    /// Whether the operator named a server, so that `dev` starts none.
    pub has_own_temporal: bool,
    pub worker_enabled: bool,
    pub cached_runs: usize,
    pub catalog: airlock_catalog::Settings,
    pub graph: GraphSettings,
    pub workflows: airlock_schedules::Settings,
    pub oidc: Option<OidcSettings>,
    pub console: airlock_console::Settings,
    pub sinks: sinks::Sinks,
    pub notifier: Arc<dyn Notifier>,
    pub chat: ChatSettings,
    /// The proxies and certificates for every connection that leaves the host.
    pub outbound: Outbound,
    pub github: GitHubSettings,
    pub sandbox: sandbox::SandboxSettings,
    pub cartography: CartographySettings,
    pub policy: policy::PolicyFile,
    pub secrets: Secrets,
}

impl Settings {
    pub fn read(environment: &Environment) -> Result<Self> {
        let graph = graph(environment)?;
        let mut secrets = Vec::from_iter(
            SECRET_SETTINGS
                .iter()
                .filter_map(|name| environment.text(name))
                .map(str::to_owned),
        );
        let chat = chat::read(environment, &mut secrets)?;
        let outbound = outbound::read(environment)?;
        let temporal = temporal(environment)?;
        Ok(Self {
            cartography: cartography::read(environment, &temporal.task_queue, &mut secrets)?,
            github: github::read(environment, &mut secrets)?,
            sandbox: sandbox::read(environment, outbound.clone(), &mut secrets)?,
            outbound,
            temporal,
            has_own_temporal: environment.text("TEMPORAL_ADDRESS").is_some(),
            worker_enabled: environment.flag("TEMPORAL_WORKER_ENABLED")?.unwrap_or(true),
            // Each instance takes about seven of the 65,530 mappings that Linux allows by default.
            cached_runs: environment.number("AIRLOCK_CACHED_RUNS", 2000, 0..=8000)?,
            catalog: catalog(environment)?,
            workflows: workflows(environment, chat.tools.provided())?,
            oidc: login::oidc(environment)?,
            console: login::console(environment)?,
            sinks: sinks::read(environment, graph.max_rows)?,
            notifier: sinks::notifier(environment, &mut secrets)?,
            graph,
            chat,
            policy: policy::PolicyFile {
                data: DATA_FOLDER.into(),
                environment: environment.clone(),
            },
            secrets: Secrets::new(secrets),
        })
    }
}

fn temporal(environment: &Environment) -> Result<TemporalSettings> {
    let path = |name| environment.text(name).map(PathBuf::from);
    let client = match (
        path("TEMPORAL_TLS_CLIENT_CERT_PATH"),
        path("TEMPORAL_TLS_CLIENT_KEY_PATH"),
    ) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => bail!(
            "set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, or neither"
        ),
    };
    let server_name = environment
        .text("TEMPORAL_TLS_SERVER_NAME")
        .map(str::to_owned);
    let tls = TlsSettings {
        server_ca: path("TEMPORAL_TLS_SERVER_CA_CERT_PATH"),
        server_name,
        client,
    };
    let api_key = environment.text("TEMPORAL_API_KEY").map(Into::into);
    let implies_tls = api_key.is_some()
        || tls.server_ca.is_some()
        || tls.server_name.is_some()
        || tls.client.is_some();
    Ok(TemporalSettings {
        address: environment.text_or("TEMPORAL_ADDRESS", "localhost:7233"),
        namespace: environment.text_or("TEMPORAL_NAMESPACE", "default"),
        task_queue: environment.text_or("TEMPORAL_TASK_QUEUE", DEFAULT_QUEUE),
        api_key,
        tls: environment
            .flag("TEMPORAL_TLS")?
            .unwrap_or(implies_tls)
            .then_some(tls),
    })
}

/// The settings that any plugin may read. The SDK's harness takes its defaults from the same table.
pub fn public_settings() -> Vec<PublicSetting> {
    serde_json::from_str(include_str!("../../../../sdk/public-settings.json"))
        .expect("the SDK ships this table")
}

fn catalog(environment: &Environment) -> Result<airlock_catalog::Settings> {
    let mut plugin_settings: BTreeMap<_, _> =
        environment.starting_with("AIRLOCK_PLUGIN_").collect();
    for PublicSetting {
        name,
        default,
        least,
        most,
    } in public_settings()
    {
        environment.number(&name, default, least..=most)?;
        let value = environment.text_or(&name, &default.to_string());
        plugin_settings.insert(name, value);
    }
    Ok(airlock_catalog::Settings {
        enabled: EnabledWorkflows::new(&environment.list("TEMPORAL_ENABLED_WORKFLOWS")),
        max_rows: environment.number("TEMPORAL_WORKFLOW_MAX_RESULT_ROWS", 200, 1..=MAX_ROWS)?,
        limits: limits(environment)?,
        role_max_age: environment.duration("AIRLOCK_ROLE_MAX_AGE")?,
        is_dev: false,
        updatable: environment.list("AIRLOCK_UPDATABLE_PLUGINS"),
        bundled: bundled_digests(),
        requires_signatures: environment
            .flag("AIRLOCK_REQUIRE_SIGNATURES")?
            .unwrap_or(false),
        repository_allowlist: environment.list("AIRLOCK_GITHUB_REPOS"),
        plugin_settings,
    })
}

fn bundled_digests() -> Vec<Digest> {
    airlock_bundled::PLUGINS
        .iter()
        .map(|plugin| Digest(plugin.digest.into()))
        .collect()
}

fn workflows(
    environment: &Environment,
    provided_tools: Vec<String>,
) -> Result<airlock_schedules::Settings> {
    let seconds = |name, default| {
        environment
            .number(name, default, 1..=86_400)
            .map(Duration::from_secs)
    };
    let days = |name, default: u64| {
        environment
            .number(name, default, 1..=36_500)
            .map(|days| Duration::from_secs(days * 86_400))
    };
    Ok(airlock_schedules::Settings {
        reconcile_every: seconds("WORKFLOW_RECONCILE_SECONDS", 30)?,
        watch_poll: seconds("WORKFLOW_WATCH_POLL_SECONDS", 20)?,
        keep_values: days("AIRLOCK_KEEP_VALUES_DAYS", 30)?,
        keep_audit: days("AIRLOCK_KEEP_AUDIT_DAYS", 365)?,
        provided_tools,
    })
}

fn limits(environment: &Environment) -> Result<Limits> {
    let default = Limits::default();
    Ok(Limits {
        step_fuel: environment.number(
            "AIRLOCK_STEP_FUEL",
            default.step_fuel,
            1_000_000..=20_000_000_000,
        )?,
        memory_bytes: environment.number(
            "AIRLOCK_MEMORY_MB",
            default.memory_bytes >> 20,
            2..=4096,
        )? << 20,
        result_bytes: environment.number(
            "WORKFLOW_RESULT_MAX_BYTES",
            default.result_bytes,
            100..=256_000_000,
        )?,
        history_events: environment.number(
            "AIRLOCK_HISTORY_EVENTS",
            default.history_events,
            20..=Limits::MAX_HISTORY_EVENTS,
        )?,
        call_budget: environment.number(
            "AIRLOCK_CALL_BUDGET",
            default.call_budget,
            1..=10_000_000,
        )?,
        launch_budget: environment.number(
            "AIRLOCK_LAUNCH_BUDGET",
            default.launch_budget,
            1..=1_000_000,
        )?,
        cleanup_seconds: environment.number(
            "AIRLOCK_CLEANUP_SECONDS",
            default.cleanup_seconds,
            1..=3600,
        )?,
    })
}

fn graph(environment: &Environment) -> Result<GraphSettings> {
    let (user, password) = (
        environment.text("NEO4J_USER"),
        environment.verbatim("NEO4J_PASSWORD"),
    );
    ensure!(
        user.is_some() || password.is_none(),
        "NEO4J_PASSWORD is set, so NEO4J_USER must be too"
    );
    Ok(GraphSettings {
        uri: environment.text_or("NEO4J_URI", "bolt://localhost:7687"),
        user: user.map(str::to_owned),
        password: password.unwrap_or_default().into(),
        database: environment.text("NEO4J_DATABASE").map(str::to_owned),
        timeout: Duration::from_secs(environment.number("NEO4J_QUERY_TIMEOUT", 30, 1..=300)?),
        max_rows: environment.number(QUERY_ROWS_SETTING, 200, 1..=MAX_ROWS)?,
        allowed_procedures: environment.list("QUERY_VALIDATOR_ALLOWED_PROCEDURES"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<Settings> {
        Settings::read(&Environment::new(file, [])?)
    }

    #[test]
    fn an_api_key_turns_tls_on_unless_that_is_refused() {
        let uses_tls = |file| read(file).unwrap().temporal.tls.is_some();
        assert_eq!(
            [
                "",
                "TEMPORAL_API_KEY=k",
                "TEMPORAL_API_KEY=k\nTEMPORAL_TLS=false"
            ]
            .map(uses_tls),
            [false, true, false]
        );
    }

    #[test]
    fn plugins_can_be_given_nothing_but_public_settings_and_their_own() {
        let settings =
            read("NEO4J_USER=u\nNEO4J_PASSWORD=p\nTEMPORAL_API_KEY=k\nAIRLOCK_PLUGIN_A_TEAM=blue")
                .unwrap();
        let names: Vec<_> = settings.catalog.plugin_settings.into_keys().collect();
        assert_eq!(
            (names[0].as_str(), names.len()),
            ("AIRLOCK_PLUGIN_A_TEAM", 1 + public_settings().len())
        );
        assert!(
            !names
                .iter()
                .any(|name| SECRET_SETTINGS.contains(&name.as_str()))
        );
    }

    #[test]
    fn a_number_out_of_range_is_named() {
        let error = read("NEO4J_QUERY_TIMEOUT=30s").err().unwrap();
        assert_eq!(
            error.to_string(),
            "NEO4J_QUERY_TIMEOUT is \"30s\"; it must be a whole number from 1 to 300"
        );
    }
}
