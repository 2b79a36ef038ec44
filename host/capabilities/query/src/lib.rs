//! Read-only Cypher over Bolt: the `query` capability and the `query` activity.

mod bolt;
mod built_in;
mod capability;
mod cypher;
mod graph;
mod host;
mod syncs;

use std::time::Duration;

use airlock_policy::{Action, Power};
use airlock_types::Execution;

pub use graph::{Graph, GraphSettings, Query};

const NAME: &str = "query";

const READ: Action = Action {
    capability: NAME,
    name: "read",
    power: Power::Read,
    reaches: "the whole graph",
    credential: Some("NEO4J_PASSWORD"),
    permission: "query:execute",
    execution: Execution {
        quick: true,
        attempts: 3,
        timeout: Duration::from_secs(300),
    },
};
