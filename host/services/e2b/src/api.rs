//! E2B's control plane.

use std::sync::OnceLock;
use std::time::Duration;

use airlock_types::CallError;
use airlock_types::names::shorten;
use chrono::{DateTime, Utc};
use reqwest::{Client, Method};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::E2bSettings;

const CLOUD: &str = "e2b.app";
const RATE_LIMIT_RETRIES: u32 = 3;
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
        let mut retries = 0;
        loop {
            let request = self
                .client()?
                .request(method.clone(), format!("{}{path}", self.url))
                .timeout(SILENCE)
                .header("x-api-key", self.settings.api_key.expose_secret());
            let response = if body.is_null() {
                request
            } else {
                request.json(&body)
            }
            .send()
            .await
            .map_err(unreachable)?;
            let (status, pause) = (
                response.status(),
                response
                    .headers()
                    .get("retry-after")
                    .and_then(|value| value.to_str().ok()?.parse().ok()),
            );
            let reply: Value =
                serde_json::from_slice(&response.bytes().await.map_err(unreachable)?)
                    .unwrap_or_default();
            let refusal = format!(
                "E2B answered {status}: {}",
                shorten(reply["message"].as_str().unwrap_or_default(), 500)
            );
            return Err(match status.as_u16() {
                200..300 => return Ok(reply),
                429 if retries < RATE_LIMIT_RETRIES => {
                    tokio::time::sleep(Duration::from_secs(pause.unwrap_or(1 << retries).min(60)))
                        .await;
                    retries += 1;
                    continue;
                }
                429 => CallError::Unavailable(format!(
                    "{refusal}; the team is at its limit of sandboxes or of requests"
                )),
                401 | 403 => CallError::Denied(format!("{refusal}; check SANDBOX_API_KEY")),
                404 => CallError::NotFound(refusal),
                500.. => CallError::Unavailable(refusal),
                _ => CallError::Invalid(refusal),
            });
        }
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
