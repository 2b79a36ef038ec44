use std::process::ExitCode;

use airlock_catalog::{Entry, State};
use airlock_runs::Temporal;
use anyhow::Result;
use serde::Serialize;

use crate::client::Client;
use crate::environment::Environment;
use crate::settings::Settings;
use crate::wiring::Parts;
use crate::{output, temporal_server};

const GITHUB: &[&str] = &["REMEDIATION_GITHUB_TOKEN", "AIRLOCK_GITHUB_APP_ID"];
const SANDBOX: &[&str] = &[GITHUB[0], GITHUB[1], "SANDBOX_API_KEY", "SANDBOX_DOMAIN"];
/// The settings that turn each capability on. One without any is reported, but is no failure.
const OPTIONAL_CAPABILITIES: [(&str, &[&str]); 4] = [
    ("query", &["NEO4J_URI"]),
    ("sandbox", SANDBOX),
    ("github", GITHUB),
    ("cartography", &["CARTOGRAPHY_NEO4J_URI", "CARTOGRAPHY_BIN"]),
];

/// How Seizu's variables start. Cartography's depend on the modules, and its own check covers them.
const SEIZU_PREFIXES: &str = "ALLOWED_JWT_ CHAT_ DEVELOPMENT_ONLY_ DYNAMODB_ JWT_ MCP_ NEO4J_ OIDC_ QUERY_VALIDATOR_ RBAC_ REMEDIATION_ \
    REPORT_ SANDBOX_ SCHEDULED_QUERY_ SESSION_TOKEN_ SLACK_ SQL_DATABASE_ SQS_ STATSD_ TEMPORAL_ WORKFLOW_";
/// These are read only when they are needed.
const READ_LATER: [&str; 2] = [
    "DEVELOPMENT_ONLY_REQUIRE_AUTH",
    "SANDBOX_AGENT_API_KEY_COMMAND",
];

#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// `ok`, `failed` or `unused`
    status: &'static str,
    detail: String,
}

impl Check {
    fn new(name: &'static str, result: Result<String, String>) -> Self {
        match result {
            Ok(detail) => Self {
                name,
                status: "ok",
                detail,
            },
            Err(detail) => Self {
                name,
                status: "failed",
                detail,
            },
        }
    }

    /// A service that nobody configured may well be absent.
    fn required_if(self, is_configured: bool) -> Self {
        if self.status == "failed" && !is_configured {
            Self {
                status: "unused",
                ..self
            }
        } else {
            self
        }
    }
}

pub async fn run(
    environment: &Environment,
    host: Result<(Parts, Settings)>,
    as_json: bool,
) -> Result<ExitCode> {
    let (mut checks, has_read_settings) = (Vec::new(), host.is_ok());
    match host {
        Err(error) => checks.push(Check::new("settings", Err(format!("{error:#}")))),
        Ok((parts, settings)) => {
            checks.push(Check::new("settings", Ok("all are valid".into())));
            checks.push(Check::new(
                "temporal",
                temporal(environment, settings)
                    .await
                    .map_err(|error| format!("{error:#}")),
            ));
            for capability in parts.capabilities.iter() {
                let is_unset = |(name, settings): &(&str, &[&str])| {
                    *name == capability.name()
                        && settings
                            .iter()
                            .all(|setting| environment.text(setting).is_none())
                };
                checks.push(
                    Check::new(capability.name(), capability.diagnose().await)
                        .required_if(!OPTIONAL_CAPABILITIES.iter().any(is_unset)),
                );
            }
        }
    }
    if environment.text("REMEDIATION_GH_SHA256").is_some() {
        let detail =
            "REMEDIATION_GH_SHA256 is not needed: pull requests go through REST, and no `gh` is installed".into();
        checks.push(Check {
            name: "gh",
            status: "unused",
            detail,
        });
    }
    let is_seizus = |name: &String| {
        SEIZU_PREFIXES
            .split(' ')
            .any(|prefix| name.starts_with(prefix))
            && !READ_LATER.contains(&name.as_str())
    };
    for name in environment
        .unread()
        .into_iter()
        .filter(|name| has_read_settings && is_seizus(name))
    {
        checks.push(Check {
            name: "seizu",
            status: "unused",
            detail: format!("{name} is set, but has no effect"),
        });
    }
    let client = Client::new(environment)?;
    let health = client
        .health()
        .await
        .map(|_| format!("at {}", client.origin()))
        .map_err(|error| format!("{error:#}"));
    let is_up = health.is_ok();
    checks
        .push(Check::new("server", health).required_if(environment.text("AIRLOCK_URL").is_some()));
    if is_up {
        checks.push(match client.get::<Vec<Entry>>(&["plugins"], &[]).await {
            Ok(entries) => Check::new("plugins", plugins(&entries)),
            // Beside a worker there is seldom a token.
            Err(error) => Check::new("plugins", Err(format!("{error:#}")))
                .required_if(environment.text("AIRLOCK_TOKEN").is_some()),
        });
    }

    output::report(as_json, &checks, |checks| {
        output::table(
            ["CHECK", "STATUS", "DETAIL"],
            checks
                .iter()
                .map(|check| [check.name, check.status, &check.detail].map(str::to_owned)),
        )
    })?;
    Ok(if checks.iter().any(|check| check.status == "failed") {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

async fn temporal(environment: &Environment, settings: Settings) -> Result<String> {
    if !settings.has_own_temporal {
        let program = temporal_server::find_program(environment)?;
        let version = tokio::process::Command::new(&program)
            .arg("--version")
            .env_clear()
            .output()
            .await;
        anyhow::ensure!(
            version.is_ok_and(|version| version.status.success()),
            "{} does not run; install it again",
            program.display()
        );
        return Ok(format!(
            "`airlock dev` starts its own, with {}",
            program.display()
        ));
    }
    let temporal = Temporal::connect(settings.temporal).await?;
    temporal.check_queue_is_ours().await?;
    Ok(format!(
        "at {}, namespace {}",
        temporal.settings.address, temporal.settings.namespace
    ))
}

fn plugins(entries: &[Entry]) -> Result<String, String> {
    let files = |state| {
        Vec::from_iter(
            entries
                .iter()
                .filter(|entry| entry.state == state)
                .map(|entry| entry.file.as_str()),
        )
    };
    match files(State::Invalid).as_slice() {
        [] => Ok(format!(
            "{} ready, {} awaiting approval",
            files(State::Ready).len(),
            files(State::AwaitingApproval).len()
        )),
        invalid => Err(format!(
            "invalid: {}; `airlock plugin list` says why",
            invalid.join(", ")
        )),
    }
}
