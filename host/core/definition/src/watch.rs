//! Runs that follow a sync of the graph.

use std::collections::BTreeMap;

use airlock_types::CallError;
use async_trait::async_trait;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// Patterns that must match the whole of a `SyncMetadata` node's fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    #[serde(default = "anything")]
    grouptype: Option<String>,
    #[serde(default = "anything")]
    syncedtype: Option<String>,
    #[serde(default = "anything")]
    groupid: Option<String>,
}

fn anything() -> Option<String> {
    Some(".*".into())
}

/// One `SyncMetadata` node.
#[derive(Debug, Deserialize)]
pub struct GraphSync {
    /// Its group type, synced type and group ID.
    pub key: [String; 3],
    pub updated: i64,
}

/// What the host itself asks of the graph.
#[async_trait]
pub trait GraphAccess: Send + Sync {
    /// The `$names` in a query, if it only reads.
    fn parameters_of(&self, cypher: &str) -> Result<Vec<String>, String>;

    async fn syncs(&self) -> Result<Vec<GraphSync>, CallError>;
}

/// The stamp last handled, for each node by itself. One mark for all would miss a long sync that
/// ends after a later one, as a sync is stamped with its start.
type Handled = BTreeMap<String, i64>;

impl Watch {
    pub(crate) fn patterns(&self) -> Result<[Regex; 3], String> {
        let compile = |field: &str, pattern: &Option<String>| {
            let whole = format!("^(?:{})$", pattern.as_deref().unwrap_or(".*"));
            let built = RegexBuilder::new(&whole)
                .size_limit(MAX_COMPILED_PATTERN_BYTES)
                .build();
            built.map_err(|error| {
                format!(
                    "`{field}` is not a regular expression ({})",
                    error.to_string().lines().last().unwrap_or_default()
                )
            })
        };
        Ok([
            compile("grouptype", &self.grouptype)?,
            compile("syncedtype", &self.syncedtype)?,
            compile("groupid", &self.groupid)?,
        ])
    }

    /// Adds to `handled` the syncs that it lacks, and says whether there were any.
    pub fn take_new(
        watches: &[Self],
        syncs: &[GraphSync],
        handled: &mut Handled,
    ) -> Result<bool, String> {
        let patterns = watches
            .iter()
            .map(Self::patterns)
            .collect::<Result<Vec<_>, _>>()?;
        let is_watched = |sync: &&GraphSync| {
            patterns.iter().any(|watch| {
                watch
                    .iter()
                    .zip(&sync.key)
                    .all(|(pattern, text)| pattern.is_match(text))
            })
        };
        let mut found_new = false;
        for sync in syncs.iter().filter(is_watched) {
            let stamp = handled
                .entry(serde_json::json!(sync.key).to_string())
                .or_insert(0);
            found_new |= sync.updated > *stamp;
            *stamp = sync.updated.max(*stamp);
        }
        Ok(found_new)
    }
}
