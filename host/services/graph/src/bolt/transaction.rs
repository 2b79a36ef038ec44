//! One query, in a transaction that is never committed: this client has no COMMIT at all.

use std::time::Duration;

use airlock_types::json;
use serde_json::{Map, Value, json};

use super::connection::Response;
use super::{BoltError, Connection, malformed};

const RUN: u8 = 0x10;
const BEGIN: u8 = 0x11;
const ROLLBACK: u8 = 0x13;
const PULL: u8 = 0x3F;

/// On the wire, nodes and relationships carry labels and element IDs that their JSON lacks.
const WIRE_BYTES_PER_JSON_BYTE: usize = 8;

pub struct Read<'a> {
    pub cypher: &'a str,
    pub parameters: &'a Map<String, Value>,
    pub database: Option<&'a str>,
    pub timeout: Duration,
    pub max_rows: usize,
    pub max_bytes: usize,
}

pub enum Cut {
    Rows,
    Bytes,
}

impl Connection {
    /// After a cut or an error the transaction is still open, and the connection must be dropped.
    pub async fn read(&mut self, read: &Read<'_>) -> Result<(Vec<Value>, Option<Cut>), BoltError> {
        let parameters = Value::Object(read.parameters.clone());
        let mut begin = json!({ "mode": "r", "tx_timeout": read.timeout.as_millis() as u64 });
        if let Some(database) = read.database {
            begin["db"] = database.into();
        }
        self.send(BEGIN, &[&begin]).await?;
        let checks_plan = is_neo4j(self.server());
        if checks_plan {
            self.run(&format!("EXPLAIN {}", read.cypher), &parameters, -1)
                .await?;
            self.success().await?;
            self.success().await?;
            if self
                .success()
                .await?
                .get("type")
                .is_none_or(|kind| kind != "r")
            {
                return Err(BoltError::NotARead);
            }
        }
        // One more than may be kept, to learn whether the cap cut anything.
        self.run(
            read.cypher,
            &parameters,
            i64::try_from(read.max_rows)
                .unwrap_or(i64::MAX)
                .saturating_add(1),
        )
        .await?;
        if !checks_plan {
            self.success().await?;
        }
        let (rows, cut) = self.receive_rows(read).await?;
        if cut.is_none() {
            self.send(ROLLBACK, &[]).await?;
            self.success().await?;
        }
        Ok((rows, cut))
    }

    async fn run(&mut self, cypher: &str, parameters: &Value, rows: i64) -> Result<(), BoltError> {
        self.send(RUN, &[&cypher.into(), parameters, &json!({})])
            .await?;
        self.send(PULL, &[&json!({ "n": rows })]).await
    }

    async fn receive_rows(
        &mut self,
        read: &Read<'_>,
    ) -> Result<(Vec<Value>, Option<Cut>), BoltError> {
        let fields = self.success().await?.remove("fields").unwrap_or(json!([]));
        let columns: Vec<String> = serde_json::from_value(fields).map_err(|_| malformed())?;
        let (mut rows, mut bytes) = (Vec::new(), "[".len());
        loop {
            let values = match self
                .receive(read.max_bytes.saturating_mul(WIRE_BYTES_PER_JSON_BYTE))
                .await?
            {
                Response::Success(_) => return Ok((rows, None)),
                _ if rows.len() == read.max_rows => return Ok((rows, Some(Cut::Rows))),
                Response::TooLarge => return Ok((rows, Some(Cut::Bytes))),
                Response::Record(values) => values,
            };
            let row = Value::Object(columns.iter().cloned().zip(values).collect());
            bytes += json::size(&row) + ",".len();
            if bytes > read.max_bytes {
                return Ok((rows, Some(Cut::Bytes)));
            }
            rows.push(row);
        }
    }
}

/// Others that speak Bolt call themselves `Neo4j/5.26.0 compatible (…)` or the like, and their
/// `EXPLAIN` cannot tell a read from a write.
fn is_neo4j(server: &str) -> bool {
    server.strip_prefix("Neo4j/").is_some_and(|version| {
        version.starts_with(|first: char| first.is_ascii_digit()) && !version.contains(' ')
    })
}

#[cfg(test)]
mod tests {
    use super::is_neo4j;

    #[test]
    fn only_neo4j_itself_is_asked_for_a_plan() {
        assert!(
            ["Neo4j/5.26.0", "Neo4j/2025.06.2", "Neo4j/5.27-aura"]
                .into_iter()
                .all(is_neo4j)
        );
        let others = [
            "Neo4j/5.26.0 compatible (ArcadeDB 26.10.2)",
            "Neo4j/v5.11.0 compatible graph database server - Memgraph",
            "",
        ];
        assert!(!others.into_iter().any(is_neo4j));
    }
}
