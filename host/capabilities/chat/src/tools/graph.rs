//! Tools that read the graph: the built-in ones, and the operator's stored queries.

use airlock_definition::library::{self, bind};
use airlock_graph::Query;
use airlock_types::{CallError, Permission};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Kind, NoArguments, Tool, Toolbox, arguments};

const MAX_NAMES: usize = 10_000;
const NAMES: [(&str, &str); 3] = [
    (
        "labels",
        "CALL db.labels() YIELD label RETURN label AS name",
    ),
    (
        "relationship_types",
        "CALL db.relationshipTypes() YIELD relationshipType RETURN relationshipType AS name",
    ),
    (
        "property_keys",
        "CALL db.propertyKeys() YIELD propertyKey RETURN propertyKey AS name",
    ),
];
/// For the wrapping and the warning, so that a result which was cut by rows is not cut again.
const WRAPPING_BYTES: usize = 300;

#[derive(Clone, Copy)]
pub enum Operation {
    Query,
    Schema,
}

#[derive(Deserialize, JsonSchema)]
struct Cypher {
    /// A read-only Cypher query
    query: String,
}

pub fn tools() -> [(&'static str, Tool); 2] {
    const PERMISSIONS: &[Permission] = &[Permission::QueryExecute];
    [
        (
            "graph__query",
            Tool::built_in::<Cypher>(
                "Runs a read-only Cypher query on the security graph.",
                PERMISSIONS,
                false,
                Kind::Graph(Operation::Query),
            ),
        ),
        (
            "graph__schema",
            Tool::built_in::<NoArguments>(
                "Lists the graph's labels, relationship types and property keys.",
                PERMISSIONS,
                false,
                Kind::Graph(Operation::Schema),
            ),
        ),
    ]
}

impl Toolbox<'_> {
    pub(super) async fn use_graph(
        &self,
        operation: Operation,
        given: &Value,
    ) -> Result<Value, CallError> {
        if matches!(operation, Operation::Query) {
            return self
                .read(arguments::<Cypher>(given)?.query, Map::new())
                .await;
        }
        let mut schema = Map::new();
        for (key, cypher) in NAMES {
            let query = Query {
                cypher: cypher.into(),
                parameters: Map::new(),
                max_rows: None,
                max_bytes: 1 << 20,
            };
            let (rows, _) = self.chat.graph.read_up_to(MAX_NAMES, &query).await?;
            schema.insert(
                key.into(),
                rows.into_iter().map(|mut row| row["name"].take()).collect(),
            );
        }
        Ok(schema.into())
    }

    /// Gives the bare rows, unless there is something to say about them.
    pub(super) async fn use_stored(
        &self,
        tool: &library::Tool,
        given: &Map<String, Value>,
    ) -> Result<Value, CallError> {
        let mut found = self
            .read(
                tool.cypher.clone(),
                bind(&tool.parameters, given).map_err(CallError::Invalid)?,
            )
            .await?;
        Ok(if found["truncated"] == true {
            found
        } else {
            found["results"].take()
        })
    }

    async fn read(
        &self,
        cypher: String,
        parameters: Map<String, Value>,
    ) -> Result<Value, CallError> {
        let limits = &self.chat.settings.tools;
        let query = Query {
            cypher,
            parameters,
            max_rows: None,
            max_bytes: limits.max_bytes.saturating_sub(WRAPPING_BYTES),
        };
        // The model can rephrase a query that the guard takes for a write, so that blocks no session.
        self.chat
            .graph
            .check_read_only(&query.cypher)
            .map_err(CallError::Invalid)?;
        let (rows, cut) = self.chat.graph.read_up_to(limits.max_rows, &query).await?;
        let warning = cut.as_ref().map(|_| {
            format!("The result was cut after {} rows (CHAT_TOOL_RESULT_MAX_ROWS, CHAT_TOOL_RESULT_MAX_BYTES). Narrow the query to see the rest.", rows.len())
        });
        Ok(
            json!({ "results": rows, "truncated": cut.is_some(), "warnings": Vec::from_iter(warning) }),
        )
    }
}
