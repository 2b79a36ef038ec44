//! The `query` built-in: one read-only query, as an activity of a definition.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use airlock_definition::{BuiltIn, InputUse, Produced, Schema};
use airlock_graph::{Graph, Query, QueryRows};
use airlock_protocol::BuiltInCall;
use airlock_types::{CallError, Execution, Permission, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The name by which a query refers to the activity's input.
const INPUT: &str = "input";

/// The `query` activity, which gives the rows of a query.
pub struct QueryActivity {
    /// The graph that it reads.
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
        let given = Parameters::deserialize(parameters).map_err(|error| error.to_string())?;
        check_names(&given.parameters.unwrap_or_default())?;
        self.graph.check_read_only(&given.cypher)
    }

    async fn run(&self, call: BuiltInCall) -> Result<Produced, Setback> {
        let query = query_of(call)?;
        let QueryRows { rows, cut } = self.graph.read(&query).await?;
        Ok(Produced {
            output: Value::Array(rows),
            dropped: cut.into_iter().collect(),
        })
    }
}

fn check_names(bindings: &[Binding]) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for Binding { name, .. } in bindings {
        let is_repeated = !seen.insert(name);
        if is_repeated || name.trim().is_empty() || name == INPUT {
            return Err(format!(
                "the query parameter {name:?} needs a name that is unique, not empty and not \
                 `{INPUT}`"
            ));
        }
    }
    Ok(())
}

/// Makes the query that a call asks for. The call's input, if it has one, becomes `$input`.
fn query_of(mut call: BuiltInCall) -> Result<Query, CallError> {
    let given: Parameters = call.take_parameters()?;
    let mut parameters = Map::new();
    for Binding { name, value } in given.parameters.unwrap_or_default() {
        parameters.insert(name, value);
    }
    if let Some(input) = call.take_input() {
        parameters.insert(INPUT.to_owned(), input);
    }
    Ok(Query {
        cypher: given.cypher,
        parameters,
        max_rows: given.max_rows.map(NonZeroUsize::get),
        max_bytes: call.result_bytes,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(names: &[&str]) -> Result<(), String> {
        let bindings = names.iter().map(|name| Binding {
            name: (*name).to_owned(),
            value: Value::Null,
        });
        check_names(&bindings.collect::<Vec<_>>())
    }

    /// Gives the parameters of a query that binds `a`. `input` is as a call holds it.
    fn parameters_with(input: Value) -> Value {
        let call = json!({
            "workflow": "nightly",
            "parameters": { "cypher": "RETURN $a", "parameters": [{ "name": "a", "value": 1 }] },
            "input": input,
            "result_bytes": 100,
        });
        let query = query_of(serde_json::from_value(call).unwrap()).unwrap();
        Value::Object(query.parameters)
    }

    #[test]
    fn distinct_names_pass() {
        assert_eq!(check(&["a", "b"]), Ok(()));
    }

    #[test]
    fn a_name_may_not_be_repeated_blank_or_reserved() {
        for name in ["a", " ", "input"] {
            let refusal = check(&["a", name]).unwrap_err();
            assert!(refusal.starts_with(&format!("the query parameter {name:?} needs")));
        }
    }

    #[test]
    fn the_input_becomes_a_parameter() {
        assert_eq!(
            parameters_with(json!(["rows"])),
            json!({ "a": 1, "input": "rows" })
        );
    }

    #[test]
    fn no_input_binds_nothing() {
        assert_eq!(parameters_with(Value::Null), json!({ "a": 1 }));
    }
}
