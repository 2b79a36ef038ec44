//! The `chat` capability: a tool-calling agent that acts as the run's user.

mod budget;
mod capability;
mod host;
mod model;
mod opening;
mod session;
mod tools;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use airlock_graph::Graph;
use airlock_policy::{Action, Power};
use airlock_store::Store;
use airlock_types::{Execution, Permission, Secrets};

use model::Models;
use tools::McpServers;

pub use budget::BudgetSettings;
pub use model::{ModelSettings, Provider};
pub use tools::{McpServer, ToolSettings};

const NAME: &str = "chat";
const MAX_SESSION: Duration = Duration::from_secs(86_400);

const SESSION: Action = Action {
    capability: NAME,
    name: "session",
    power: Power::Agent,
    reaches: "the model's provider, and the tools and reports that its grant lists",
    credential: Some("CHAT_LLM_API_KEY"),
    permission: Permission::ChatUse,
    may_stay_pending: false,
    // A session keeps its own time, so that its ledger comes back.
    execution: Execution {
        quick: false,
        attempts: 1,
        timeout: MAX_SESSION.saturating_add(Duration::from_secs(60)),
    },
};

#[derive(Debug, Clone)]
pub struct ChatSettings {
    pub model: ModelSettings,
    pub budget: BudgetSettings,
    pub tools: ToolSettings,
    /// Takes the place of the description of the agent's role, and of nothing else.
    pub system_prompt: Option<String>,
}

pub struct Chat {
    settings: ChatSettings,
    models: Models,
    servers: McpServers,
    graph: Arc<Graph>,
    store: Store,
    secrets: Secrets,
}

impl Chat {
    pub fn new(settings: ChatSettings, graph: Arc<Graph>, store: Store, secrets: Secrets) -> Self {
        let (models, servers) = (
            Models::new(settings.model.clone()),
            McpServers::new(&settings.tools),
        );
        Self {
            settings,
            models,
            servers,
            graph,
            store,
            secrets,
        }
    }
}
