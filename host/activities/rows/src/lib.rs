//! The `rows` built-in.

use std::sync::LazyLock;
use std::time::Duration;

use airlock_definition::{BuiltIn, InputUse, Produced, Schema, keep_rows_within};
use airlock_protocol::BuiltInCall;
use airlock_types::{Execution, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The `rows` activity, which gives the rows that are written in the definition itself.
pub struct Rows;

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    rows: Vec<Map<String, Value>>,
}

#[async_trait]
impl BuiltIn for Rows {
    fn name(&self) -> &'static str {
        "rows"
    }

    fn input(&self) -> InputUse {
        InputUse::None
    }

    fn execution(&self) -> Execution {
        Execution {
            quick: true,
            attempts: 3,
            timeout: Duration::from_secs(300),
        }
    }

    fn description(&self) -> &'static str {
        "Gives the rows that are written in its parameters"
    }

    fn schema(&self) -> &Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Parameters>);
        &SCHEMA
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let parameters: Parameters = call.take_parameters()?;
        let mut rows = parameters.rows.into_iter().map(Value::Object).collect();
        let cut = keep_rows_within(&mut rows, call.result_bytes);
        Ok(Produced {
            output: Value::Array(rows),
            dropped: cut.into_iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use airlock_types::CallError;
    use serde_json::json;

    use super::*;

    async fn run(rows: Value, result_bytes: usize) -> Result<Produced, CallError> {
        let call = json!({
            "workflow": "nightly",
            "parameters": { "rows": rows },
            "result_bytes": result_bytes,
        });
        let ran = Rows.run(serde_json::from_value(call).unwrap()).await;
        ran.map_err(|setback| setback.error)
    }

    #[tokio::test]
    async fn rows_that_fit_are_given_as_written() {
        let rows = json!([{ "a": 1 }, { "a": 2 }]);
        let expected = Produced {
            output: rows.clone(),
            dropped: Vec::new(),
        };
        assert_eq!(run(rows, 17).await, Ok(expected));
    }

    #[tokio::test]
    async fn a_row_that_does_not_fit_is_cut_with_a_reason() {
        let expected = Produced {
            output: json!([{ "a": 1 }]),
            dropped: vec!["1 of 2 rows were cut by WORKFLOW_RESULT_MAX_BYTES (16)".into()],
        };
        assert_eq!(run(json!([{ "a": 1 }, { "a": 2 }]), 16).await, Ok(expected));
    }

    #[tokio::test]
    async fn a_row_must_be_an_object() {
        assert!(matches!(
            run(json!([1]), 100).await,
            Err(CallError::Invalid(_))
        ));
    }
}
