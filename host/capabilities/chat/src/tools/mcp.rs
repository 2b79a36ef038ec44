//! The operator's MCP servers. A worker connects to each on first use, and its sessions share that.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use airlock_policy::gate::matches_any;
use airlock_types::names::shorten;
use airlock_types::{CallError, Permission};
use anyhow::{Result, anyhow, bail};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{Kind, Tool, ToolSettings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// What the providers allow a tool's name.
const MAX_NAME_LENGTH: usize = 64;

/// One entry of the `mcpServers` file that many MCP clients share.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Patterns for the tools that are safe for an unattended agent. All, if there are none.
    tools: Option<Vec<String>>,
    /// Patterns for the tools that change nothing. Without them, the server's own hints decide.
    read_only: Option<Vec<String>>,
    /// Other clients need it; here `command` or `url` says the same.
    #[serde(rename = "type")]
    _transport: Option<String>,
}

/// Its values may be secrets.
impl std::fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("McpServer").finish_non_exhaustive()
    }
}

pub struct McpServers(Vec<Arc<Connection>>);

impl McpServers {
    pub fn new(settings: &ToolSettings) -> Self {
        let connection = |(name, server)| {
            Arc::new(Connection {
                name,
                server,
                service: Default::default(),
            })
        };
        Self(
            settings
                .mcp_servers
                .clone()
                .into_iter()
                .map(connection)
                .collect(),
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Connection>> {
        self.0.iter()
    }
}

pub struct Connection {
    pub name: String,
    server: McpServer,
    service: tokio::sync::Mutex<Option<RunningService<RoleClient, ()>>>,
}

impl Connection {
    pub(crate) async fn tools(self: &Arc<Self>) -> Result<Vec<(String, Tool)>, String> {
        let list = async { anyhow::Ok(self.peer().await?.list_all_tools().await?) };
        let listed = match timeout(CONNECT_TIMEOUT, list)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
        {
            Ok(listed) => listed,
            Err(error) => return Err(self.give_up(&error).await),
        };
        let McpServer {
            tools, read_only, ..
        } = &self.server;
        let safe = listed.into_iter().filter(|tool| {
            tools
                .as_ref()
                .is_none_or(|safe| matches_any(safe, &tool.name))
        });
        let adopt = |tool: rmcp::model::Tool| {
            let plain = tool.name.replace(
                |character: char| !character.is_ascii_alphanumeric() && character != '-',
                "_",
            );
            let hinted = tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
            let adopted = Tool {
                description: shorten(&tool.description.unwrap_or_default(), 4000),
                schema: Value::Object((*tool.input_schema).clone()),
                permissions: &[Permission::ToolsCall],
                mutates: !read_only
                    .as_ref()
                    .map_or(hinted, |listed| matches_any(listed, &tool.name)),
                kind: Kind::External {
                    server: self.clone(),
                    name: tool.name.into_owned(),
                },
            };
            let mut name = format!("ext__{}__{plain}", self.name);
            name.truncate(MAX_NAME_LENGTH);
            (name, adopted)
        };
        Ok(safe.map(adopt).collect())
    }

    /// Never repeated, as it may have had its effect.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<Value, CallError> {
        let call = async {
            anyhow::Ok(
                self.peer()
                    .await?
                    .call_tool(
                        CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments),
                    )
                    .await?,
            )
        };
        let late = |_| {
            CallError::Unavailable(format!(
                "the MCP server {} took more than {} s",
                self.name,
                CALL_TIMEOUT.as_secs()
            ))
        };
        let result = match timeout(CALL_TIMEOUT, call).await.map_err(late)? {
            Ok(result) => result,
            Err(error) => {
                return Err(match error.downcast_ref() {
                    Some(ServiceError::McpError(refusal)) => {
                        CallError::Invalid(refusal.message.to_string())
                    }
                    _ => CallError::Unavailable(self.give_up(&error).await),
                });
            }
        };
        let parts = result.content.iter().map(|part| {
            part.as_text()
                .map_or("[a part that is not text was left out]", |part| &part.text)
        });
        let text = Vec::from_iter(parts).join("\n");
        match result.structured_content {
            _ if result.is_error == Some(true) => Err(CallError::Failed(text)),
            Some(structured) if text.is_empty() => Ok(structured),
            _ => Ok(if text.is_empty() {
                "The tool returned nothing.".into()
            } else {
                text.into()
            }),
        }
    }

    async fn peer(&self) -> Result<Peer<RoleClient>> {
        let mut service = self.service.lock().await;
        let open = match service
            .take()
            .filter(|service| !service.is_transport_closed())
        {
            Some(open) => open,
            None => self.connect().await?,
        };
        Ok(service.insert(open).peer().clone())
    }

    /// The next use connects anew.
    async fn give_up(&self, error: &anyhow::Error) -> String {
        self.service.lock().await.take();
        format!(
            "the MCP server {} does not answer ({})",
            self.name,
            shorten(&error.to_string(), 300)
        )
    }

    async fn connect(&self) -> Result<RunningService<RoleClient, ()>> {
        let McpServer {
            command,
            args,
            env,
            url,
            headers,
            ..
        } = &self.server;
        if let Some(url) = url {
            let header =
                |(name, value): (&String, &String)| anyhow::Ok((name.parse()?, value.parse()?));
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers.iter().map(header).collect::<Result<_>>()?)
                .max_sse_event_size(MAX_MESSAGE_BYTES)
                .max_json_response_size(MAX_MESSAGE_BYTES);
            let client = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .build()?;
            return Ok(
                ().serve(StreamableHttpClientTransport::with_client(client, config))
                    .await?,
            );
        }
        let Some(program) = command else {
            bail!("it has neither `command` nor `url`")
        };
        let mut command = tokio::process::Command::new(program);
        // The worker's own environment holds every credential.
        let inherited = ["PATH", "HOME", "LANG"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .args(args)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .kill_on_drop(true);
        let started = TokioChildProcess::builder(command)
            .stderr(Stdio::null())
            .max_line_length(MAX_MESSAGE_BYTES)
            .spawn();
        Ok(()
            .serve(
                started
                    .map_err(|error| anyhow!("cannot start {program}: {error}"))?
                    .0,
            )
            .await?)
    }
}
