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
