//! The tools of one session: which there are, and which the model is shown.

mod calls;
mod graph;
mod mcp;
mod reports;
mod stock;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use airlock_definition::Schema;
use airlock_definition::library::{self, Skill};
use airlock_engine::Caller;
use airlock_protocol::Call;
use airlock_types::{CallError, Permission};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Chat;
use crate::host::wit;

pub use calls::Used;
pub use mcp::{McpServer, McpServers};

#[derive(Debug, Clone)]
pub struct ToolSettings {
    pub max_rows: usize,
    pub max_bytes: usize,
    pub parallel_calls: usize,
    /// Hides a tool that skills require until one of them is loaded.
    pub progressive_disclosure: bool,
    pub mcp_servers: BTreeMap<String, McpServer>,
}

pub(crate) struct Tool {
    description: String,
    schema: Value,
    permissions: &'static [Permission],
    mutates: bool,
    kind: Kind,
}

enum Kind {
    Graph(graph::Operation),
    Reports(reports::Operation),
    Stored(library::Tool),
    Skill(Skill),
    External {
        server: Arc<mcp::Connection>,
        name: String,
    },
    SubmitRows(Schema),
}

impl Tool {
    fn built_in<Arguments: JsonSchema>(
        description: &str,
        permissions: &'static [Permission],
        mutates: bool,
        kind: Kind,
    ) -> Self {
        let mut schema = schemars::schema_for!(Arguments);
        schema.remove("$schema");
        schema.remove("title");
        schema
            .ensure_object()
            .entry("properties")
            .or_insert_with(|| serde_json::json!({}));
        Self {
            description: description.to_owned(),
            schema: schema.into(),
            permissions,
            mutates,
            kind,
        }
    }
}

#[derive(serde::Deserialize, JsonSchema)]
struct NoArguments {}

/// What the tools leave for the session's result.
#[derive(Default)]
pub struct Outcome {
    pub blocked: BTreeSet<String>,
    pub shortfalls: BTreeSet<String>,
    pub rows: Option<Vec<Value>>,
    pub reports_written: Vec<wit::ReportVersion>,
}

#[derive(Default)]
struct State {
    outcome: Outcome,
    hidden: BTreeSet<String>,
    /// By tool: a call that went wrong, until a later one goes right.
    unresolved: BTreeMap<String, String>,
    /// How often each call was made, by a hash of its tool and arguments.
    made: HashMap<u64, u32>,
    audited: u32,
}

pub struct Toolbox<'a> {
    chat: &'a Chat,
    call: &'a Call,
    request: &'a wit::Request,
    caller: &'a Caller<'a>,
    /// Granted or not.
    tools: BTreeMap<String, Tool>,
    state: Mutex<State>,
}

impl<'a> Toolbox<'a> {
    pub fn new(
        chat: &'a Chat,
        call: &'a Call,
        request: &'a wit::Request,
        caller: &'a Caller<'a>,
    ) -> Self {
        Self {
            chat,
            call,
            request,
            caller,
            tools: BTreeMap::new(),
            state: Mutex::default(),
        }
    }

    pub fn awaits_rows(&self) -> bool {
        self.request.row_schema.is_some() && self.state.lock().outcome.rows.is_none()
    }

    pub fn into_outcome(self) -> Outcome {
        let State {
            mut outcome,
            unresolved,
            ..
        } = self.state.into_inner();
        outcome.shortfalls.extend(unresolved.into_values());
        outcome
    }
}

fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T, CallError> {
    T::deserialize(given).map_err(|error| CallError::Invalid(error.to_string()))
}
