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
    type Parameters: DeserializeOwned + JsonSchema + Send;

    const NAME: &str;
    const DESCRIPTION: &str;
    /// Once, as whoever receives the rows would otherwise get them twice.
    const EXECUTION: Execution = Execution {
        quick: false,
        attempts: 1,
        timeout: Duration::from_secs(300),
    };

    async fn send(
        &self,
        parameters: Self::Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError>;
}

pub struct Delivery {
    /// The stored workflow's ID, or what an unsaved definition is called.
    pub workflow: String,
    /// The column that the rows' data came from.
    pub attribute: String,
    pub rows: Vec<Value>,
}

/// Gives a sink the parameters and the choice of rows that all of them share.
pub struct SinkActivity<S> {
    sink: S,
    schema: Schema,
    max_rows: usize,
}

impl<S: Sink> SinkActivity<S> {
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
        let Selected { rows, dropped } =
            selection.apply(call.take_input().unwrap_or_default(), |_| Ok(()));
        let parameters = call.take_parameters()?;
        let delivery = Delivery {
            workflow: call.workflow,
            attribute: selection.attribute().to_owned(),
            rows,
        };
        let sent = self.sink.send(parameters, delivery).await?;
        Ok(Produced {
            output: sent.output,
            dropped: [dropped, sent.dropped].concat(),
        })
    }
}
