//! Built-ins that send rows somewhere.

use std::time::Duration;

use airlock_protocol::BuiltInCall;
use airlock_types::rows::{Selected, Selection};
use airlock_types::{CallError, Execution, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{BuiltIn, InputUse, Produced, QUERY_ROWS_SETTING, Schema};

/// An activity that sends rows somewhere.
#[async_trait]
pub trait Sink: Send + Sync {
    /// The sink's own parameters. Their schema becomes its form in the console.
    type Parameters: DeserializeOwned + JsonSchema + Send;

    /// The name that a definition uses as the activity's `type`.
    const NAME: &str;
    /// What it does, for a person who chooses an activity type.
    const DESCRIPTION: &str;
    /// How it is run. By default it has one attempt, as whoever receives the rows would otherwise
    /// get them twice.
    const EXECUTION: Execution = Execution {
        quick: false,
        attempts: 1,
        timeout: Duration::from_secs(300),
    };

    /// Sends the rows.
    async fn send(
        &self,
        parameters: Self::Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError>;
}

/// The rows for a sink to send, and where they came from.
pub struct Delivery {
    /// The stored workflow's ID, or what an unsaved definition is called.
    pub workflow: String,
    /// The column that the rows' data came from.
    pub attribute: String,
    /// The data of each row that was selected.
    pub rows: Vec<Value>,
}

/// Makes a built-in of a sink, with the parameters and the choice of rows that all sinks share.
pub struct SinkActivity<S> {
    sink: S,
    schema: Schema,
    max_rows: usize,
}

impl<S: Sink> SinkActivity<S> {
    /// Wraps a sink, which will be given at most `max_rows` rows at a time.
    pub fn new(sink: S, max_rows: usize) -> Self {
        Self {
            sink,
            schema: Schema::of::<S::Parameters>(),
            max_rows,
        }
    }
}

#[async_trait]
impl<S: Sink> BuiltIn for SinkActivity<S> {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn description(&self) -> &'static str {
        S::DESCRIPTION
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn input(&self) -> InputUse {
        InputUse::Required
    }

    fn execution(&self) -> Execution {
        S::EXECUTION
    }

    fn check(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        let mut parameters = parameters.clone();
        Selection::take_from(&mut parameters, self.max_rows, QUERY_ROWS_SETTING)?;
        self.schema.check_parameters(&parameters)
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let selection =
            Selection::take_from(&mut call.parameters, self.max_rows, QUERY_ROWS_SETTING)
                .map_err(CallError::Invalid)?;
        let input = call.take_input().unwrap_or_default();
        let Selected { rows, mut dropped } = selection.apply(input, |_| Ok(()));
        let parameters = call.take_parameters()?;
        let delivery = Delivery {
            workflow: call.workflow,
            attribute: selection.attribute().to_owned(),
            rows,
        };
        let sent = self.sink.send(parameters, delivery).await?;
        dropped.extend(sent.dropped);
        Ok(Produced {
            output: sent.output,
            dropped,
        })
    }
}
