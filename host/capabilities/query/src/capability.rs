use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_graph::Query;
use airlock_policy::Action;
use airlock_protocol::{Call, Reply};
use airlock_types::{CallError, Setback, json};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::{NAME, Queries, READ, host};

#[derive(Serialize, Deserialize)]
pub(crate) struct Arguments {
    pub cypher: String,
    /// JSON as the guest wrote it.
    pub parameters: String,
    pub max_rows: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub rows: Vec<Value>,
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
        let Arguments { cypher, .. } = call.arguments().map_err(|error| error.to_string())?;
        self.graph.check_read_only(&cypher)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let Arguments {
            cypher,
            parameters,
            max_rows,
        } = call.arguments()?;
        let parameters = match json::parse(&parameters) {
            Ok(Value::Object(parameters)) => parameters,
            Ok(_) => {
                return Err(
                    CallError::Invalid("the query's parameters must be an object".into()).into(),
                );
            }
            Err(reason) => {
                return Err(
                    CallError::Invalid(format!("the query's parameter object {reason}")).into(),
                );
            }
        };
        let query = Query {
            cypher,
            parameters,
            max_rows: max_rows.map(|rows| rows as usize),
            max_bytes: call.result_bytes,
        };
        let (rows, cut) = caller.unless_cancelled(self.graph.read(&query)).await?;
        let value = json!(Answer {
            rows,
            truncated: cut.is_some()
        });
        Ok(Performed::Replied(Reply {
            value,
            handles: Vec::new(),
            dropped: Vec::from_iter(cut),
        }))
    }

    async fn diagnose(&self) -> Result<String, String> {
        self.graph
            .describe_server()
            .await
            .map_err(|error| error.to_string())
    }
}
