//! The credential proxy: LiteLLM, in a private sandbox that alone holds the real key.

use std::time::Duration;

use airlock_machines::{Input, Job, Machine};
use airlock_models::Prices;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::lock::{Lock, Runtime};
use crate::machine::E2bMachine;
use crate::reports::{Report, Reports};
use crate::{BASE_TEMPLATE, E2b};

const GUARD: &str = include_str!("../proxy/guard.py");
/// Where the lock is put in the sandbox.
pub(crate) const LOCK_PATH: &str = "/home/user/litellm.txt";
/// Installs the lock and imports LiteLLM. A pin that installs and cannot be imported so fails here,
/// with its own error.
pub(crate) const INSTALL: &str = "python3 -m venv /home/user/litellm \
    && /home/user/litellm/bin/pip install -q --disable-pip-version-check --no-cache-dir --no-deps \
    --require-hashes -r /home/user/litellm.txt \
    && LITELLM_LOCAL_MODEL_COST_MAP=True /home/user/litellm/bin/python \
    -c 'import litellm.proxy.proxy_server'";
/// Runs the Python in `$1`. A template of the operator's own has LiteLLM in its usual Python.
const SERVE: &str = r#"PATH=/home/user/litellm/bin:$PATH; exec python3 -c "$1""#;
const LIFETIME: Duration = Duration::from_secs(86_400);
const START_TIMEOUT: Duration = Duration::from_secs(180);
const LAST_REPORT_TIMEOUT: Duration = Duration::from_millis(300);

/// What a credential proxy is to serve.
pub struct ProxyRequest<'a> {
    /// The model's provider, as LiteLLM names it.
    pub provider: &'a str,
    /// The only host that the proxy may reach.
    pub provider_host: &'a str,
    /// The provider's key, which the agent never sees.
    pub real_key: &'a SecretString,
    /// What each model costs.
    pub prices: &'a Prices,
    /// What the agent may spend.
    pub budget_usd: f64,
}

/// A running credential proxy. Its owner must call [`Proxy::stop`].
pub struct Proxy {
    /// Where the agent finds it.
    pub origin: String,
    /// What the agent must send with each request for E2B to let that through.
    pub headers: Vec<(&'static str, String)>,
    /// What the agent has for a key.
    pub key: String,
    /// What the agent has spent, as far as [`Proxy::watch`] has heard.
    pub spent_usd: f64,
    /// Whether the agent was refused for its budget.
    pub is_exhausted: bool,
    machine: E2bMachine,
    reports: Reports,
}

impl Proxy {
    /// Keeps `spent_usd` up to date. It returns when the proxy has refused a request or has failed.
    pub async fn watch(&mut self) -> Result<(), CallError> {
        while !self.is_exhausted {
            match self.reports.next().await? {
                Report::Spent(dollars) => self.spent_usd = dollars,
                Report::Exhausted(dollars) => {
                    self.spent_usd = dollars;
                    self.is_exhausted = true;
                }
                Report::Port(_) => {}
            }
        }
        Ok(())
    }

    /// Destroys the proxy's sandbox.
    pub async fn stop(&mut self) {
        // The last report may still be on its way.
        timeout(LAST_REPORT_TIMEOUT, self.watch()).await.ok();
        self.machine.destroy().await;
    }
}

impl E2b {
    /// Reads the lock that each proxy installs. It gives None if a template is used, which is taken
    /// as it is.
    pub fn proxy_lock(&self) -> Result<Option<Lock>, CallError> {
        let settings = &self.api.settings;
        if settings.template_for_proxy().is_some() {
            return Ok(None);
        }
        match Lock::read(settings.lock_file.as_deref()) {
            Ok(lock) => Ok(Some(lock)),
            Err(error) => Err(CallError::Failed(format!("{error:#}"))),
        }
    }

    /// Learns which Python a sandbox with no template has, by making one.
    pub async fn probe_runtime(&self) -> Result<Runtime, CallError> {
        let machine = E2bMachine::leased(&self.api, BASE_TEMPLATE, LIFETIME).await?;
        let runtime = runtime_of(&machine).await;
        machine.destroy().await;
        runtime
    }

