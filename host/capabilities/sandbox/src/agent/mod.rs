//! Runs the operator's coding agent, within its budget.

mod cli;
mod key;
mod provider;
mod route;

use std::time::Duration;

use airlock_engine::Caller;
use airlock_machines::{Ended, Input, Job, Machine, Stopped};
use airlock_models::{Evidence, Prices};
use airlock_types::{CallError, json};
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Sandboxes;
use crate::commands::outcome;
use crate::host::wit;
use crate::network::{JobAuthor, RouteRequest};

pub use cli::{Cli, Endpoint};
pub use key::KeySource;
pub use provider::Provider;
pub use route::{Route, Spend};

const INSTALL: &str = r#"command -v "$PROGRAM" >/dev/null || npm install --global --no-audit --no-fund --prefix "$HOME/.local" "$PACKAGE""#;

#[derive(Clone)]
pub struct AgentSettings {
    pub cli: Cli,
    pub model: Option<String>,
    pub base_url: Option<Url>,
    pub key: KeySource,
    pub prices: Prices,
    /// For one agent, and for all of those below one run.
    pub budget_usd: f64,
    pub total_budget_usd: Option<f64>,
}

impl Sandboxes {
    /// Says which agent runs and how it reaches its model, or what is missing for that.
    pub(crate) fn describe_agent(&self) -> Result<String, String> {
        let provider = Provider::of(&self.agent)?;
        self.agent.key.check(&provider)?;
        let route = self.network.describe_route()?;
        Ok(format!("{} {route}", self.agent.cli.name()))
    }

    pub(crate) async fn install(
        &self,
        machine: &dyn Machine,
        caller: &Caller<'_>,
    ) -> Result<(), CallError> {
        let job = Job::new(INSTALL)
            .with("PROGRAM", self.agent.cli.name())
            .with("PACKAGE", self.agent.cli.package());
        let gateway = self.network.gateway(JobAuthor::Host { model: None })?;
        let ended = machine
            .run(self.connected(job, &gateway), &caller.cancelled)
            .await;
        let blocked = String::from_iter(
            self.audit_blocked(&gateway, caller)
                .await
                .iter()
                .map(|host| format!(", with {host} blocked,")),
        );
        self.check(
            &format!("installing `{}`{blocked}", self.agent.cli.name()),
            &ended?,
        )
    }

    pub(crate) async fn run_agent(
        &self,
        machine: &dyn Machine,
        task: wit::Task,
        caller: &Caller<'_>,
    ) -> Result<wit::Outcome, CallError> {
        let (prompt, provider) = (
            prompt(&task)?,
            Provider::of(&self.agent).map_err(CallError::Failed)?,
        );
        self.network.check_key_holder(caller.entry)?;
        let key = caller
            .unless_cancelled(self.agent.key.get(&provider))
            .await?;
        let secrets = self.secrets.with([key.expose_secret().to_owned()]);
        let total = task
            .total_budget_usd
            .into_iter()
            .chain(self.agent.total_budget_usd)
            .reduce(f64::min);
        // On record first, so that an agent whose worker dies, or whose spend is unknown, counts in full.
        let budget = self
            .store
            .reserve_spend(caller.entry, self.agent.budget_usd, total)
            .await
            .map_err(CallError::store)?;
        if budget <= 0.0 {
            return Err(CallError::Denied(format!(
                "the run has spent its ${} for agents",
                total.unwrap_or_default()
            )));
        }
        let request = RouteRequest {
            settings: &self.agent,
            provider: &provider,
            real_key: key,
            budget_usd: budget,
        };
        let opened = self.network.open_route(request, &caller.cancelled).await;
        if opened.is_err() {
            self.settle(caller, Some(0.0)).await;
        }
        let mut route = opened?;
        let (endpoint, gateway) = (
            route.endpoint(),
            self.network.gateway(JobAuthor::Host {
                model: route.for_gateway(),
            })?,
        );
        let job = self.agent.cli.job(&provider, &endpoint);
        let job = Job {
            input: Input::Bytes(prompt.as_bytes()),
            timeout: Duration::from_secs(task.timeout_seconds.into()),
            ..job
        };
        let ended = self
            .supervise(
                machine,
                self.connected(job, &gateway),
                &mut route,
                &caller.cancelled,
            )
            .await;

        let Spend {
            usd: spend_usd,
            is_exhausted,
        } = route.close().await;
        self.settle(caller, spend_usd).await;
        let blocked_hosts = self.audit_blocked(&gateway, caller).await;
        let ended = match is_exhausted && !caller.cancelled.is_cancelled() {
            true => Ended {
                exit: Err(Stopped::Limit(self.over_budget(budget))),
                tail: ended.map(|ended| ended.tail).unwrap_or_default(),
            },
            false => ended?,
        };
        Ok(wit::Outcome {
            spend_usd,
            ..outcome(&ended, blocked_hosts, &secrets.with([endpoint.key]))
        })
    }

    /// Runs a job that uses the model, and stops it once its route is of no more use.
    pub(crate) async fn supervise(
        &self,
        machine: &dyn Machine,
        job: Job<'_>,
        route: &mut Route,
        cancelled: &CancellationToken,
    ) -> Result<Ended, CallError> {
        self.network
            .allow_model(machine, &route.endpoint().url)
            .await?;
        let (stop, mut fault) = (cancelled.child_token(), None);
        let enforce = async {
            fault = route.watch().await.err();
            // An agent that is refused usually says so and ends.
            tokio::time::sleep(Duration::from_secs(3)).await;
            stop.cancel();
            std::future::pending().await
        };
        let ended =
            tokio::select! { ended = machine.run(job, &stop) => ended, never = enforce => never };
        if self.network.forbid_model(machine).await.is_err() {
            machine.destroy().await;
        }
        fault.map_or(ended, Err)
    }

    async fn settle(&self, caller: &Caller<'_>, spend_usd: Option<f64>) {
        if let Some(dollars) = spend_usd
            && let Err(fault) = self.store.settle_spend(caller.entry, dollars).await
        {
            tracing::warn!("an agent counts with its whole budget: {fault:#}");
        }
    }

    fn over_budget(&self, budget: f64) -> String {
        let source = if budget < self.agent.budget_usd {
            "what the run had left"
        } else {
            "SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET"
        };
        format!("it spent its budget of ${budget} ({source})")
    }
}

fn prompt(task: &wit::Task) -> Result<String, CallError> {
    let block = |evidence: &wit::Evidence| match evidence {
        wit::Evidence::Ci(text) => Ok(Evidence::Ci(text.clone()).block()),
        wit::Evidence::Cve(text) => json::parse(text).map(|value| Evidence::Cve(value).block()),
    };
    let blocks = task
        .evidence
        .iter()
        .map(block)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|reason| CallError::Invalid(format!("the evidence {reason}")))?;
    let boundary = (!blocks.is_empty()).then(|| Evidence::BOUNDARY.to_owned());
    Ok(Vec::from_iter(
        boundary
            .into_iter()
            .chain(blocks)
            .chain([task.prompt.clone()]),
    )
    .join("\n\n"))
}
