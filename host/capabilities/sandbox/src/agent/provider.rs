//! From the operator's settings to the model's provider.

use airlock_gateway::Wire;
use url::Url;

use super::{AgentSettings, Cli};

const ANTHROPIC_URL: &str = "https://api.anthropic.com";
/// The other known providers, by name. All of them speak OpenAI's format.
const OPENAI_COMPATIBLE_URLS: [(&str, &str); 7] = [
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

/// The service that runs the agent's model.
pub struct Provider {
    pub name: String,
    pub wire: Wire,
    /// What comes before `/messages` or `/responses`.
    pub url: String,
    /// The model to ask for. `None` leaves the choice to the CLI.
    pub model: Option<String>,
}

impl Provider {
    /// Works out the provider from the CLI, the model and the base URL that the operator chose.
    pub fn of(settings: &AgentSettings) -> Result<Self, String> {
        let base_url = settings.base_url.as_ref().map(Url::as_str);
        Self::choose(settings.cli, settings.model.as_deref(), base_url)
    }

    /// Gives the name of the setting that usually holds this provider's key.
    pub fn key_setting(&self) -> String {
        format!("{}_API_KEY", self.name.to_ascii_uppercase())
    }

    fn choose(cli: Cli, model: Option<&str>, base_url: Option<&str>) -> Result<Self, String> {
        match cli {
            Cli::Claude => Self::named("anthropic", model, base_url),
            Cli::Codex => Self::named("openai", model, base_url),
            Cli::Opencode => match model.and_then(|model| model.split_once('/')) {
                Some(("google", model)) => Self::named("gemini", Some(model), base_url),
                Some((name, model)) => Self::named(name, Some(model), base_url),
                None => Err("opencode needs SANDBOX_AGENT_MODEL, as provider/model".into()),
            },
        }
    }

    fn named(name: &str, model: Option<&str>, base_url: Option<&str>) -> Result<Self, String> {
        let name = name.to_ascii_lowercase();
        let model = model.map(str::to_owned);
        let base_url = base_url.map(|url| url.trim_end_matches('/'));
        if name == "anthropic" {
            let root = base_url.unwrap_or(ANTHROPIC_URL).trim_end_matches("/v1");
            return Ok(Self {
                name,
                wire: Wire::Anthropic,
                url: format!("{root}/v1"),
                model,
            });
        }
        let Some(url) = base_url.or(usual_url(&name)) else {
            return Err(format!(
                "the provider {name:?} is not known; \
                 name its OpenAI-compatible URL in SANDBOX_AGENT_BASE_URL"
            ));
        };
        Ok(Self {
            name,
            wire: Wire::OpenAi,
            url: url.to_owned(),
            model,
        })
    }
}

fn usual_url(provider: &str) -> Option<&'static str> {
    let (_, url) = OPENAI_COMPATIBLE_URLS
        .iter()
        .find(|(name, _)| *name == provider)?;
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anthropics_url_ends_in_one_version() {
        for base_url in ["https://a.test/", "https://a.test/v1", "https://a.test/v1/"] {
            let provider = Provider::choose(Cli::Claude, None, Some(base_url)).unwrap();
            assert_eq!(provider.url, "https://a.test/v1");
        }
    }

    #[test]
    fn opencodes_model_names_its_provider() {
        for (model, key_setting) in [
            ("DeepSeek/chat", "DEEPSEEK_API_KEY"),
            ("google/flash", "GEMINI_API_KEY"),
            ("openrouter/meta/llama", "OPENROUTER_API_KEY"),
        ] {
            let provider = Provider::choose(Cli::Opencode, Some(model), None).unwrap();
            assert_eq!(provider.key_setting(), key_setting);
        }
    }

    #[test]
    fn an_unknown_provider_needs_a_url() {
        let choose = |base_url| Provider::choose(Cli::Opencode, Some("own/model"), base_url);
        assert!(choose(None).is_err());
        assert!(choose(Some("https://own.test/v1")).is_ok());
    }
}
