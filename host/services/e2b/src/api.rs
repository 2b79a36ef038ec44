//! E2B's control plane.

use std::sync::OnceLock;
use std::time::Duration;

use airlock_retry::{Again, Pauses, retry};
use airlock_types::CallError;
use airlock_types::names::shorten;
use chrono::{DateTime, Utc};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Method, Response, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::E2bSettings;

const CLOUD: &str = "e2b.app";
/// The pauses while E2B limits the rate, unless it asks for others.
const RATE_LIMIT_PAUSES: Pauses = Pauses::doubling_from(Duration::from_secs(1)).attempts(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Above the interval at which a quiet stream is kept alive. It does not bound an upload, which may be large.
pub const SILENCE: Duration = Duration::from_secs(120);

pub struct Api {
    pub settings: E2bSettings,
    pub url: String,
    client: OnceLock<Result<Client, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    #[serde(rename = "sandboxID")]
    pub id: String,
    pub envd_access_token: Option<String>,
    pub traffic_access_token: Option<String>,
    pub end_at: Option<DateTime<Utc>>,
    domain: Option<String>,
}

/// How to reach one of a sandbox's ports.
pub struct Port {
    pub origin: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Api {
    pub fn new(settings: E2bSettings) -> Self {
        let usual = || {
            format!(
                "https://api.{}",
                settings.domain.as_deref().unwrap_or(CLOUD)
            )
        };
        let url = settings
            .api_url
            .as_ref()
            .map_or_else(usual, |url| url.as_str().trim_end_matches('/').to_owned());
        Self {
            settings,
            url,
            client: OnceLock::new(),
        }
    }

    /// It follows no redirect, since what answers in a sandbox may be hostile.
    pub fn client(&self) -> Result<Client, CallError> {
        let build = || {
            anyhow::Ok(
                self.settings
                    .outbound
                    .client()?
                    .redirect(reqwest::redirect::Policy::none())
                    .build()?,
            )
        };
        self.client
            .get_or_init(|| build().map_err(|error| format!("{error:#}")))
            .clone()
            .map_err(CallError::Failed)
    }

    pub fn port(&self, sandbox: &Sandbox, port: u16) -> Port {
        let domain = [&sandbox.domain, &self.settings.domain]
            .into_iter()
            .flatten()
            .find(|domain| !domain.is_empty());
        let usual = || {
            format!(
                "https://{port}-{}.{}",
                sandbox.id,
                domain.map_or(CLOUD, String::as_str)
            )
        };
        let origin = self
            .settings
            .sandbox_url
            .as_ref()
            .map_or_else(usual, |url| url.origin().ascii_serialization());
        Port {
            origin,
            headers: vec![
                ("e2b-sandbox-id", sandbox.id.clone()),
                ("e2b-sandbox-port", port.to_string()),
            ],
        }
    }

    /// Without `hosts`, it may reach the whole internet. Nobody reaches its ports without a token.
    pub async fn create(
        &self,
        template: &str,
        lifetime: Duration,
        hosts: Option<&[&str]>,
    ) -> Result<Sandbox, CallError> {
        let mut network = hosts.map_or(json!({}), only);
        network["allowPublicTraffic"] = false.into();
        let request = json!({ "templateID": template, "timeout": lifetime.as_secs(), "secure": true, "network": network, "metadata": { "owner": "airlock" } });
        match self.send(Method::POST, "/sandboxes", request).await {
            Err(CallError::NotFound(reason) | CallError::Invalid(reason)) => {
                Err(CallError::Invalid(format!(
                    "no sandbox was made from the template `{template}` (SANDBOX_AGENT_TEMPLATE, SANDBOX_AGENT_CREDENTIAL_PROXY_TEMPLATE): {reason}"
                )))
            }
            made => read(made?),
        }
    }

    pub async fn find(&self, id: &str) -> Result<Option<Sandbox>, CallError> {
        match self
            .send(Method::GET, &format!("/sandboxes/{id}"), Value::Null)
            .await
        {
            Err(CallError::NotFound(_)) => Ok(None),
            found => read(found?).map(Some),
        }
    }

    pub async fn keep_for(&self, id: &str, lifetime: Duration) -> Result<(), CallError> {
        self.send(
            Method::POST,
            &format!("/sandboxes/{id}/timeout"),
            json!({ "timeout": lifetime.as_secs() }),
        )
        .await
        .map(drop)
    }

    pub async fn confine(&self, id: &str, hosts: &[&str]) -> Result<(), CallError> {
        self.send(
            Method::PUT,
            &format!("/sandboxes/{id}/network"),
            only(hosts),
        )
        .await
        .map(drop)
    }

    pub async fn kill(&self, id: &str) {
        match self
            .send(Method::DELETE, &format!("/sandboxes/{id}"), Value::Null)
            .await
        {
            Ok(_) | Err(CallError::NotFound(_)) => {}
            Err(error) => tracing::warn!("the sandbox {id} runs until its time is over: {error}"),
        }
    }

    pub async fn check_key(&self) -> Result<(), CallError> {
        self.send(Method::GET, "/v2/sandboxes?limit=1", Value::Null)
            .await
            .map(drop)
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, CallError> {
        let attempt = || self.send_once(method.clone(), path, &body);
        let sent = retry(RATE_LIMIT_PAUSES, attempt, |failure| failure.again).await;
        sent.map_err(|failure| failure.error)
    }

    async fn send_once(&self, method: Method, path: &str, body: &Value) -> Result<Value, Failure> {
        let mut request = self
            .client()?
            .request(method, format!("{}{path}", self.url))
            .timeout(SILENCE)
            .header("x-api-key", self.settings.api_key.expose_secret());
        if !body.is_null() {
            request = request.json(body);
        }
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let again = again_after(&response);
        let bytes = response.bytes().await.map_err(unreachable)?;
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        if status.is_success() {
            return Ok(body);
        }
        let error = error_of(status, &body);
        Err(Failure { error, again })
    }
}

/// An attempt's error, and whether another attempt may follow.
struct Failure {
    error: CallError,
    again: Again,
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let again = Again::No;
        Self { error, again }
    }
}

/// Says whether to repeat the request that got `response`, and when.
fn again_after(response: &Response) -> Again {
    if response.status() != StatusCode::TOO_MANY_REQUESTS {
        return Again::No;
    }
    let retry_after = response.headers().get(RETRY_AFTER);
    match retry_after.and_then(|value| value.to_str().ok()?.parse().ok()) {
        Some(seconds) => Again::After(Duration::from_secs(seconds).min(LONGEST_PAUSE)),
        None => Again::Soon,
    }
}

fn error_of(status: StatusCode, body: &Value) -> CallError {
    let message = shorten(body["message"].as_str().unwrap_or_default(), 500);
    let refusal = format!("E2B answered {status}: {message}");
    match status.as_u16() {
        429 => CallError::Unavailable(format!(
            "{refusal}; the team is at its limit of sandboxes or of requests"
        )),
        401 | 403 => CallError::Denied(format!("{refusal}; check SANDBOX_API_KEY")),
        404 => CallError::NotFound(refusal),
        500.. => CallError::Unavailable(refusal),
        _ => CallError::Invalid(refusal),
    }
}

/// What is allowed wins over what is denied.
fn only(hosts: &[&str]) -> Value {
    json!({ "allowOut": Vec::from_iter(hosts.iter().map(|host| host.trim_matches(['[', ']']))), "denyOut": ["0.0.0.0/0"] })
}

fn read(sandbox: Value) -> Result<Sandbox, CallError> {
    serde_json::from_value(sandbox)
        .map_err(|error| CallError::Failed(format!("E2B's answer is no sandbox: {error}")))
}

pub fn unreachable(error: reqwest::Error) -> CallError {
    CallError::Unavailable(format!(
        "E2B gave no usable answer: {:#}",
        anyhow::Error::from(error.without_url())
    ))
}