    /// Starts a proxy in a sandbox of its own, and waits until it listens.
    pub async fn start_proxy(
        &self,
        request: ProxyRequest<'_>,
        cancelled: &CancellationToken,
    ) -> Result<Proxy, CallError> {
        let lock = self.proxy_lock()?;
        let key = format!("sk-airlock-{}", uuid::Uuid::new_v4().simple());
        let settings = &self.api.settings;
        let template = settings.template_for_proxy().unwrap_or(BASE_TEMPLATE);
        let machine = E2bMachine::leased(&self.api, template, LIFETIME).await?;
        let booted = cancelled
            .run_until_cancelled(boot(&machine, lock, &request, &key))
            .await
            .unwrap_or(Err(CallError::Cancelled));
        if booted.is_err() {
            machine.destroy().await;
        }
        let guard = booted?;

        let mut port = self.api.port(&machine.sandbox, guard.port);
        if let Some(token) = machine.sandbox.traffic_access_token.clone() {
            port.headers.push(("e2b-traffic-access-token", token));
        }
        Ok(Proxy {
            origin: port.origin,
            headers: port.headers,
            key,
            spent_usd: 0.0,
            is_exhausted: false,
            machine,
            reports: guard.reports,
        })
    }
}

/// A guard that has begun to listen.
struct Guard {
    port: u16,
    reports: Reports,
}

/// Prepares the proxy's sandbox and starts the guard there. The real key arrives last, when nothing
/// more is installed and the network leads only to its provider.
async fn boot(
    machine: &E2bMachine,
    lock: Option<Lock>,
    request: &ProxyRequest<'_>,
    key: &str,
) -> Result<Guard, CallError> {
    if let Some(lock) = lock {
        install(machine, &lock).await?;
    }
    let hosts = [request.provider_host];
    machine.api.confine(machine.id(), &hosts).await?;
    start_guard(machine, request, key).await
}

async fn install(machine: &E2bMachine, lock: &Lock) -> Result<(), CallError> {
    let runtime = runtime_of(machine).await?;
    lock.check(&runtime).map_err(CallError::Failed)?;
    let text = Input::Bytes(lock.text.as_bytes());
    machine.daemon().upload(LOCK_PATH, &text).await?;
    let outcome = machine
        .run(Job::new(INSTALL), &CancellationToken::new())
        .await?;
    if let Some(failure) = outcome.failure() {
        return Err(CallError::Failed(format!(
            "installing the credential proxy failed, as {failure}: {}",
            last_bytes(outcome.tail.trim(), 1500)
        )));
    }
    Ok(())
}

async fn runtime_of(machine: &E2bMachine) -> Result<Runtime, CallError> {
    let outcome = machine
        .run(Job::new(Runtime::PROBE), &CancellationToken::new())
        .await?;
    if outcome.failure().is_none()
        && let Some(runtime) = Runtime::probed(&outcome.tail)
    {
        return Ok(runtime);
    }
    Err(CallError::Failed(format!(
        "the proxy's sandbox has no Python: {}",
        last_bytes(&outcome.tail, 500)
    )))
}

async fn start_guard(
    machine: &E2bMachine,
    request: &ProxyRequest<'_>,
    key: &str,
) -> Result<Guard, CallError> {
    let real_key = request.real_key.expose_secret();
    let orders = json!({
        "provider": request.provider,
        "real_key": real_key,
        "key": key,
        "budget": request.budget_usd,
        "prices": request.prices.table(),
    });
    let variables = [("AIRLOCK_ORDERS".into(), orders.to_string())];
    let process = machine.daemon().start(SERVE, &[GUARD], &variables).await?;
    let mut reports = Reports::new(process, Secrets::new([real_key.to_owned()]));
    if let Ok(first) = timeout(START_TIMEOUT, reports.next()).await
        && let Report::Port(port) = first?
    {
        return Ok(Guard { port, reports });
    }
    Err(reports.failure("did not start"))
}

#[cfg(test)]
mod tests {
    use airlock_testkit::CannedServer;
    use serde_json::Value;

    use super::*;
    use crate::E2bSettings;
    use crate::for_tests::{exits, respond_with_events, sandbox_ending_in, settings, writes};

    const REAL_KEY: &str = "sk-the-providers-key";

    /// Starts a proxy from a template. Its guard does what `events` say.
    async fn start(server: &CannedServer, events: &[Value]) -> Result<Proxy, CallError> {
        server.respond_json(201, sandbox_ending_in(60));
        server.respond(204, &[], "");
        respond_with_events(server, events);
        let e2b = E2b::new(E2bSettings {
            proxy_template: Some("litellm".into()),
            ..settings(server)
        });
        let request = ProxyRequest {
            provider: "anthropic",
            provider_host: "provider.example",
            real_key: &REAL_KEY.into(),
            prices: &Prices::new("").unwrap(),
            budget_usd: 1.0,
        };
        e2b.start_proxy(request, &CancellationToken::new()).await
    }

    fn reports(report: Value) -> Value {
        writes("stdout", &format!("{report}\n"))
    }

    #[tokio::test]
    async fn the_real_key_arrives_only_once_the_network_is_confined() {
        let server = CannedServer::start().await;
        start(&server, &[reports(json!({ "port": 4000 }))])
            .await
            .unwrap();
        let requests = server.requests();
        assert_eq!(requests[1].json()["allowOut"], json!(["provider.example"]));
        let first_with_key = requests
            .iter()
            .position(|request| request.text().contains(REAL_KEY));
        assert_eq!(first_with_key, Some(2));
    }

    #[tokio::test]
    async fn watching_ends_with_what_was_spent_when_the_budget_is() {
        let server = CannedServer::start().await;
        let lines = [
            json!({ "port": 4000 }),
            json!({ "spent": 0.5 }),
            json!({ "exhausted": 1.5 }),
        ];
        let mut proxy = start(&server, &lines.map(reports)).await.unwrap();
        proxy.watch().await.unwrap();
        assert_eq!(proxy.spent_usd, 1.5);
    }

    #[tokio::test]
    async fn the_log_of_a_guard_that_ends_is_shown_masked() {
        let server = CannedServer::start().await;
        let events = [writes("stderr", &format!("bad key {REAL_KEY}\n")), exits(1)];
        let error = start(&server, &events).await.err().unwrap();
        assert_eq!(error.to_string(), "the credential proxy ended: bad key ***");
    }

    #[tokio::test]
    async fn the_sandbox_of_a_proxy_that_does_not_start_is_destroyed() {
        let server = CannedServer::start().await;
        assert!(start(&server, &[exits(1)]).await.is_err());
        assert_eq!(
            server.request_lines().last().unwrap(),
            "DELETE /sandboxes/box"
        );
    }
}
