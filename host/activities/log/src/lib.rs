//! The `log` built-in.

use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_types::{CallError, Execution};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// The `log` activity: one record in the worker's log for each row.
pub struct Log;

#[derive(Deserialize, JsonSchema)]
pub struct Parameters {
    log_attrs: Vec<String>,
    message: Option<String>,
    #[serde(default)]
    level: Level,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Level {
    Debug,
    #[default]
    Info,
    Warning,
    Error,
}

#[async_trait]
impl Sink for Log {
    type Parameters = Parameters;

    const NAME: &str = "log";
    const DESCRIPTION: &str = "Writes one line to the worker's log for each row";
    /// A line that is repeated after a crash does less harm than one that is missing.
    const EXECUTION: Execution = Execution {
        quick: true,
        attempts: 3,
        timeout: Duration::from_secs(300),
    };

    async fn send(
        &self,
        parameters: Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError> {
        let (
            Parameters {
                log_attrs,
                message,
                level,
            },
            Delivery { workflow, rows, .. },
        ) = (parameters, delivery);
        let message = message.unwrap_or_else(|| format!("Result for {workflow}"));
        // Escaped, and the row as JSON, so that neither can forge a line of its own.
        let message = message.replace(char::is_control, " ");
        for row in &rows {
            let listed = log_attrs
                .iter()
                .filter_map(|name| Some((name.clone(), row.get(name)?.clone())));
            let row = Value::Object(listed.collect());
            match level {
                Level::Debug => tracing::debug!(target: "airlock::log", %row, "{message}"),
                Level::Info => tracing::info!(target: "airlock::log", %row, "{message}"),
                Level::Warning => tracing::warn!(target: "airlock::log", %row, "{message}"),
                Level::Error => tracing::error!(target: "airlock::log", %row, "{message}"),
            }
        }
        Ok(Produced {
            output: json!({ "rows_logged": rows.len() }),
            dropped: Vec::new(),
        })
    }
}
