//! The plugin that the benchmarks run. Its one parameter chooses the kind of load.

use std::time::{Duration, UNIX_EPOCH};

use airlock_sdk::query::{self, Query};
use airlock_sdk::{Input, Phase, Result, Row, Value, json, plugin, workflow};
use schemars::JsonSchema;
use serde::Deserialize;

plugin! { run: work, phases: [Phase::new("work").grant(query::READ)], rows_required: false }

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    #[serde(default)]
    job: Job,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Job {
    #[default]
    ThreeQueries,
    /// This many queries, each with a sleep, to make the history long
    Rounds(u32),
    /// In seconds since the epoch
    SleepUntil(u64),
    PassRows,
    BurnFuel,
}

fn work(input: Input<Parameters, Row>) -> Result<Value> {
    match input.parameters.job {
        Job::ThreeQueries => Ok(json!([ask(0)?, ask(1)?, ask(2)?])),
        Job::Rounds(rounds) => {
            for round in 0..rounds {
                ask(round)?;
                workflow::sleep(Duration::from_millis(1))?;
            }
            Ok(Value::Null)
        }
        Job::SleepUntil(seconds) => {
            let deadline = UNIX_EPOCH + Duration::from_secs(seconds);
            let remaining = deadline.duration_since(workflow::now()).unwrap_or_default();
            workflow::sleep(remaining)?;
            Ok(Value::Null)
        }
        Job::PassRows => Ok(json!(input.rows)),
        Job::BurnFuel => loop {
            std::hint::black_box(());
        },
    }
}

fn ask(number: u32) -> Result<Vec<Row>> {
    let query = Query::new("RETURN $n AS n").parameter("n", number);
    Ok(query.run()?.rows)
}
