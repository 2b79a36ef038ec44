//! What definitions ask of the graph: the parameters of a query, and when each sync last ran.

use airlock_definition::{GraphAccess, GraphSync};
use airlock_types::CallError;
use airlock_types::json::plain;
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::{Graph, Query, cypher};

const MAX_SYNCS: usize = 100_000;
const MAX_SYNCS_BYTES: usize = 64 << 20;
const SYNCS: &str = "MATCH (s:SyncMetadata) \
    RETURN [s.grouptype, s.syncedtype, s.groupid] AS key, s.lastupdated AS updated";

#[async_trait]
impl GraphAccess for Graph {
    fn parameters_of(&self, query: &str) -> Result<Vec<String>, String> {
        self.check_read_only(query)?;
        Ok(cypher::parameters(query))
    }

    async fn syncs(&self) -> Result<Vec<GraphSync>, CallError> {
        let query = Query {
            cypher: SYNCS.into(),
            parameters: Map::new(),
            max_rows: None,
            max_bytes: MAX_SYNCS_BYTES,
        };
        let found = self.read_up_to(MAX_SYNCS, &query).await?;
        if found.cut.is_some() {
            return Err(CallError::Failed(format!(
                "the graph has more than {MAX_SYNCS} SyncMetadata nodes"
            )));
        }
        Ok(found.rows.iter().filter_map(sync_of).collect())
    }
}

/// Reads one row of [`SYNCS`]. A node with no time is no sync.
fn sync_of(row: &Value) -> Option<GraphSync> {
    let key = &row["key"];
    Some(GraphSync {
        key: [plain(&key[0]), plain(&key[1]), plain(&key[2])],
        updated: row["updated"].as_f64()? as i64,
    })
}
