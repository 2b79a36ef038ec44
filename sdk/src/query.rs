//! Read-only Cypher against the operator's graph.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Grant, Pending, Result, Row, host, raw};

/// Lets a phase read the whole graph.
pub const READ: Grant = Grant::plain("query", "read");

/// A query whose rows, keyed by column, are read as `T`.
///
/// ```no_run
/// # use airlock_sdk::{Row, query::Query};
/// let found = Query::<Row>::new("MATCH (c:CVE {id: $id}) RETURN c.score AS score").parameter("id", "CVE-2024-6221").run()?;
/// # Ok::<(), airlock_sdk::Error>(())
/// ```
#[must_use]
pub struct Query<T = Row> {
    cypher: String,
    parameters: Map<String, Value>,
    max_rows: Option<u32>,
    row: PhantomData<T>,
}

/// A query's result.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rows<T> {
    /// In the order that the graph gave them.
    pub rows: Vec<T>,
    /// A cap cut the result, and so the run will end with errors. Use `LIMIT` to want fewer rows.
    pub truncated: bool,
}

impl<T: DeserializeOwned> Query<T> {
    /// Values belong in parameters, never in the text.
    pub fn new(cypher: impl Into<String>) -> Self {
        Self {
            cypher: cypher.into(),
            parameters: Map::new(),
            max_rows: None,
            row: PhantomData,
        }
    }

    /// Binds `$name`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Lowers the operator's cap for this query.
    pub fn max_rows(self, max_rows: u32) -> Self {
        Self {
            max_rows: Some(max_rows),
            ..self
        }
    }

    /// Starts the query, to be awaited later.
    pub fn start(self) -> Pending<Rows<T>> {
        let call = host::start_query(
            self.cypher,
            Value::Object(self.parameters).to_string(),
            self.max_rows,
        );
        Pending::new(call, |call| {
            let (rows, truncated) = host::finish_query(call)?;
            Ok(Rows {
                rows: rows
                    .iter()
                    .map(|row| raw::parse("a row of the query", row))
                    .collect::<Result<_>>()?,
                truncated,
            })
        })
    }

    /// Runs the query and waits for it.
    pub fn run(self) -> Result<Rows<T>> {
        self.start().wait()
    }
}
