//! The credential proxy: LiteLLM, in a private sandbox that alone holds the real key.

use std::time::Duration;

use airlock_machines::{Input, Job, Machine, Tail};
use airlock_models::Prices;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::daemon::{Event, Process};
use crate::lock::{Lock, Runtime};
use crate::machine::Remote;
use crate::{BASE_TEMPLATE, E2b};

const GUARD: &str = include_str!("../proxy/guard.py");
pub(crate) const LOCK_PATH: &str = "/home/user/litellm.txt";
/// A pin that installs and cannot be imported fails here, with its own error.
pub(crate) const INSTALL: &str = "python3 -m venv /home/user/litellm \
    && /home/user/litellm/bin/pip install -q --disable-pip-version-check --no-cache-dir --no-deps --require-hashes -r /home/user/litellm.txt \
    && LITELLM_LOCAL_MODEL_COST_MAP=True /home/user/litellm/bin/python -c 'import litellm.proxy.proxy_server'";
/// A template of the operator's own has LiteLLM in its usual Python.
const SERVE: &str = r#"PATH=/home/user/litellm/bin:$PATH; exec python3 -c "$1""#;
const LIFETIME: Duration = Duration::from_secs(86_400);
const START_TIMEOUT: Duration = Duration::from_secs(180);

pub struct ProxyRequest<'a> {
    /// As LiteLLM names it.
    pub provider: &'a str,
    pub provider_host: &'a str,
    pub real_key: &'a SecretString,
    pub prices: &'a Prices,
    pub budget_usd: f64,
}

/// It must be stopped.
pub struct Proxy {
    pub origin: String,
    pub headers: Vec<(&'static str, String)>,
    /// What the agent has for a key.
    pub key: String,
    pub spent_usd: f64,
    pub is_exhausted: bool,
    remote: Remote,
    reports: Reports,
}

/// A line that the guard prints.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Port(u16),
    Spent(f64),
    Exhausted(f64),
}

struct Reports {
    process: Process,
    unread: Vec<u8>,
    log: Tail,
    secrets: Secrets,
}

impl Reports {
    async fn next(&mut self) -> Result<Report, CallError> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                if let Ok(report) =
                    serde_json::from_slice(&Vec::from_iter(self.unread.drain(..=end)))
                {
                    return Ok(report);
                }
            }
            match self.process.next().await? {
                Event::Output(bytes) => self.unread.extend(bytes),
                Event::Errors(bytes) => self.log.push(&bytes),
                Event::Ended(_) => return Err(self.failure("ended")),
            }
        }
    }

    fn failure(&mut self, how: &str) -> CallError {
        let log = self
            .secrets
            .mask(&std::mem::take(&mut self.log).into_text());
        CallError::Failed(format!(
            "the credential proxy {how}: {}",
            last_bytes(log.trim(), 1500)
        ))
    }
}

impl E2b {
    /// None if a template is used, which is taken as it is.
    pub fn proxy_lock(&self) -> Result<Option<Lock>, CallError> {
        let settings = &self.api.settings;
        let lock = self
            .template(&settings.proxy_template)
            .is_none()
            .then(|| Lock::read(settings.lock_file.as_deref()));
        lock.transpose()
            .map_err(|error| CallError::Failed(format!("{error:#}")))
    }

    /// Of a sandbox with no template.
    pub async fn probe_runtime(&self) -> Result<Runtime, CallError> {
        let remote = Remote::leased(&self.api, BASE_TEMPLATE, LIFETIME).await?;
        let runtime = runtime_of(&remote).await;
        remote.destroy().await;
        runtime
    }

