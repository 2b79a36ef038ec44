use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use airlock_chat::{
    BudgetSettings, ChatSettings, McpServer, ModelSettings, Provider, ToolSettings,
};
use airlock_models::Prices;
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::environment::Environment;
use crate::files;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Leaves a tool's own name 32 of the 64 characters that providers allow.
const MAX_SERVER_NAME: usize = 25;

/// `secrets` gains each value that the file of MCP servers takes from the environment.
pub fn read(environment: &Environment, secrets: &mut Vec<String>) -> Result<ChatSettings> {
    let count = |name, default| environment.number(name, default, 0..=1_000_000_000_000);
    let budget = BudgetSettings {
        cost_usd: environment.decimal("CHAT_RUN_COST_BUDGET_USD", 2.0, 0.0..=1e6)?,
        tokens: count("CHAT_RUN_TOKEN_BUDGET", 0)?,
        unpriced_tokens: count("CHAT_RUN_UNPRICED_TOKEN_BUDGET", 2_000_000)?,
        llm_calls: count("CHAT_RUN_MAX_LLM_CALLS", 0)?,
        soft_limit_percent: environment.number("CHAT_RUN_SOFT_LIMIT_PERCENT", 75, 1..=100)?,
        reserve_percent: environment.number("CHAT_RUN_RESERVE_PERCENT", 20, 0..=90)?,
    };
    let servers = |file| {
        mcp_servers(Path::new(file), environment, secrets)
            .with_context(|| format!("AIRLOCK_MCP_SERVERS ({file})"))
    };
    let tools = ToolSettings {
        max_rows: environment.number("CHAT_TOOL_RESULT_MAX_ROWS", 100, 1..=100_000)?,
        max_bytes: environment.number("CHAT_TOOL_RESULT_MAX_BYTES", 200_000, 1000..=16_000_000)?,
        parallel_calls: environment.number("CHAT_LLM_MAX_PARALLEL_TOOL_CALLS", 4, 1..=100)?,
        progressive_disclosure: environment
            .flag("CHAT_LLM_PROGRESSIVE_DISCLOSURE")?
            .unwrap_or(true),
        mcp_servers: environment
            .text("AIRLOCK_MCP_SERVERS")
            .map(servers)
            .transpose()?
            .unwrap_or_default(),
    };
    let system_prompt = environment
        .text("CHAT_LLM_SYSTEM_PROMPT")
        .map(str::to_owned);
    Ok(ChatSettings {
        model: model(environment)?,
        budget,
        tools,
        system_prompt,
    })
}

pub fn prices(environment: &Environment) -> Result<Prices> {
    Prices::new(environment.text("AIRLOCK_MODEL_PRICES").unwrap_or_default())
        .map_err(|reason| anyhow!("AIRLOCK_MODEL_PRICES: {reason}"))
}

fn model(environment: &Environment) -> Result<ModelSettings> {
    let own_key =
        |provider: Provider| Some((provider, environment.text(&provider.key_setting())?.into()));
    Ok(ModelSettings {
        provider: environment
            .text_or("CHAT_LLM_PROVIDER", "mock")
            .to_ascii_lowercase(),
        model: environment.text("CHAT_LLM_MODEL").map(str::to_owned),
        economy_model: environment
            .text("CHAT_LLM_ECONOMY_MODEL")
            .map(str::to_owned),
        base_url: environment.url("CHAT_LLM_BASE_URL")?,
        api_key: environment.text("CHAT_LLM_API_KEY").map(Into::into),
        provider_keys: Provider::ALL.into_iter().filter_map(own_key).collect(),
        temperature: environment.decimal("CHAT_LLM_TEMPERATURE", 0.2, 0.0..=2.0)?,
        max_tokens: Some(environment.number("CHAT_LLM_MAX_TOKENS", 0, 0..=1_000_000)?)
            .filter(|tokens| *tokens > 0),
        output_cap: environment.number("CHAT_LLM_MAX_OUTPUT_TOKENS_CAP", 32_768, 1..=1_000_000)?,
        timeout: Duration::from_secs(environment.number(
            "CHAT_LLM_TIMEOUT_SECONDS",
            60,
            1..=3600,
        )?),
        max_retries: environment.number("CHAT_LLM_MAX_RETRIES", 2, 0..=20)?,
        prices: prices(environment)?,
    })
}

fn mcp_servers(
    file: &Path,
    environment: &Environment,
    secrets: &mut Vec<String>,
) -> Result<BTreeMap<String, McpServer>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(rename = "mcpServers")]
        servers: BTreeMap<String, McpServer>,
    }
    let File { mut servers } =
        airlock_definition::parse_yaml(&files::read_text(file, MAX_FILE_BYTES)?)
            .map_err(|reason| anyhow!(reason))?;
    for (
        name,
        McpServer {
            command,
            args,
            env,
            url,
            headers,
            ..
        },
    ) in &mut servers
    {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(
            is_plain && (1..=MAX_SERVER_NAME).contains(&name.len()) && !name.contains("__"),
            "the name {name:?} must be 1 to {MAX_SERVER_NAME} letters, digits, dashes and single underscores"
        );
        ensure!(
            command.is_some() != url.is_some(),
            "the server {name} needs either `command` or `url`"
        );
        if let Some(path) = command {
            *path = environment.expand(path, &mut Vec::new())?;
        }
        for text in args
            .iter_mut()
            .chain(url)
            .chain(env.values_mut())
            .chain(headers.values_mut())
        {
            *text = environment.expand(text, secrets)?;
        }
    }
    Ok(servers)
}
