//! How each CLI is told where its model is. Each reads its prompt from standard input.

use airlock_gateway::Wire;
use airlock_machines::Job;
use serde_json::{Value, json};

use super::Provider;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cli {
    Claude,
    Codex,
    Opencode,
}

/// The model, as the sandbox reaches it.
#[derive(Clone)]
pub struct Endpoint {
    /// What comes before `/messages` or `/responses`.
    pub url: String,
    pub key: String,
    pub headers: Vec<(&'static str, String)>,
}

const CLAUDE: &str =
    r#"exec claude -p --bare --dangerously-skip-permissions ${MODEL:+--model="$MODEL"}"#;
const CODEX: &str = r#"exec codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --color never \
    -c model_provider=airlock -c "model_providers.airlock=$PROVIDER" -c analytics.enabled=false -c features.plugins=false \
    ${MODEL:+--model="$MODEL"} -"#;
const OPENCODE: &str =
    r#"exec opencode run --pure --auto --title airlock --model "airlock/$MODEL""#;

impl Cli {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Opencode];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        }
    }

    /// The versions that the tests run.
    pub(crate) fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code@2.1.358",
            Self::Codex => "@openai/codex@0.177.3",
            Self::Opencode => "opencode-ai@1.19.5",
        }
    }

    pub(crate) fn job(
        self,
        provider: &Provider,
        Endpoint { url, key, headers }: &Endpoint,
    ) -> Job<'static> {
        let model = provider.model.as_deref().unwrap_or_default();
        let listed = |spell: fn(&str, &str) -> String, separator| {
            Vec::from_iter(headers.iter().map(|(name, value)| spell(name, value))).join(separator)
        };
        let job = match self {
            Self::Claude => Job::new(CLAUDE)
                .with("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1"))
                .with(
                    "ANTHROPIC_CUSTOM_HEADERS",
                    &listed(|name, value| format!("{name}: {value}"), "\n"),
                )
                .with("ANTHROPIC_API_KEY", key)
                .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            Self::Codex => {
                let (url, headers) = (
                    json!(url),
                    listed(|name, value| format!("{name}={}", json!(value)), ","),
                );
                let table = format!(
                    r#"{{name="airlock",base_url={url},env_key="MODEL_KEY",wire_api="responses",http_headers={{{headers}}}}}"#
                );
                Job::new(CODEX)
                    .with("PROVIDER", &table)
                    .with("MODEL_KEY", key)
            }
            Self::Opencode => {
                let package = match provider.wire {
                    Wire::Anthropic => "@ai-sdk/anthropic",
                    Wire::OpenAi if provider.name == "openai" => "@ai-sdk/openai",
                    Wire::OpenAi => "@ai-sdk/openai-compatible",
                };
                let options = json!({ "baseURL": url, "apiKey": key, "headers": Value::from_iter(headers.clone()) });
                let own = json!({ "npm": package, "options": options, "models": { model: {} } });
                let config = json!({ "provider": { "airlock": own }, "enabled_providers": ["airlock"], "share": "disabled", "snapshot": false });
                let switches = [
                    "AUTOUPDATE",
                    "LSP_DOWNLOAD",
                    "MODELS_FETCH",
                    "PROJECT_CONFIG",
                ]
                .map(|part| format!("OPENCODE_DISABLE_{part}"));
                switches
                    .iter()
                    .fold(Job::new(OPENCODE), |job, name| job.with(name, "1"))
                    .with("OPENCODE_CONFIG_CONTENT", &config.to_string())
            }
        };
        job.with("MODEL", model)
    }
}
