//! The tools of one session: which there are, which the model is shown, and what its calls do.

mod calls;
mod gate;
mod graph;
mod mcp;
mod reports;
mod rows;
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
use serde_json::{Value, json};

use crate::Chat;
use crate::host::wit;

pub use calls::{ReplyEnd, ToolResult};
pub use mcp::{McpConnection, McpServer};

/// Which tools there are, and how much they may return.
#[derive(Debug, Clone)]
pub struct ToolSettings {
    /// The most rows that a query gives the model.
    pub max_rows: usize,
    /// The most bytes that any tool gives the model.
    pub max_bytes: usize,
    /// How many calls of one turn run at once, if none of them changes anything.
    pub parallel_calls: usize,
    /// Whether a tool that skills require is hidden until one of them is loaded.
    pub progressive_disclosure: bool,
    /// The operator's MCP servers, by name.
    pub mcp_servers: BTreeMap<String, McpServer>,
}

/// Something that the model can call.
pub(crate) struct Tool {
    name: String,
    description: String,
    /// The JSON Schema of its arguments.
    schema: Value,
    /// What the user must hold, besides the permission to call tools at all.
    permissions: &'static [Permission],
    /// Whether it may change something.
    mutates: bool,
    handler: Handler,
}

/// What runs when a tool is called.
enum Handler {
    Graph(graph::Operation),
    Reports(reports::Operation),
    /// One of the operator's stored queries.
    Stored(library::Tool),
    /// A skill, whose instructions are the result.
    Skill(Skill),
    Mcp {
        connection: Arc<McpConnection>,
        /// What the server calls the tool.
        own_name: String,
    },
    /// Takes the rows that the plugin asked for, each of which must fit this schema.
    SubmitRows(Schema),
}

/// Gives the JSON Schema of a built-in tool's arguments, in the form that providers take.
fn schema_of_arguments<Arguments: JsonSchema>() -> Value {
    let mut schema = schemars::schema_for!(Arguments);
    schema.remove("$schema");
    schema.remove("title");
    schema
        .ensure_object()
        .entry("properties")
        .or_insert(json!({}));
    schema.into()
}

/// Reads the arguments that the model gave a built-in tool.
fn read_arguments<T: DeserializeOwned>(given: &Value) -> Result<T, CallError> {
    T::deserialize(given).map_err(|error| CallError::Invalid(error.to_string()))
}

// A doc comment on a type of arguments would become part of what the model is shown.
#[derive(serde::Deserialize, JsonSchema)]
struct NoArguments {}

/// What the tools leave for the session's reply.
#[derive(Default)]
pub struct ToolOutput {
    /// The calls that a gate refused, each with the reason.
    pub blocked: BTreeSet<String>,
    /// What the session needed or tried, and did not work.
    pub problems: BTreeSet<String>,
    /// The rows that the model handed in, once it has.
    pub rows: Option<Vec<Value>>,
    pub reports_written: Vec<wit::ReportVersion>,
}

/// What the calls of a session share and change.
#[derive(Default)]
struct State {
    output: ToolOutput,
    /// The tools that are not shown until a skill that requires them is loaded.
    hidden: BTreeSet<String>,
    /// What went wrong with each tool, until a later call of it goes right.
    unresolved: BTreeMap<String, String>,
    /// How often each call was made, by a hash of its tool and arguments.
    times_made: HashMap<u64, u32>,
    /// How many audit records the tools have written.
    audit_records: u32,
}

/// The tools of one session.
pub struct Toolbox<'a> {
    chat: &'a Chat,
    call: &'a Call,
    request: &'a wit::Request,
    caller: &'a Caller<'a>,
    /// Every tool by its name, whether or not the phase grants it.
    tools: BTreeMap<String, Tool>,
    state: Mutex<State>,
}

impl<'a> Toolbox<'a> {
    /// Makes an empty toolbox, for [`stock`](Self::stock) to fill.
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

    /// Gives what the tools have left, with each failure that no later call made good.
    pub fn into_output(self) -> ToolOutput {
        let state = self.state.into_inner();
        let mut output = state.output;
        output.problems.extend(state.unresolved.into_values());
        output
    }

    /// Notes something that keeps the session from being complete.
    fn note_problem(&self, problem: String) {
        self.state.lock().output.problems.insert(problem);
    }
}
