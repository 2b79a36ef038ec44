//! Cases that must end the same in the SDK's harness and on the real driver, so that the two cannot
//! drift. `cases.yaml` has each one's input and expected result. `tests.rs` runs them in the
//! harness, and `host/tests/integration/conformance.rs` on a real host.

mod cases;
#[cfg(test)]
mod expectations;
#[cfg(test)]
mod tests;

use std::time::Duration;

use airlock_sdk::query::{self, Query};
use airlock_sdk::workflow::{Finished, Launch};
use airlock_sdk::{Error, Input, Pending, Phase, Result, Row, Value};
use airlock_sdk::{chat, github, http, plugin, state};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A wait that a case sits through.
const MOMENT: Duration = Duration::from_millis(50);
/// A wait that a case must never sit through.
const AGES: Duration = Duration::from_secs(86_400);

plugin! {
    run: run,
    name: "conformance",
    phases: [
        Phase::new("first")
            .grant(query::READ)
            .grant(state::READ)
            .grant(state::WRITE)
            .grant(state::COMPARE_AND_SET)
            .grant(state::LIST)
            .then("bare")
            .then("publish"),
        Phase::new("bare"),
        Phase::new("publish").grant(github::open_pull_grant("bot/*")),
        // No case gets here. The host loads a plugin only if it has a grant for all that it calls.
        Phase::new("unreachable")
            .grant(chat::grant(["graph__*"]))
            .grant(http::grant(http::GET, ["secret:desk"])),
    ],
    settings: [
        "AIRLOCK_PLUGIN_CONFORMANCE_TEAM",
        "AIRLOCK_PLUGIN_CONFORMANCE_UNSET",
        "REMEDIATION_CI_POLL_SECONDS",
    ],
    rows_required: false,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Parameters {
    /// Which case to run
    case: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Finding {
    #[schemars(regex(pattern = "/"))]
    repo: String,
    #[schemars(range(max = 10))]
    score: Option<u8>,
}

/// One run of a case. Its children and continuations run the same case.
struct Run {
    input: Input<Parameters, Finding>,
    /// How many launches lie between the first run and this one.
    generation: u32,
}

fn run(input: Input<Parameters, Finding>) -> Result<Value> {
    let name = &input.parameters.case;
    let Some(case) = cases::ALL.iter().find(|case| case.name == name) else {
        return Err(Error::Invalid(format!("there is no case {name}")));
    };
    let generation = input.state()?.unwrap_or(0);
    (case.run)(&Run { input, generation })
}

impl Run {
    fn is_launched(&self) -> bool {
        self.generation > 0
    }

    /// Describes a run of the next generation.
    fn launch(&self) -> Launch {
        Launch::new(&self.input.parameters, &(self.generation + 1)).expect("both are plain JSON")
    }

    fn start_child(&self) -> Pending<Finished<Value>> {
        self.launch().start()
    }

    fn continue_as_new(&self) -> Result<Value> {
        let Err(refusal) = self.launch().continue_as_new();
        Err(refusal)
    }

    /// Gives a key of the state that no other case uses.
    fn key(&self) -> &str {
        &self.input.parameters.case
    }
}

/// Makes a query that gives `count` rows.
fn numbers(count: u32) -> Query<Row> {
    let numbers: Vec<u32> = (0..count).collect();
    Query::new("UNWIND $numbers AS n RETURN n").parameter("numbers", numbers)
}

/// Describes an answer as `ok`, or by its error.
fn describe<T>(answer: Result<T>) -> Value {
    match answer {
        Ok(_) => "ok".into(),
        Err(error) => error.to_string().into(),
    }
}
