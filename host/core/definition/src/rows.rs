use std::sync::LazyLock;
use std::time::Duration;

use airlock_types::{CallError, Execution, json};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{BuiltIn, BuiltInCall, InputUse, Produced, Schema};

/// The `rows` activity: rows that are written in the definition itself.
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

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, CallError> {
        let Parameters { rows } = call.take_parameters()?;
        let mut rows: Vec<_> = rows.into_iter().map(Value::from).collect();
        let dropped = keep_rows_within(&mut rows, call.result_bytes);
        Ok(Produced {
            output: rows.into(),
            dropped: Vec::from_iter(dropped),
        })
    }
}

/// Cuts a list to the whole rows that fit in `max_bytes` of JSON, and says so if it cut any.
pub fn keep_rows_within(rows: &mut Vec<Value>, max_bytes: usize) -> Option<String> {
    let (total, mut bytes) = (rows.len(), "[".len());
    let kept = rows.iter().position(|row| {
        bytes += json::size(row) + ",".len();
        bytes > max_bytes
    })?;
    rows.truncate(kept);
    Some(format!(
        "{} of {total} rows were cut by WORKFLOW_RESULT_MAX_BYTES ({max_bytes})",
        total - kept
    ))
}
