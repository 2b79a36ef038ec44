//! The `query` capability: read-only Cypher for plugins.

mod capability;
mod host;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use airlock_graph::Graph;
use airlock_policy::{Action, Power};

const NAME: &str = "query";

const READ: Action = Action {
    capability: NAME,
    name: "read",
    power: Power::Read,
    reaches: "the whole graph",
    credential: Some("NEO4J_PASSWORD"),
    permission: airlock_graph::PERMISSION,
    may_stay_pending: false,
    execution: airlock_graph::EXECUTION,
};

/// Runs a plugin's queries on the graph, and refuses any that could write.
pub struct Queries {
    /// The graph that is read.
    pub graph: Arc<Graph>,
}
