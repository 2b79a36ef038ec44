//! Runs that follow a sync of the graph.

use std::collections::BTreeMap;

use airlock_types::CallError;
use async_trait::async_trait;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// The syncs of the graph that start a workflow. Each field is a regular expression that must match
/// the whole of that field of a `SyncMetadata` node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    /// The pattern for the type of group that was synced. By default any matches.
    #[serde(default = "anything")]
    grouptype: Option<String>,
    /// The pattern for the type of node that was synced. By default any matches.
    #[serde(default = "anything")]
    syncedtype: Option<String>,
    /// The pattern for the group's ID. By default any matches.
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
    /// The stamp of its last sync.
    pub updated: i64,
}

/// What the host itself asks of the graph.
#[async_trait]
pub trait GraphAccess: Send + Sync {
    /// Gives the `$names` in a query. It refuses a query that does more than read.
    fn parameters_of(&self, cypher: &str) -> Result<Vec<String>, String>;

    /// Reads the graph's `SyncMetadata` nodes.
    async fn syncs(&self) -> Result<Vec<GraphSync>, CallError>;
}

/// The stamp that was last handled, for each node by itself.
///
/// One mark for all would miss a long sync that ends after a later one, as a sync is stamped with
/// its start.
type Handled = BTreeMap<String, i64>;

impl Watch {
    pub(crate) fn patterns(&self) -> Result<Patterns, String> {
        Ok(Patterns {
            group_type: compile("grouptype", self.grouptype.as_deref())?,
            synced_type: compile("syncedtype", self.syncedtype.as_deref())?,
            group_id: compile("groupid", self.groupid.as_deref())?,
        })
    }

    /// Adds to `handled` the watched syncs that it lacks, and says whether there were any.
    pub fn take_new(
        watches: &[Self],
        syncs: &[GraphSync],
        handled: &mut Handled,
    ) -> Result<bool, String> {
        let patterns: Vec<_> = watches
            .iter()
            .map(Self::patterns)
            .collect::<Result<_, _>>()?;
        let mut found_new = false;
        for sync in syncs {
            if !patterns.iter().any(|watch| watch.matches(sync)) {
                continue;
            }
            let node = serde_json::json!(sync.key).to_string();
            let stamp = handled.entry(node).or_insert(0);
            if sync.updated > *stamp {
                *stamp = sync.updated;
                found_new = true;
            }
        }
        Ok(found_new)
    }
}

/// A watch whose patterns are compiled.
pub(crate) struct Patterns {
    group_type: Regex,
    synced_type: Regex,
    group_id: Regex,
}

impl Patterns {
    fn matches(&self, sync: &GraphSync) -> bool {
        let [group_type, synced_type, group_id] = &sync.key;
        self.group_type.is_match(group_type)
            && self.synced_type.is_match(synced_type)
            && self.group_id.is_match(group_id)
    }
}

fn compile(field: &str, pattern: Option<&str>) -> Result<Regex, String> {
    let whole = format!("^(?:{})$", pattern.unwrap_or(".*"));
    let built = RegexBuilder::new(&whole)
        .size_limit(MAX_COMPILED_PATTERN_BYTES)
        .build();
    built.map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default();
        format!("`{field}` is not a regular expression ({cause})")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sync(group_id: &str, updated: i64) -> GraphSync {
        GraphSync {
            key: ["Account".into(), "Bucket".into(), group_id.into()],
            updated,
        }
    }

    fn is_new(sync: GraphSync, handled: &mut Handled) -> bool {
        let watch = serde_json::from_value(json!({ "groupid": "a|b" })).unwrap();
        Watch::take_new(&[watch], &[sync], handled).unwrap()
    }

    #[test]
    fn a_sync_is_new_once() {
        let mut handled = Handled::new();
        assert!(is_new(sync("a", 5), &mut handled));
        assert!(!is_new(sync("a", 5), &mut handled));
    }

    #[test]
    fn a_long_sync_that_ends_after_a_later_one_is_still_new() {
        let mut handled = Handled::new();
        assert!(is_new(sync("a", 9), &mut handled));
        assert!(is_new(sync("b", 5), &mut handled));
    }

    #[test]
    fn a_pattern_must_match_the_whole_field() {
        assert!(!is_new(sync("ab", 5), &mut Handled::new()));
    }
}
