//! Runs the operator's coding agent, within its budget.

mod budget;
mod cli;
mod key;
mod prompt;
mod provider;
mod route;

use std::time::{Duration, SystemTime};

use airlock_engine::Caller;
use airlock_machines::{Exit, Input, Job, JobOutcome, Machine};
use airlock_models::Prices;
use airlock_traces::Span;
use airlock_types::CallError;
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Sandboxes;
use crate::commands::outcome_record;
use crate::host::wit;
use crate::network::{JobAuthor, RouteRequest};

pub(crate) use budget::left_of;
pub use cli::{Cli, Endpoint};
pub use key::KeySource;
pub use provider::Provider;
pub use route::Route;

const INSTALL: &str = r#"command -v "$PROGRAM" >/dev/null ||
npm install --global --no-audit --no-fund --prefix "$HOME/.local" "$PACKAGE""#;

/// How long a job may go on once its route is of no more use. An agent that is refused usually
/// says so and ends.
const GRACE: Duration = Duration::from_secs(3);

/// The coding agent that the operator has chosen, with its model and its budgets.
#[derive(Clone)]
pub struct AgentSettings {
    pub cli: Cli,
    /// `None` leaves the choice to the CLI.
    pub model: Option<String>,
    /// Takes the place of the provider's usual URL.
    pub base_url: Option<Url>,
    pub key: KeySource,
    pub prices: Prices,
    /// What one agent may spend.
    pub budget_usd: f64,
    /// What all the agents below one root may spend together.
    pub total_budget_usd: Option<f64>,
    /// What all agents together may spend in a calendar month.
    pub month_budget_usd: Option<f64>,
}

impl Sandboxes {
    /// Says which agent runs and how it reaches its model, or what is missing for that.
    pub(crate) fn describe_agent(&self) -> Result<String, String> {
        let provider = Provider::of(&self.agent)?;
        self.agent.key.check(&provider)?;
        let route = self.network.describe_route()?;
        Ok(format!("{} {route}", self.agent.cli.name()))
    }

    /// Says how to give the agent a key, if it has none. A host may well do without an agent.
    pub(crate) fn why_no_agent_key(&self) -> Option<String> {
        let provider = Provider::of(&self.agent).ok()?;
        self.agent.key.check(&provider).err()
    }

    /// Installs the agent's CLI, unless the sandbox has it.
    pub(crate) async fn install(
        &self,
        machine: &dyn Machine,
        caller: &Caller<'_>,
    ) -> Result<(), CallError> {
        let cli = self.agent.cli;
        let gateway = self.network.gateway(JobAuthor::Host { model: None })?;
        let job = Job::new(INSTALL)
            .with("PROGRAM", cli.name())
            .with("PACKAGE", cli.package());
        let job = self.with_network(job, gateway.clone());
        let ended = machine.run(job, &caller.cancelled).await;

        let mut doing = format!("installing `{}`", cli.name());
        for host in self.audit_connections(gateway.as_deref(), caller).await {
            doing += &format!(", with {host} blocked,");
        }
        ended?.check(&doing, &self.secrets)
    }

    /// Runs one session of the agent, and accounts for what it spent however it ends.
    pub(crate) async fn run_agent(
        &self,
        machine: &dyn Machine,
        task: wit::Task,
        caller: &Caller<'_>,
    ) -> Result<wit::Outcome, CallError> {
        let prompt = prompt::compose(&task)?;
        let provider = Provider::of(&self.agent).map_err(CallError::Failed)?;
        self.network.check_key_holder(caller.entry)?;
        let real_key = caller
            .unless_cancelled(self.agent.key.get(&provider))
            .await?;
        let secrets = self.secrets.with([real_key.expose_secret().to_owned()]);

        let budget_usd = self
            .reserve_budget(caller.entry, task.total_budget_usd)
            .await?;
        let request = RouteRequest {
            settings: &self.agent,
            provider: &provider,
            real_key,
            budget_usd,
        };
        let mut route = match self.network.open_route(request, &caller.cancelled).await {
            Ok(route) => route,
            Err(error) => {
                self.settle_budget(caller.entry, 0.0).await;
                return Err(error);
            }
        };

        let endpoint = route.endpoint();
        let model = route.for_gateway();
        let gateway = self.network.gateway(JobAuthor::Host { model })?;
        let job = Job {
            input: Input::Bytes(prompt.as_bytes()),
            timeout: Duration::from_secs(task.timeout_seconds.into()),
            ..self.agent.cli.job(&provider, &endpoint)
        };
        let job = self.with_network(job, gateway.clone());
        let began = SystemTime::now();
        let ended = self
            .supervise(machine, job, &mut route, &caller.cancelled)
            .await;

        let spend = route.close().await;
        if let Some(spent_usd) = spend.usd {
            self.settle_budget(caller.entry, spent_usd).await;
        }
        let has_failed = !ended.as_ref().is_ok_and(|ended| ended.failure().is_none());
        let span = || {
            self.span_of(&provider, spend.usd)
                .failed_if(has_failed.then_some("failed"))
        };
        self.tracer.within_call(caller.entry, began, span).await;
        let blocked_hosts = self.audit_connections(gateway.as_deref(), caller).await;
        let ended = if spend.is_exhausted && !caller.cancelled.is_cancelled() {
            JobOutcome {
                exit: Exit::limit(self.describe_exhaustion(budget_usd)),
                tail: ended.map(|ended| ended.tail).unwrap_or_default(),
            }
        } else {
            ended?
        };
        let secrets = secrets.with([endpoint.key]);
        Ok(wit::Outcome {
            spend_usd: spend.usd,
            ..outcome_record(&ended, blocked_hosts, &secrets)
        })
    }

    /// Describes an agent's session by OpenTelemetry's conventions for generative AI.
    ///
    /// The model is the operator's choice. What the agent itself asked for could be any text.
    fn span_of(&self, provider: &Provider, spent_usd: Option<f64>) -> Span {
        let agent = self.agent.cli.name();
        let mut span = Span::internal(format!("invoke_agent {agent}"))
            .text("gen_ai.operation.name", "invoke_agent")
            .text("gen_ai.agent.name", agent)
            .text("gen_ai.provider.name", &provider.name);
        if let Some(model) = &provider.model {
            span = span.text("gen_ai.request.model", model);
        }
        if let Some(spent_usd) = spent_usd {
            span = span.amount("airlock.cost_usd", spent_usd);
        }
        span
    }

    /// Runs a job that uses the model, and stops it once its route is of no more use.
    pub(crate) async fn supervise(
        &self,
        machine: &dyn Machine,
        job: Job<'_>,
        route: &mut Route,
        cancelled: &CancellationToken,
    ) -> Result<JobOutcome, CallError> {
        self.network
            .allow_model(machine, &route.endpoint().url)
            .await?;

        let stop = cancelled.child_token();
        let mut route_state = Ok(());
        // It never ends, as the job must be awaited even once it has been told to stop.
        let watch_route = async {
            route_state = route.watch().await;
            tokio::time::sleep(GRACE).await;
            stop.cancel();
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = machine.run(job, &stop) => ended,
            never = watch_route => never,
        };

        // A plugin's next command must not reach the model.
        if self.network.forbid_model(machine).await.is_err() {
            machine.destroy().await;
        }
        route_state?;
        ended
    }
}
