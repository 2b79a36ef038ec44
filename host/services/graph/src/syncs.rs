use airlock_definition::{GraphAccess, GraphSync};
use airlock_types::CallError;
use airlock_types::json::plain;
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::graph::Query;
use crate::{Graph, cypher};

const MAX_SYNCS: usize = 100_000;
const SYNCS: &str = "MATCH (s:SyncMetadata) RETURN [s.grouptype, s.syncedtype, s.groupid] AS key, s.lastupdated AS updated";

#[async_trait]
impl GraphAccess for Graph {
    fn parameters_of(&self, query: &str) -> Result<Vec<String>, String> {
        self.check_read_only(query)
            .map(|()| cypher::parameters(query))
    }

    async fn syncs(&self) -> Result<Vec<GraphSync>, CallError> {
        let query = Query {
            cypher: SYNCS.into(),
            parameters: Map::new(),
            max_rows: None,
            max_bytes: 64 << 20,
        };
        let (rows, None) = self.read_up_to(MAX_SYNCS, &query).await? else {
            return Err(CallError::Failed(format!(
                "the graph has more than {MAX_SYNCS} SyncMetadata nodes"
            )));
        };
        let sync = |row: &Value| {
            Some(GraphSync {
                key: [0, 1, 2].map(|part| plain(&row["key"][part])),
                updated: row["updated"].as_f64()? as i64,
            })
        };
        Ok(rows.iter().filter_map(sync).collect())
    }
}
