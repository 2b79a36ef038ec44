//! The tools that read the graph: the built-in ones, and the operator's stored queries.

use airlock_definition::library::{self, bind};
use airlock_graph::{Query, QueryRows};
use airlock_types::{CallError, Permission};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Handler, NoArguments, Tool, Toolbox, read_arguments, schema_of_arguments};

const LABELS: &str = "CALL db.labels() YIELD label RETURN label AS name";
const RELATIONSHIP_TYPES: &str =
    "CALL db.relationshipTypes() YIELD relationshipType RETURN relationshipType AS name";
const PROPERTY_KEYS: &str = "CALL db.propertyKeys() YIELD propertyKey RETURN propertyKey AS name";

/// The most names that each of those queries gives.
const MAX_NAMES: usize = 10_000;
const MAX_NAMES_BYTES: usize = 1 << 20;

/// The room left for what surrounds the rows, so that a result cut by rows is not cut again.
const WRAPPING_BYTES: usize = 300;

/// What a built-in tool does with the graph.
#[derive(Clone, Copy)]
pub enum Operation {
    Query,
    Schema,
}

// The model is shown the doc comments of these arguments.
#[derive(Deserialize, JsonSchema)]
struct Cypher {
    /// A read-only Cypher query
    query: String,
}

/// What the model is told of a query's result.
#[derive(Serialize)]
struct QueryResult {
    results: Vec<Value>,
    truncated: bool,
    warnings: Vec<String>,
}

/// Lists the built-in tools for the graph.
pub fn tools() -> [Tool; 2] {
    let query = Tool {
        name: "graph__query".into(),
        description: "Runs a read-only Cypher query on the security graph.".into(),
        schema: schema_of_arguments::<Cypher>(),
        permissions: &[Permission::QueryExecute],
        mutates: false,
        handler: Handler::Graph(Operation::Query),
    };
    let schema = Tool {
        name: "graph__schema".into(),
        description: "Lists the graph's labels, relationship types and property keys.".into(),
        schema: schema_of_arguments::<NoArguments>(),
        permissions: &[Permission::QueryExecute],
        mutates: false,
        handler: Handler::Graph(Operation::Schema),
    };
    [query, schema]
}

impl Toolbox<'_> {
    /// Runs a built-in tool for the graph.
    pub(super) async fn use_graph(
        &self,
        operation: Operation,
        arguments: &Value,
    ) -> Result<Value, CallError> {
        match operation {
            Operation::Query => {
                let Cypher { query } = read_arguments(arguments)?;
                Ok(json!(self.read_graph(query, Map::new()).await?))
            }
            Operation::Schema => {
                let labels = self.read_names(LABELS).await?;
                let relationship_types = self.read_names(RELATIONSHIP_TYPES).await?;
                let property_keys = self.read_names(PROPERTY_KEYS).await?;
                Ok(json!({
                    "labels": labels,
                    "relationship_types": relationship_types,
                    "property_keys": property_keys,
                }))
            }
        }
    }

    /// Runs a stored query. It gives the bare rows, unless they were cut.
    pub(super) async fn use_stored(
        &self,
        stored: &library::Tool,
        arguments: &Map<String, Value>,
    ) -> Result<Value, CallError> {
        let parameters = bind(&stored.parameters, arguments).map_err(CallError::Invalid)?;
        let found = self.read_graph(stored.cypher.clone(), parameters).await?;
        if found.truncated {
            return Ok(json!(found));
        }
        Ok(found.results.into())
    }

    /// Runs a query that has the one column `name`, and gives that column.
    async fn read_names(&self, cypher: &str) -> Result<Vec<Value>, CallError> {
        let query = Query {
            cypher: cypher.into(),
            parameters: Map::new(),
            max_rows: None,
            max_bytes: MAX_NAMES_BYTES,
        };
        let QueryRows { rows, .. } = self.chat.graph.read_up_to(MAX_NAMES, &query).await?;
        Ok(rows.into_iter().map(|mut row| row["name"].take()).collect())
    }

    async fn read_graph(
        &self,
        cypher: String,
        parameters: Map<String, Value>,
    ) -> Result<QueryResult, CallError> {
        let graph = &self.chat.graph;
        // The model can rephrase a query that the guard takes for a write. So it is invalid and not
        // denied, and blocks no session.
        graph.check_read_only(&cypher).map_err(CallError::Invalid)?;
        let limits = &self.chat.settings.tools;
        let query = Query {
            cypher,
            parameters,
            max_rows: None,
            max_bytes: limits.max_bytes.saturating_sub(WRAPPING_BYTES),
        };
        let QueryRows { rows, cut } = graph.read_up_to(limits.max_rows, &query).await?;
        let truncated = cut.is_some();
        let mut warnings = Vec::new();
        if truncated {
            warnings.push(format!(
                "The result was cut after {} rows (CHAT_TOOL_RESULT_MAX_ROWS, \
                 CHAT_TOOL_RESULT_MAX_BYTES). Narrow the query to see the rest.",
                rows.len()
            ));
        }
        Ok(QueryResult {
            results: rows,
            truncated,
            warnings,
        })
    }
}