    pub async fn start_proxy(
        &self,
        request: ProxyRequest<'_>,
        cancelled: &CancellationToken,
    ) -> Result<Proxy, CallError> {
        let (lock, key) = (
            self.proxy_lock()?,
            format!("sk-airlock-{}", uuid::Uuid::new_v4().simple()),
        );
        let remote = Remote::leased(
            &self.api,
            self.template(&self.api.settings.proxy_template)
                .unwrap_or(BASE_TEMPLATE),
            LIFETIME,
        )
        .await?;
        let started = cancelled
            .run_until_cancelled(boot(&remote, lock, &request, &key))
            .await
            .unwrap_or(Err(CallError::Cancelled));
        let (port, reports) = match started {
            Ok(started) => started,
            Err(error) => {
                remote.destroy().await;
                return Err(error);
            }
        };
        let mut port = self.api.port(&remote.sandbox, port);
        port.headers.extend(
            remote
                .sandbox
                .traffic_access_token
                .clone()
                .map(|token| ("e2b-traffic-access-token", token)),
        );
        Ok(Proxy {
            origin: port.origin,
            headers: port.headers,
            key,
            spent_usd: 0.0,
            is_exhausted: false,
            remote,
            reports,
        })
    }
}

async fn runtime_of(remote: &Remote) -> Result<Runtime, CallError> {
    let ended = remote
        .run(Job::new(Runtime::PROBE), &CancellationToken::new())
        .await?;
    let runtime = Runtime::probed(&ended.tail).filter(|_| ended.failure().is_none());
    runtime.ok_or_else(|| {
        CallError::Failed(format!(
            "the proxy's sandbox has no Python: {}",
            last_bytes(&ended.tail, 500)
        ))
    })
}

/// The real key arrives last, when nothing more is installed and the network leads only to its provider.
async fn boot(
    remote: &Remote,
    lock: Option<Lock>,
    request: &ProxyRequest<'_>,
    key: &str,
) -> Result<(u16, Reports), CallError> {
    if let Some(lock) = lock {
        lock.check(&runtime_of(remote).await?)
            .map_err(CallError::Failed)?;
        remote
            .daemon()
            .upload(LOCK_PATH, &Input::Bytes(lock.text.as_bytes()))
            .await?;
        let ended = remote
            .run(Job::new(INSTALL), &CancellationToken::new())
            .await?;
        if let Some(failure) = ended.failure() {
            return Err(CallError::Failed(format!(
                "installing the credential proxy failed, as {failure}: {}",
                last_bytes(ended.tail.trim(), 1500)
            )));
        }
    }
    remote
        .api
        .confine(remote.id(), &[request.provider_host])
        .await?;
    let real_key = request.real_key.expose_secret();
    let orders = json!({ "provider": request.provider, "real_key": real_key, "key": key, "budget": request.budget_usd, "prices": request.prices.table() });
    let process = remote
        .daemon()
        .start(
            SERVE,
            &[GUARD],
            &[("AIRLOCK_ORDERS".into(), orders.to_string())],
        )
        .await?;
    let mut reports = Reports {
        process,
        unread: Vec::new(),
        log: Tail::default(),
        secrets: Secrets::new([real_key.to_owned()]),
    };
    match tokio::time::timeout(START_TIMEOUT, reports.next()).await {
        Ok(Ok(Report::Port(port))) => Ok((port, reports)),
        Ok(Err(error)) => Err(error),
        _ => Err(reports.failure("did not start")),
    }
}

impl Proxy {
    /// Keeps `spent_usd` up to date. Returns when the proxy has refused a request, or has failed.
    pub async fn watch(&mut self) -> Result<(), CallError> {
        while !self.is_exhausted {
            match self.reports.next().await? {
                Report::Spent(dollars) => self.spent_usd = dollars,
                Report::Exhausted(dollars) => (self.spent_usd, self.is_exhausted) = (dollars, true),
                Report::Port(_) => {}
            }
        }
        Ok(())
    }

    pub async fn stop(&mut self) {
        // The last report may still be on its way.
        tokio::time::timeout(Duration::from_millis(300), self.watch())
            .await
            .ok();
        self.remote.destroy().await;
    }
}
