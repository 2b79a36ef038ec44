//! The agent's way to its model: the real key is added here, and each reply is metered.

use std::collections::BTreeMap;
use std::sync::Arc;

use airlock_models::{Price, Prices};
use airlock_types::Secrets;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use secrecy::{ExposeSecret, SecretString};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::meter::{Meter, Reading};
use crate::{Egress, refusal};

const MAX_BODY_BYTES: usize = 32 << 20;
const REQUEST_HEADERS: [&str; 5] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "user-agent",
];
const REPLY_HEADERS: [&str; 5] = [
    "content-type",
    "request-id",
    "retry-after",
    "x-request-id",
    "x-should-retry",
];
/// The starts of the types of tools that run in the sandbox. Others run at the provider, and reach the web.
const LOCAL_TOOLS: [&str; 8] = [
    "apply_patch",
    "bash_",
    "custom",
    "function",
    "local_shell",
    "namespace",
    "text_editor_",
    "tool_search",
];
/// They reach the web, or do work that no reply accounts for.
const DROPPED_FIELDS: [&str; 4] = [
    "background",
    "container",
    "mcp_servers",
    "web_search_options",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    OpenAi,
}

#[derive(Debug, Clone)]
pub struct Upstream {
    pub wire: Wire,
    /// What comes before `/messages` or `/responses`.
    pub url: String,
    pub key: SecretString,
}

pub struct ModelRoute {
    /// What the agent has for a key.
    pub token: String,
    pub meter: Arc<Meter>,
    upstream: Upstream,
    prices: Prices,
    client: reqwest::Client,
}

impl ModelRoute {
    pub fn new(egress: &Egress, upstream: Upstream, prices: Prices, budget_usd: f64) -> Arc<Self> {
        let token = format!("sk-airlock-{}", uuid::Uuid::new_v4().simple());
        Arc::new(Self {
            token,
            meter: Meter::new(budget_usd),
            upstream,
            prices,
            client: egress.direct.clone(),
        })
    }

    pub(crate) async fn answer(self: Arc<Self>, request: Request) -> Response {
        self.relay(request)
            .await
            .unwrap_or_else(|(status, reason)| refusal(status, &reason))
    }

    async fn relay(&self, request: Request) -> Result<Response, (StatusCode, String)> {
        let (head, body) = request.into_parts();
        let given = ["x-api-key", "authorization"]
            .map(|name| head.headers.get(name).and_then(|value| value.to_str().ok()));
        if !given
            .into_iter()
            .flatten()
            .any(|key| key.trim_start_matches("Bearer ") == self.token)
        {
            return Err((
                StatusCode::UNAUTHORIZED,
                "that is not this run's token".into(),
            ));
        }
        let path = head.uri.path().strip_prefix("/v1").unwrap_or_default();
        let paths: &[&str] = match self.upstream.wire {
            Wire::Anthropic => &["/messages", "/messages/count_tokens"],
            Wire::OpenAi => &["/chat/completions", "/responses", "/responses/compact"],
        };
        if head.method != Method::POST || !paths.contains(&path) {
            return Err((
                StatusCode::NOT_FOUND,
                "it passes on only requests for a model's reply".into(),
            ));
        }
        let too_large = |_| {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                "a request may hold 32 MB".into(),
            )
        };
        let body = axum::body::to_bytes(body, MAX_BODY_BYTES)
            .await
            .map_err(too_large)?;
        let (model, body) = confine(&body, path).map_err(|error| {
            (
                StatusCode::BAD_REQUEST,
                format!("the request is not JSON: {error}"),
            )
        })?;
        let price = self.prices.of(&model).unwrap_or(Price::CAUTIOUS);
        let spent = || {
            (
                StatusCode::PAYMENT_REQUIRED,
                "this run's budget is spent".into(),
            )
        };
        let mut reading = self
            .meter
            .begin(price, body.len())
            .await
            .ok_or_else(spent)?;

