//! From Seizu's `CHAT_LLM_*` settings to an address, a wire format and a key.

use std::fmt;

use airlock_models::Price;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use secrecy::{ExposeSecret, SecretString};

use super::ModelSettings;

/// What every model can write. Asking one for more than its limit is an error.
const MODEST_OUTPUT: u32 = 8192;
/// By the start of a model's name; the first that fits wins.
const OUTPUT_LIMITS: [(&str, u32); 10] = [
    ("claude-3-5", MODEST_OUTPUT),
    ("claude-opus-4-0", 32_000),
    ("claude-opus-4-1", 32_000),
    ("claude-opus-4-2025", 32_000),
    ("claude-", 64_000),
    ("gemini-", 65_536),
    ("gpt-5", 128_000),
    ("gpt-4.1", 32_768),
    ("o3", 100_000),
    ("o4", 100_000),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    DeepSeek,
    Gemini,
}

impl Provider {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::DeepSeek, Self::Gemini];

    fn facts(self) -> (&'static str, AdapterKind, &'static str) {
        match self {
            Self::Anthropic => (
                "anthropic",
                AdapterKind::Anthropic,
                "https://api.anthropic.com/v1",
            ),
            Self::OpenAi => ("openai", AdapterKind::OpenAI, "https://api.openai.com/v1"),
            Self::DeepSeek => (
                "deepseek",
                AdapterKind::DeepSeek,
                "https://api.deepseek.com/v1",
            ),
            Self::Gemini => (
                "gemini",
                AdapterKind::Gemini,
                "https://generativelanguage.googleapis.com/v1beta",
            ),
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|provider| provider.facts().0.eq_ignore_ascii_case(name))
    }

    pub fn key_setting(self) -> String {
        format!("{}_API_KEY", self.facts().0.to_ascii_uppercase())
    }
}

pub struct Model {
    pub provider: Provider,
    pub price: Option<Price>,
    pub max_output: u32,
    name: String,
    adapter: AdapterKind,
    endpoint: String,
    key: SecretString,
}

impl Model {
    pub(super) fn new(written: &str, settings: &ModelSettings) -> Result<Self, String> {
        let (provider, name) = split(written, settings)?;
        let (_, mut adapter, default_url) = provider.facts();
        let mut endpoint = settings
            .base_url
            .as_ref()
            .map_or(default_url, |url| url.as_str())
            .trim_end_matches('/')
            .to_owned();
        match provider {
            Provider::Anthropic if !endpoint.ends_with("/v1") => endpoint += "/v1",
            Provider::Gemini
                if settings
                    .base_url
                    .as_ref()
                    .is_some_and(|url| url.path() == "/") =>
            {
                endpoint += "/v1beta"
            }
            // Some of OpenAI's own models answer only on its newer route.
            Provider::OpenAi
                if settings.base_url.is_none()
                    && AdapterKind::from_model(name)
                        .is_ok_and(|kind| kind == AdapterKind::OpenAIResp) =>
            {
                adapter = AdapterKind::OpenAIResp
            }
            _ => {}
        }
        // An economy model of another provider is not sent the usual one's key.
        let is_usual = settings
            .model
            .as_ref()
            .is_some_and(|usual| split(usual, settings).is_ok_and(|(usual, _)| usual == provider));
        let own_key = settings
            .provider_keys
            .iter()
            .find(|(owner, _)| *owner == provider)
            .map(|(_, key)| key);
        let key = match settings
            .api_key
            .as_ref()
            .filter(|_| is_usual || settings.base_url.is_some())
            .or(own_key)
        {
            Some(key) => key.clone(),
            // A server of one's own may need none.
            None if provider == Provider::OpenAi && settings.base_url.is_some() => "none".into(),
            None => {
                return Err(format!(
                    "{written} has no key; set CHAT_LLM_API_KEY or {}",
                    provider.key_setting()
                ));
            }
        };
        let known = OUTPUT_LIMITS
            .iter()
            .find(|(family, _)| name.starts_with(family));
        let derived = known.map_or(MODEST_OUTPUT, |(_, limit)| *limit);
        let max_output = settings
            .max_tokens
            .unwrap_or(derived.min(settings.output_cap));
        Ok(Self {
            provider,
            price: settings.prices.of(written),
            max_output,
            name: name.to_owned(),
            adapter,
            endpoint: endpoint + "/",
            key,
        })
    }

