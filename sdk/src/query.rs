//! Read-only Cypher against the operator's graph.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::bindings::airlock::query::query as wit;
use crate::host::{finish_call, start_call};
use crate::raw::{self, CallId};
use crate::{Grant, Pending, Result, Row};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const READ: Action = Action::new("query", "read", Power::Read);

    pub const ALL: &[Action] = &[READ];
}

/// Lets a phase read the whole graph.
pub const READ: Grant = Grant::of(action::READ);

/// A query whose rows, keyed by column, are read as `T`.
///
/// ```no_run
/// # use airlock_sdk::{Row, query::Query};
/// let found = Query::<Row>::new("MATCH (c:CVE {id: $id}) RETURN c.score AS score")
///     .parameter("id", "CVE-2024-6221")
///     .run()?;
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
    /// The rows, in the order in which the graph gave them.
    pub rows: Vec<T>,
    /// Whether a cap cut the result. If so, the run will end with errors; to want fewer rows, use
    /// `LIMIT`.
    pub truncated: bool,
}

impl<T: DeserializeOwned> Query<T> {
    /// Makes a query of this Cypher. Values belong in parameters, never in the text.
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
        let request = wit::Request {
            cypher: self.cypher,
            parameters: Value::Object(self.parameters).to_string(),
            max_rows: self.max_rows,
        };
        let call = start_call(action::READ, wit::start_read, &request, &[]);
        Pending::new(call, finish_query)
    }

    /// Runs the query and waits for it.
    pub fn run(self) -> Result<Rows<T>> {
        self.start().wait()
    }
}

fn finish_query<T: DeserializeOwned>(call: CallId) -> Result<Rows<T>> {
    let reply = finish_call(wit::finish_read, call)?;
    let mut rows = Vec::new();
    for json in &reply.rows {
        rows.push(raw::parse("a row of the query", json)?);
    }
    Ok(Rows {
        rows,
        truncated: reply.truncated,
    })
}
