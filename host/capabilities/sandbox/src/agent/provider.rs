//! From the operator's settings to the model's provider.

use airlock_gateway::Wire;

use super::{AgentSettings, Cli};

/// Besides Anthropic. All of them speak OpenAI's format.
const URLS: [(&str, &str); 7] = [
    ("openai", "https://api.openai.com/v1"),
    ("deepseek", "https://api.deepseek.com/v1"),
    (
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
    ),
    ("groq", "https://api.groq.com/openai/v1"),
    ("mistral", "https://api.mistral.ai/v1"),
    ("openrouter", "https://openrouter.ai/api/v1"),
    ("xai", "https://api.x.ai/v1"),
];

pub struct Provider {
    pub name: String,
    pub wire: Wire,
    /// What comes before `/messages` or `/responses`.
    pub url: String,
    /// None leaves the choice to the CLI.
    pub model: Option<String>,
}

impl Provider {
    pub fn of(settings: &AgentSettings) -> Result<Self, String> {
        let (name, model) = match (settings.cli, settings.model.as_deref()) {
            (Cli::Claude, model) => ("anthropic", model),
            (Cli::Codex, model) => ("openai", model),
            (Cli::Opencode, model) => {
                let split = model.and_then(|model| model.split_once('/'));
                let (name, model) =
                    split.ok_or("opencode needs SANDBOX_AGENT_MODEL, as provider/model")?;
                (if name == "google" { "gemini" } else { name }, Some(model))
            }
        };
        let (name, own) = (
            name.to_ascii_lowercase(),
            settings
                .base_url
                .as_ref()
                .map(|url| url.as_str().trim_end_matches('/')),
        );
        let known = URLS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, url)| *url);
        let (wire, url) = match own.or(known) {
            _ if name == "anthropic" => (
                Wire::Anthropic,
                format!(
                    "{}/v1",
                    own.unwrap_or("https://api.anthropic.com")
                        .trim_end_matches("/v1")
                ),
            ),
            Some(url) => (Wire::OpenAi, url.to_owned()),
            None => {
                return Err(format!(
                    "the provider {name:?} is not known; name its OpenAI-compatible URL in SANDBOX_AGENT_BASE_URL"
                ));
            }
        };
        Ok(Self {
            name,
            wire,
            url,
            model: model.map(str::to_owned),
        })
    }

    pub fn key_setting(&self) -> String {
        format!("{}_API_KEY", self.name.to_ascii_uppercase())
    }
}