    pub(super) fn always_says_why_it_stops(&self) -> bool {
        matches!(self.adapter, AdapterKind::Gemini | AdapterKind::OpenAIResp)
    }

    pub(super) fn target(&self) -> ServiceTarget {
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.endpoint.as_str()),
            auth: AuthData::from_single(self.key.expose_secret()),
            model: ModelIden::new(self.adapter, &self.name),
        }
    }
}

/// A provider in the model's name wins over `CHAT_LLM_PROVIDER`.
fn split<'a>(written: &'a str, settings: &ModelSettings) -> Result<(Provider, &'a str), String> {
    let prefixed = written
        .split_once('/')
        .and_then(|(prefix, name)| Some((Provider::named(prefix)?, name)));
    let compatible = settings.base_url.as_ref().map(|_| Provider::OpenAi);
    prefixed.or(Provider::named(&settings.provider).or(compatible).map(|provider| (provider, written))).ok_or_else(
        || {
            format!(
                "no provider is known for {written:?}; set CHAT_LLM_PROVIDER to anthropic, openai, deepseek or gemini, \
             or CHAT_LLM_BASE_URL to an OpenAI-compatible server"
            )
        },
    )
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider.facts().0, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(provider: &str, model: &str, base_url: &str) -> Result<String, String> {
        let settings = ModelSettings {
            provider: provider.into(),
            model: Some(model.into()),
            economy_model: None,
            base_url: base_url.parse().ok(),
            api_key: None,
            provider_keys: [Provider::Anthropic, Provider::DeepSeek]
                .map(|provider| (provider, provider.key_setting().into()))
                .into(),
            temperature: 0.2,
            max_tokens: None,
            output_cap: 32_768,
            timeout: std::time::Duration::ZERO,
            max_retries: 0,
            prices: airlock_models::Prices::new("").unwrap(),
        };
        Model::new(model, &settings).map(|model| {
            format!(
                "{model} {} {} {}",
                model.endpoint,
                model.key.expose_secret(),
                model.max_output
            )
        })
    }

    #[test]
    fn seizus_settings_name_a_provider_an_address_and_a_key() {
        for (provider, model, base_url, expected) in [
            (
                "anthropic",
                "claude-haiku-4-5",
                "",
                "anthropic/claude-haiku-4-5 https://api.anthropic.com/v1/ ANTHROPIC_API_KEY 32768",
            ),
            (
                "anthropic",
                "claude-haiku-4-5",
                "http://gateway/",
                "anthropic/claude-haiku-4-5 http://gateway/v1/ ANTHROPIC_API_KEY 32768",
            ),
            (
                "litellm",
                "deepseek/deepseek-chat",
                "",
                "deepseek/deepseek-chat https://api.deepseek.com/v1/ DEEPSEEK_API_KEY 8192",
            ),
            (
                "litellm",
                "meta/llama",
                "http://local/v1",
                "openai/meta/llama http://local/v1/ none 8192",
            ),
        ] {
            assert_eq!(resolved(provider, model, base_url).unwrap(), expected);
        }
        assert_eq!(
            resolved("gemini", "gemini-2.5-pro", "").unwrap_err(),
            "gemini-2.5-pro has no key; set CHAT_LLM_API_KEY or GEMINI_API_KEY"
        );
        assert!(
            resolved("litellm", "bedrock/titan", "")
                .unwrap_err()
                .starts_with("no provider is known")
        );
    }
}
