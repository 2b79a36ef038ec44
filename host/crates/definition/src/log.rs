use std::sync::LazyLock;
use std::time::Duration;

use airlock_policy::rows::{Selected, Selection};
use airlock_policy::{CallError, Execution};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{BuiltIn, BuiltInCall, InputUse, Produced, QUERY_ROWS_SETTING, Schema};

/// The `log` activity: one record in the worker's log for each row.
pub struct Log {
    pub max_rows: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    log_attrs: Vec<String>,
    message: Option<String>,
    #[serde(default)]
    level: Level,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Debug,
    #[default]
    Info,
    Warning,
    Error,
}

#[async_trait]
impl BuiltIn for Log {
    fn name(&self) -> &'static str {
        "log"
    }

    fn input(&self) -> InputUse {
        InputUse::Required
    }

    /// A line that is repeated after a crash does less harm than one that is missing.
    fn execution(&self) -> Execution {
        Execution { quick: true, attempts: 3, timeout: Duration::from_secs(300) }
    }

    fn check(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Parameters>);
        let mut parameters = parameters.clone();
        Selection::take_from(&mut parameters, self.max_rows, QUERY_ROWS_SETTING)?;
        SCHEMA.check_parameters(&parameters)
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, CallError> {
        let selection = Selection::take_from(&mut call.parameters, self.max_rows, QUERY_ROWS_SETTING)
            .map_err(CallError::Invalid)?;
        let Parameters { log_attrs, message, level } = call.take_parameters()?;
        let Selected { rows, dropped } = selection.apply(call.take_input().unwrap_or_default(), |_| Ok(()));
        let message = message.unwrap_or_else(|| format!("Result for {}", call.workflow));
        // Escaped, and the row as JSON, so that neither can forge a line of its own.
        let message = message.replace(char::is_control, " ");
        for row in &rows {
            let listed = log_attrs.iter().filter_map(|name| Some((name.clone(), row.get(name)?.clone())));
            let row = Value::Object(listed.collect());
            match level {
                Level::Debug => tracing::debug!(target: "airlock::log", %row, "{message}"),
                Level::Info => tracing::info!(target: "airlock::log", %row, "{message}"),
                Level::Warning => tracing::warn!(target: "airlock::log", %row, "{message}"),
                Level::Error => tracing::error!(target: "airlock::log", %row, "{message}"),
            }
        }
        Ok(Produced { output: json!({ "rows_logged": rows.len() }), dropped })
    }
}
