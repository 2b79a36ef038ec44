//! What only the harness has: its report, its clock and its stubs. That it behaves as the real
//! driver does is tested by the cases in `host/testkit/plugins/conformance`.

/// Prepares a run of a plugin that has this function and [`phases`]. Each query gives one row.
macro_rules! harness {
    ($run:expr) => {
        airlock_sdk::testing::Harness::new(|| $crate::sample($run))
            .on_query(|_, _| Ok(vec![airlock_sdk::json!({ "n": 1 })]))
    };
}

mod fixtures;
mod manifests;
mod report;
mod state;
mod stubs;
mod time;

use std::time::Duration;

use airlock_sdk::query::{self, Query};
use airlock_sdk::workflow::Launch;
use airlock_sdk::{Input, NoParameters, Phase, Plugin, Result, Row, Value};

const MINUTE: Duration = Duration::from_secs(60);

fn sample(run: fn(Input<NoParameters, Row>) -> Result<Value>) -> Plugin {
    Plugin::new("sample", "1", run).phases(phases())
}

/// Gives `read`, which may query and use the state, and then `report`, which may do nothing.
fn phases() -> [Phase; 2] {
    let read = Phase::new("read")
        .grant(query::READ)
        .grant(airlock_sdk::state::READ)
        .grant(airlock_sdk::state::WRITE)
        .grant(airlock_sdk::state::LIST);
    [read.then("report"), Phase::new("report")]
}

fn query() -> Query<Row> {
    Query::new("RETURN 1 AS n")
}

fn launch(state: u32) -> Launch {
    Launch::new(&NoParameters {}, &state).unwrap()
}
