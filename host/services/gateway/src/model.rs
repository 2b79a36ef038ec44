//! The agent's way to its model: the real key is added here, and each reply is metered.

use std::sync::Arc;

use airlock_models::{Meter, Price, Prices, Reading};
use airlock_types::Secrets;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use secrecy::{ExposeSecret, SecretString};

use crate::Egress;
use crate::confine::{Confined, confine};
use crate::refusal::Refusal;

const MAX_BODY_BYTES: usize = 32 << 20;
/// The only headers that pass from the agent to the provider.
const REQUEST_HEADERS: [&str; 5] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "user-agent",
];
/// The only headers that pass from the provider to the agent.
const RESPONSE_HEADERS: [&str; 5] = [
    "content-type",
    "request-id",
    "retry-after",
    "x-request-id",
    "x-should-retry",
];

/// The API that a provider speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// Anthropic's messages.
    Anthropic,
    /// OpenAI's completions and responses.
    OpenAi,
}

impl Wire {
    /// Lists the paths below `/v1` that an agent may use.
    fn paths(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["/messages", "/messages/count_tokens"],
            Self::OpenAi => &["/chat/completions", "/responses", "/responses/compact"],
        }
    }
}

/// The provider that serves the model.
#[derive(Debug, Clone)]
pub struct Upstream {
    /// The API that it speaks.
    pub wire: Wire,
    /// What comes before `/messages` or `/responses`.
    pub url: String,
    /// The real key, which the agent never sees.
    pub key: SecretString,
}

/// Passes one agent's requests on to its model, within a budget.
pub struct ModelRoute {
    /// What the agent has for a key.
    pub token: String,
    /// What the agent has spent.
    pub meter: Arc<Meter>,
    upstream: Upstream,
    prices: Prices,
    client: reqwest::Client,
}

impl ModelRoute {
    /// Makes a route with a new token and nothing spent.
    pub fn new(egress: &Egress, upstream: Upstream, prices: Prices, budget_usd: f64) -> Arc<Self> {
        Arc::new(Self {
            token: format!("sk-airlock-{}", uuid::Uuid::new_v4().simple()),
            meter: Meter::new(budget_usd),
            upstream,
            prices,
            client: egress.direct.clone(),
        })
    }

    /// Checks a request, sends it to the provider, and meters the response.
    pub(crate) async fn relay(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        self.check_token(&head.headers)?;
        let path = self.allowed_path(&head)?;
        let confined = read_confined(body, path).await?;
        let mut reading = self.begin_reading(&confined).await?;

        let sent = self.send(path, &head.headers, confined.body).await;
        let succeeded = sent
            .as_ref()
            .is_ok_and(|response| response.status().is_success());
        if !succeeded || path.ends_with("count_tokens") {
            reading.waive();
        }
        let response = sent.map_err(no_answer)?;
        self.pass_back(response, reading).await
    }

    /// Gives the address of the model's API.
    pub(crate) fn url(&self) -> &str {
        &self.upstream.url
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let holds_token = |name: &str| {
            let key = headers.get(name).and_then(|value| value.to_str().ok());
            key.is_some_and(|key| key.trim_start_matches("Bearer ") == self.token)
        };
        if holds_token("x-api-key") || holds_token("authorization") {
            return Ok(());
        }
        let reason = "that is not this run's token";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, reason))
    }

    /// Gives the request's path below `/v1`, if it asks for a model's reply.
    fn allowed_path<'a>(&self, head: &'a Parts) -> Result<&'a str, Refusal> {
        let path = head.uri.path().strip_prefix("/v1").unwrap_or_default();
        if head.method == Method::POST && self.upstream.wire.paths().contains(&path) {
            return Ok(path);
        }
        let reason = "it passes on only requests for a model's reply";
        Err(Refusal::new(StatusCode::NOT_FOUND, reason))
    }

    async fn begin_reading(&self, request: &Confined) -> Result<Reading, Refusal> {
        let price = self.prices.of(&request.model).unwrap_or(Price::CAUTIOUS);
        self.meter
            .begin(price, request.body.len())
            .await
            .ok_or_else(|| Refusal::new(StatusCode::PAYMENT_REQUIRED, "this run's budget is spent"))
    }

    /// Sends a request to the provider, with the real key.
    async fn send(
        &self,
        path: &str,
        headers: &HeaderMap,
        body: Vec<u8>,
    ) -> reqwest::Result<reqwest::Response> {
        let Upstream { wire, url, key } = &self.upstream;
        let request = self
            .client
            .post(format!("{url}{path}"))
            .headers(only(headers, &REQUEST_HEADERS));
        let request = match wire {
            Wire::Anthropic => request.header("x-api-key", key.expose_secret()),
            Wire::OpenAi => request.bearer_auth(key.expose_secret()),
        };
        request
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await
    }

    /// Hands the provider's response to the agent, and shows it to the meter on the way.
    async fn pass_back(
        &self,
        response: reqwest::Response,
        mut reading: Reading,
    ) -> Result<Response, Refusal> {
        let status = response.status();
        let headers = only(response.headers(), &RESPONSE_HEADERS);
        let chunks = response.bytes_stream();
        if status.is_success() && is_event_stream(&headers) {
            let events = chunks.inspect_ok(move |chunk| reading.see_events(chunk));
            return Ok((status, headers, Body::from_stream(events)).into_response());
        }
        let body = to_bytes(Body::from_stream(chunks), MAX_BODY_BYTES)
            .await
            .map_err(no_answer)?;
        reading.see_whole(&body);
        // Some servers repeat the key that they refuse.
        let secrets = Secrets::new([self.upstream.key.expose_secret().to_owned()]);
        let masked = secrets.mask(&String::from_utf8_lossy(&body));
        Ok((status, headers, masked).into_response())
    }
}

async fn read_confined(body: Body, path: &str) -> Result<Confined, Refusal> {
    let body = to_bytes(body, MAX_BODY_BYTES)
        .await
        .map_err(|_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "a request may hold 32 MB"))?;
    confine(&body, path).map_err(|error| {
        let reason = format!("the request is not JSON: {error}");
        Refusal::new(StatusCode::BAD_REQUEST, reason)
    })
}

fn no_answer(error: impl Into<anyhow::Error>) -> Refusal {
    let reason = format!("the model does not answer: {}", error.into().root_cause());
    Refusal::new(StatusCode::BAD_GATEWAY, reason)
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    let content_type = headers.get("content-type");
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}

/// Copies the headers that have one of these names.
fn only(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    headers
        .iter()
        .filter(|(name, _)| names.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
