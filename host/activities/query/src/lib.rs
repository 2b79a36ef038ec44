//! The `query` built-in: one read-only query, as an activity of a definition.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use airlock_definition::{BuiltIn, InputUse, Produced, Schema};
use airlock_graph::{Graph, Query};
use airlock_protocol::BuiltInCall;
use airlock_types::{Execution, Permission, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

const INPUT: &str = "input";

pub struct QueryActivity {
    pub graph: Arc<Graph>,
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    cypher: String,
    parameters: Option<Vec<Binding>>,
    max_rows: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
struct Binding {
    name: String,
    #[serde(default)]
    value: Value,
}

#[async_trait]
impl BuiltIn for QueryActivity {
    fn name(&self) -> &'static str {
        "query"
    }

    fn input(&self) -> InputUse {
        InputUse::Optional
    }

    fn permission(&self) -> Option<Permission> {
        Some(airlock_graph::PERMISSION)
    }

    fn execution(&self) -> Execution {
        airlock_graph::EXECUTION
    }

    fn description(&self) -> &'static str {
        "Runs a read-only Cypher query"
    }

    fn schema(&self) -> &Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Parameters>);
        &SCHEMA
    }

    fn check(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        self.schema().check_parameters(parameters)?;
        let Parameters {
            cypher, parameters, ..
        } = Parameters::deserialize(parameters).map_err(|error| error.to_string())?;
        let mut names = BTreeSet::new();
        for Binding { name, .. } in parameters.iter().flatten() {
            if name.trim().is_empty() || name == INPUT || !names.insert(name) {
                return Err(format!(
                    "the query parameter {name:?} needs a name that is unique, not empty and not `{INPUT}`"
                ));
            }
        }
        self.graph.check_read_only(&cypher)
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let Parameters {
            cypher,
            parameters,
            max_rows,
        } = call.take_parameters()?;
        let mut parameters: Map<_, _> = parameters
            .into_iter()
            .flatten()
            .map(|Binding { name, value }| (name, value))
            .collect();
        parameters.extend(call.take_input().map(|input| (INPUT.to_owned(), input)));
        let query = Query {
            cypher,
            parameters,
            max_rows: max_rows.map(NonZeroUsize::get),
            max_bytes: call.result_bytes,
        };
        let (rows, cut) = self.graph.read(&query).await?;
        Ok(Produced {
            output: rows.into(),
            dropped: Vec::from_iter(cut),
        })
    }
}
