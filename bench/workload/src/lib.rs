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

fn ask(number: u32) -> Result<Vec<Row>> {
    Ok(Query::new("RETURN $n AS n")
        .parameter("n", number)
        .run()?
        .rows)
}

fn work(input: Input<Parameters, Row>) -> Result<Value> {
    match input.parameters.job {
        Job::ThreeQueries => return Ok(json!([ask(0)?, ask(1)?, ask(2)?])),
        Job::PassRows => return Ok(json!(input.rows)),
        Job::Rounds(rounds) => (0..rounds).try_for_each(|round| {
            ask(round).and_then(|_| workflow::sleep(Duration::from_millis(1)))
        })?,
        Job::SleepUntil(seconds) => workflow::sleep(
            (UNIX_EPOCH + Duration::from_secs(seconds))
                .duration_since(workflow::now())
                .unwrap_or_default(),
        )?,
        Job::BurnFuel => loop {
            std::hint::black_box(());
        },
    }
    Ok(Value::Null)
}
