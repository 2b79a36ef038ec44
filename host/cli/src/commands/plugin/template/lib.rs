use std::collections::BTreeMap;

use airlock_sdk::{Input, Phase, Result, Row, Value, plugin};
use schemars::JsonSchema;
use serde::Deserialize;

// A phase lists what the plugin may do in it, such as `.grant(airlock_sdk::query::READ)`.
plugin! { run: count, phases: [Phase::new("main")] }

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// The column to count by [default: severity]
    column: Option<String>,
}

fn count(input: Input<Parameters, Row>) -> Result<BTreeMap<String, usize>> {
    let column = input.parameters.column.as_deref().unwrap_or("severity");
    let mut counts = BTreeMap::new();
    for row in &input.rows {
        let value = match row.get(column) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Null) | None => "unknown".to_owned(),
            Some(other) => other.to_string(),
        };
        *counts.entry(value).or_default() += 1;
    }
    Ok(counts)
}

#[test]
fn counts_by_severity() {
    use airlock_sdk::{json, testing::Harness};

    let report = Harness::new(plugin)
        .rows(json!([{ "severity": "HIGH" }, { "severity": "HIGH" }, {}]))
        .run();
    assert_eq!(report.output, json!({ "HIGH": 2, "unknown": 1 }));
}
