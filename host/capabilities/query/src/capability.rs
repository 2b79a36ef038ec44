//! The activity's side of `airlock:query`.

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_graph::{Query, QueryRows};
use airlock_policy::Action;
use airlock_protocol::{Call, Reply};
use airlock_types::{CallError, Setback, json};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmtime::component::Linker;

use crate::{NAME, Queries, READ, host};

/// The arguments of `query.read`, as history holds them.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReadArguments {
    pub cypher: String,
    /// The query's parameters, in JSON as the guest wrote it.
    pub parameters: String,
    pub max_rows: Option<u32>,
}

/// The reply of `query.read`, as history holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReadReply {
    pub rows: Vec<Value>,
    /// Whether a limit left rows out.
    pub truncated: bool,
}

#[async_trait]
impl Capability for Queries {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:query/query@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &[READ]
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn screen(&self, call: &Call) -> Result<(), String> {
        let arguments: ReadArguments = call.arguments().map_err(|error| error.to_string())?;
        self.graph.check_read_only(&arguments.cypher)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let arguments: ReadArguments = call.arguments()?;
        let query = Query {
            cypher: arguments.cypher,
            parameters: parse_parameters(&arguments.parameters)?,
            max_rows: arguments.max_rows.map(|rows| rows as usize),
            max_bytes: call.result_bytes,
        };
        let QueryRows { rows, cut } = caller.unless_cancelled(self.graph.read(&query)).await?;
        let truncated = cut.is_some();
        let mut reply = Reply::from(json!(ReadReply { rows, truncated }));
        reply.dropped.extend(cut);
        Ok(reply.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        let server = self.graph.describe_server().await;
        server.map_err(|error| error.to_string())
    }
}

fn parse_parameters(text: &str) -> Result<Map<String, Value>, CallError> {
    let reason = match json::parse(text) {
        Ok(Value::Object(parameters)) => return Ok(parameters),
        Ok(_) => "the query's parameters must be an object".to_owned(),
        Err(reason) => format!("the query's parameter object {reason}"),
    };
    Err(CallError::Invalid(reason))
}
