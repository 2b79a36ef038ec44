//! One request to a model, whoever provides it.

mod failure;
mod target;

use std::sync::OnceLock;
use std::time::Duration;

use airlock_models::{Prices, Tokens};
use futures::StreamExt;
use genai::Client;
use genai::chat::{CacheControl, ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd, ToolChoice};
use secrecy::SecretString;
use url::Url;

pub use failure::Failure;
pub use target::{Model, Provider};

/// Far above any model's output limit. It stops a stream that never ends.
const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct ModelSettings {
    pub provider: String,
    pub model: Option<String>,
    pub economy_model: Option<String>,
    pub base_url: Option<Url>,
    pub api_key: Option<SecretString>,
    /// The keys in the providers' own variables.
    pub provider_keys: Vec<(Provider, SecretString)>,
    pub temperature: f64,
    pub max_tokens: Option<u32>,
    pub output_cap: u32,
    /// For the reply to begin, and then for each piece of it.
    pub timeout: Duration,
    pub max_retries: u32,
    pub prices: Prices,
}

pub struct Models {
    settings: ModelSettings,
    /// Made on first use, as reading the system's certificates takes a while.
    client: OnceLock<Result<Client, String>>,
}

pub struct Asking<'a> {
    pub model: &'a Model,
    pub max_output: u64,
    pub allows_tools: bool,
    pub sets_temperature: bool,
}

impl Models {
    pub fn new(settings: ModelSettings) -> Self {
        Self {
            settings,
            client: OnceLock::new(),
        }
    }

    /// The usual model and the economy one. None under `mock`.
    pub fn choose(&self) -> Result<Option<[Model; 2]>, String> {
        let ModelSettings {
            provider,
            model,
            economy_model,
            ..
        } = &self.settings;
        if provider == "mock" {
            return Ok(None);
        }
        let usual = model.as_ref().ok_or_else(|| {
            format!("CHAT_LLM_PROVIDER is {provider}, so CHAT_LLM_MODEL must be set")
        })?;
        Ok(Some([
            Model::new(usual, &self.settings)?,
            Model::new(economy_model.as_ref().unwrap_or(usual), &self.settings)?,
        ]))
    }

    pub fn describe(&self) -> Result<String, String> {
        Ok(match self.choose()? {
            None => "CHAT_LLM_PROVIDER is mock, which echoes and calls no tools".into(),
            Some([model, _]) if model.price.is_some() => model.to_string(),
            Some([model, _]) => {
                format!(
                    "{model}, which has no price in AIRLOCK_MODEL_PRICES, so only its tokens are budgeted"
                )
            }
        })
    }

    /// Only a reply that the provider finished is given. The tokens count either way.
    pub async fn ask(
        &self,
        mut request: ChatRequest,
        asking: Asking<'_>,
        estimate: Tokens,
    ) -> (Result<StreamEnd, Failure>, Tokens) {
        let Asking {
            model,
            max_output,
            allows_tools,
            sets_temperature,
        } = asking;
        let mut options = ChatOptions::default()
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_reasoning_content(true)
            .with_max_tokens(
                model
                    .max_output
                    .min(max_output.try_into().unwrap_or(u32::MAX)),
            );
        options.temperature = sets_temperature.then_some(self.settings.temperature);
        // The tools stay listed, as a history that used them is refused otherwise.
        options.tool_choice =
            (!allows_tools && request.tools.is_some()).then_some(ToolChoice::None);
        // The others cache a repeated prefix unasked.
        if model.provider == Provider::Anthropic
            && let Some(last) = request.messages.pop()
        {
            request
                .messages
                .push(last.with_options(CacheControl::Ephemeral));
        }
        let mut received = None;
        let reply = self.stream(model, request, &options, &mut received).await;
        let reported = reply
            .as_ref()
            .ok()
            .and_then(|end| end.captured_usage.as_ref())
            .and_then(|usage| {
                let count = |count: Option<i32>| count.unwrap_or(0).max(0) as u64;
                let cache = usage.prompt_tokens_details.clone().unwrap_or_default();
                Some(Tokens {
                    input: count(Some(usage.prompt_tokens?)),
                    output: count(usage.completion_tokens),
                    cache_read: count(cache.cached_tokens),
                    cache_written: count(cache.cache_creation_tokens),
                    ..Tokens::default()
                })
            });
        let guessed = received.map(|bytes| Tokens {
            output: Tokens::estimate(0, bytes).output,
            ..estimate
        });
        (reply, reported.or(guessed).unwrap_or_default())
    }

    /// `received` counts the bytes of the reply, once it has begun.
    async fn stream(
        &self,
        model: &Model,
        request: ChatRequest,
        options: &ChatOptions,
        received: &mut Option<usize>,
    ) -> Result<StreamEnd, Failure> {
        let client = self
            .client
            .get_or_init(new_client)
            .as_ref()
            .map_err(|reason| Failure::Final(reason.clone()))?;
        let mut stream = client
            .exec_chat_stream(model.target(), request, Some(options))
            .await?
            .stream;
        let (timeout, mut call_bytes) = (self.settings.timeout, 0);
        let broke_off = || Failure::passing(format!("{model} broke off its reply"));
        loop {
            let silent = |_| {
                Failure::passing(format!(
                    "{model} sent nothing for {} s (CHAT_LLM_TIMEOUT_SECONDS)",
                    timeout.as_secs()
                ))
            };
            let event = tokio::time::timeout(timeout, stream.next())
                .await
                .map_err(silent)?;
            let added = match event.ok_or_else(broke_off)?? {
                ChatStreamEvent::End(end) if was_interrupted(model, &end) => {
                    return Err(broke_off());
                }
                ChatStreamEvent::End(end) => return Ok(end),
                ChatStreamEvent::Chunk(chunk)
                | ChatStreamEvent::ReasoningChunk(chunk)
                | ChatStreamEvent::ThoughtSignatureChunk(chunk) => chunk.content.len(),
                // Each of these holds all of its call's arguments so far.
                ChatStreamEvent::ToolCallChunk(chunk) => {
                    let bytes = chunk.tool_call.fn_arguments.as_str().map_or(0, str::len);
                    bytes.saturating_sub(std::mem::replace(&mut call_bytes, bytes))
                }
                ChatStreamEvent::Start | ChatStreamEvent::Heartbeat => continue,
            };
            if *received.insert(received.unwrap_or(0) + added) > MAX_REPLY_BYTES {
                return Err(Failure::Final(format!(
                    "{model} sent a reply of more than {MAX_REPLY_BYTES} bytes"
                )));
            }
        }
    }
}

/// DeepSeek says so. For two other protocols, the library ends a stream that merely closed as if it were whole.
fn was_interrupted(model: &Model, end: &StreamEnd) -> bool {
    match &end.captured_stop_reason {
        Some(reason) => reason.raw() == "insufficient_system_resource",
        None => model.always_says_why_it_stops(),
    }
}

fn new_client() -> Result<Client, String> {
    // A redirect would take the key along, as most providers have it in a header of their own.
    let http = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| error.to_string())?;
    Client::builder()
        .with_reqwest(http)
        .build()
        .map_err(|error| error.to_string())
}