        let Upstream { wire, url, key } = &self.upstream;
        let request = self
            .client
            .post(format!("{url}{path}"))
            .headers(only(&head.headers, &REQUEST_HEADERS));
        let request = match wire {
            Wire::Anthropic => request.header("x-api-key", key.expose_secret()),
            Wire::OpenAi => request.bearer_auth(key.expose_secret()),
        };
        let reply = request
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await;
        if !reply
            .as_ref()
            .is_ok_and(|reply| reply.status().is_success())
            || path.ends_with("count_tokens")
        {
            reading.waive();
        }
        let unreachable = |error: anyhow::Error| {
            (
                StatusCode::BAD_GATEWAY,
                format!("the model does not answer: {}", error.root_cause()),
            )
        };
        self.hand_on(reply.map_err(|error| unreachable(error.into()))?, reading)
            .await
            .map_err(unreachable)
    }

    async fn hand_on(
        &self,
        reply: reqwest::Response,
        mut reading: Reading,
    ) -> anyhow::Result<Response> {
        let (status, headers) = (reply.status(), only(reply.headers(), &REPLY_HEADERS));
        let is_stream = headers
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if is_stream && status.is_success() {
            let events = reply
                .bytes_stream()
                .inspect_ok(move |chunk| reading.see_events(chunk));
            return Ok((status, headers, Body::from_stream(events)).into_response());
        }
        let body =
            axum::body::to_bytes(Body::from_stream(reply.bytes_stream()), MAX_BODY_BYTES).await?;
        reading.see_whole(&body);
        // Some servers repeat the key that they refuse.
        let masked = Secrets::new([self.upstream.key.expose_secret().to_owned()])
            .mask(&String::from_utf8_lossy(&body));
        Ok((status, headers, masked).into_response())
    }
}

fn only(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    headers
        .iter()
        .filter(|(name, _)| names.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Gives the model's name, and the request without whatever would get past the allowlist or the meter.
fn confine(body: &[u8], path: &str) -> serde_json::Result<(String, Vec<u8>)> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(body)?;
    let read = |name: &str| {
        fields
            .get(name)
            .map_or(Ok(Value::Null), |raw| raw.get().parse())
    };
    let (model, mut tools, streams) = (read("model")?, read("tools")?, read("stream")? == true);
    if let Some(tools) = tools.as_array_mut() {
        tools.retain(|tool| {
            tool["type"]
                .as_str()
                .is_none_or(|kind| LOCAL_TOOLS.iter().any(|local| kind.starts_with(local)))
        });
    }
    let (has_tools, tools) = (!tools.is_null(), serde_json::value::to_raw_value(&tools)?);
    let with_usage = serde_json::value::to_raw_value(&json!({ "include_usage": true }))?;
    fields.retain(|name, _| !DROPPED_FIELDS.contains(&name.as_str()));
    fields.extend(has_tools.then(|| ("tools".into(), &*tools)));
    fields.extend(
        (streams && path == "/chat/completions").then(|| ("stream_options".into(), &*with_usage)),
    );
    Ok((
        model.as_str().unwrap_or_default().to_owned(),
        serde_json::to_vec(&fields)?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_that_run_at_the_provider_are_taken_out_and_usage_is_asked_for() {
        let tools = json!([{ "name": "Bash" }, { "type": "web_fetch_20250910" }, { "type": "mcp" }, { "type": "function" }]);
        let asked = json!({ "model": "m", "stream": true, "stream_options": {}, "mcp_servers": [], "tools": tools });
        let (model, sent) = confine(asked.to_string().as_bytes(), "/chat/completions").unwrap();
        let expected = json!({ "model": model, "stream": true, "stream_options": { "include_usage": true }, "tools": [tools[0], tools[3]] });
        assert_eq!(serde_json::from_slice::<Value>(&sent).unwrap(), expected);
    }
}
