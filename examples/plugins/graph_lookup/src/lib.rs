//! Runs the query that its parameters give: the smallest plugin with a capability.

use airlock_sdk::query::{self, Query};
use airlock_sdk::{Input, Phase, Result, Row, plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

plugin! { run: look_up, phases: [Phase::new("lookup").grant(query::READ)] }

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// A read-only query
    cypher: String,
    /// The value of each `$name` in the query
    #[serde(default)]
    parameters: Row,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    rows: Vec<Row>,
}

fn look_up(input: Input<Parameters>) -> Result<Found> {
    let mut query = Query::new(input.parameters.cypher);
    for (name, value) in input.parameters.parameters {
        query = query.parameter(name, value);
    }
    let rows = query.run()?.rows;
    Ok(Found { rows })
}

#[cfg(test)]
mod tests {
    use airlock_sdk::json;
    use airlock_sdk::testing::Harness;

    #[test]
    fn the_graph_gets_the_query_with_its_parameters() {
        let report = Harness::new(super::plugin)
            .parameters(json!({ "cypher": "RETURN $n AS n", "parameters": { "n": 7 } }))
            .on_query(|cypher, parameters| {
                Ok(vec![json!({ "asked": cypher, "n": parameters["n"] })])
            })
            .run();

        assert_eq!(
            report.output,
            json!({ "rows": [{ "asked": "RETURN $n AS n", "n": 7 }] })
        );
    }
}
