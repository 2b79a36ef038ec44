//! One query, in a transaction that is never committed: this client has no COMMIT at all.

use std::time::Duration;

use airlock_types::json;
use serde_json::{Map, Value, json};

use super::connection::Response;
use super::{BoltError, Connection, malformed, tag};

/// A record may be this many times as large as the JSON that is wanted. On the wire, nodes and
/// relationships carry labels and element IDs that their JSON lacks.
const WIRE_BYTES_PER_JSON_BYTE: usize = 8;
/// The count with which PULL asks for every row.
const ALL_ROWS: i64 = -1;

/// A query, with all that bounds it.
pub struct Read<'a> {
    pub cypher: &'a str,
    pub parameters: &'a Map<String, Value>,
    pub database: Option<&'a str>,
    pub timeout: Duration,
    pub max_rows: usize,
    pub max_bytes: usize,
}

/// The rows that fit within the limits of a [`Read`].
pub struct Records {
    pub rows: Vec<Value>,
    pub cut: Option<Cut>,
}

/// The limit that kept further rows out.
pub enum Cut {
    Rows,
    Bytes,
}

impl Connection {
    /// Runs a query and rolls back. After a cut or an error the transaction is still open, and the
    /// connection must be dropped.
    pub async fn read(&mut self, read: &Read<'_>) -> Result<Records, BoltError> {
        let parameters = Value::Object(read.parameters.clone());
        // One more than may be kept, to learn whether the cap cut anything.
        let rows_to_pull = i64::try_from(read.max_rows)
            .unwrap_or(i64::MAX)
            .saturating_add(1);

        // BEGIN travels with the first query, and its success is read after that is sent.
        self.send_begin(read).await?;
        if is_neo4j(self.server()) {
            let explain = format!("EXPLAIN {}", read.cypher);
            self.send_query(&explain, &parameters, ALL_ROWS).await?;
            self.success().await?;
            self.check_plan().await?;
            self.send_query(read.cypher, &parameters, rows_to_pull)
                .await?;
        } else {
            self.send_query(read.cypher, &parameters, rows_to_pull)
                .await?;
            self.success().await?;
        }

        let records = self.receive_records(read).await?;
        if records.cut.is_none() {
            self.send(tag::ROLLBACK, &[]).await?;
            self.success().await?;
        }
        Ok(records)
    }

    async fn send_begin(&mut self, read: &Read<'_>) -> Result<(), BoltError> {
        let mut begin = json!({ "mode": "r", "tx_timeout": read.timeout.as_millis() as u64 });
        if let Some(database) = read.database {
            begin["db"] = database.into();
        }
        self.send(tag::BEGIN, &[&begin]).await
    }

    async fn send_query(
        &mut self,
        cypher: &str,
        parameters: &Value,
        rows: i64,
    ) -> Result<(), BoltError> {
        let options = json!({});
        self.send(tag::RUN, &[&cypher.into(), parameters, &options])
            .await?;
        self.send(tag::PULL, &[&json!({ "n": rows })]).await
    }

    /// Receives the responses to an `EXPLAIN`, and fails unless its plan only reads.
    async fn check_plan(&mut self) -> Result<(), BoltError> {
        let _header = self.success().await?;
        let summary = self.success().await?;
        let query_type = summary.get("type").and_then(Value::as_str);
        if query_type != Some("r") {
            return Err(BoltError::NotARead);
        }
        Ok(())
    }

    async fn receive_records(&mut self, read: &Read<'_>) -> Result<Records, BoltError> {
        let columns = self.receive_columns().await?;
        let max_record_bytes = read.max_bytes.saturating_mul(WIRE_BYTES_PER_JSON_BYTE);
        let mut rows = Vec::new();
        let mut json_bytes = "[".len();
        let cut = loop {
            let values = match self.receive(max_record_bytes).await? {
                Response::Success(_) => break None,
                _ if rows.len() == read.max_rows => break Some(Cut::Rows),
                Response::TooLarge => break Some(Cut::Bytes),
                Response::Record(values) => values,
            };
            let row = Value::Object(columns.iter().cloned().zip(values).collect());
            json_bytes += json::size(&row) + ",".len();
            if json_bytes > read.max_bytes {
                break Some(Cut::Bytes);
            }
            rows.push(row);
        };
        Ok(Records { rows, cut })
    }

    async fn receive_columns(&mut self) -> Result<Vec<String>, BoltError> {
        let mut header = self.success().await?;
        match header.remove("fields") {
            Some(fields) => serde_json::from_value(fields).map_err(|_| malformed()),
            None => Ok(Vec::new()),
        }
    }
}

/// Tells whether a server is Neo4j itself. Others that speak Bolt call themselves `Neo4j/5.26.0
/// compatible (…)` or the like, and their `EXPLAIN` cannot tell a read from a write.
fn is_neo4j(server: &str) -> bool {
    let Some(version) = server.strip_prefix("Neo4j/") else {
        return false;
    };
    version.starts_with(|first: char| first.is_ascii_digit()) && !version.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::is_neo4j;

    #[test]
    fn neo4j_is_asked_for_a_plan() {
        for server in ["Neo4j/5.26.0", "Neo4j/2025.06.2", "Neo4j/5.27-aura"] {
            assert!(is_neo4j(server), "{server}");
        }
    }

    #[test]
    fn no_other_server_is_asked_for_a_plan() {
        for server in [
            "Neo4j/5.26.0 compatible (ArcadeDB 26.10.2)",
            "Neo4j/v5.11.0 compatible graph database server - Memgraph",
            "",
        ] {
            assert!(!is_neo4j(server), "{server}");
        }
    }
}
