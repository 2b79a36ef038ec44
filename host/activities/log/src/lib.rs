//! The `log` built-in.

use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_types::{CallError, Execution};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The target by which an operator's filter picks these lines out.
const TARGET: &str = "airlock::log";

/// The `log` activity, which writes one line to the worker's log for each row.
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
    /// Unlike other sinks, this one is repeated after a crash: a line that comes twice does less
    /// harm than one that is missing.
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
        let message = parameters
            .message
            .unwrap_or_else(|| format!("Result for {}", delivery.workflow));
        // The message loses its line breaks and the row is JSON, so that neither can forge a line.
        let message = message.replace(char::is_control, " ");
        for row in &delivery.rows {
            let row = only_keys(row, &parameters.log_attrs);
            match parameters.level {
                Level::Debug => tracing::debug!(target: TARGET, %row, "{message}"),
                Level::Info => tracing::info!(target: TARGET, %row, "{message}"),
                Level::Warning => tracing::warn!(target: TARGET, %row, "{message}"),
                Level::Error => tracing::error!(target: TARGET, %row, "{message}"),
            }
        }
        Ok(Produced {
            output: json!({ "rows_logged": delivery.rows.len() }),
            dropped: Vec::new(),
        })
    }
}

/// Copies those of `keys` that the row has, in the order of `keys`.
fn only_keys(row: &Value, keys: &[String]) -> Value {
    let mut listed = Map::new();
    for key in keys {
        if let Some(value) = row.get(key) {
            listed.insert(key.clone(), value.clone());
        }
    }
    Value::Object(listed)
}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    /// Runs the activity, and gives the worker's log.
    async fn log_of(parameters: Value, rows: &[Value]) -> String {
        let file = NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt()
            .with_writer(file.reopen().unwrap())
            .with_ansi(false)
            .without_time();
        let _listening = tracing::subscriber::set_default(subscriber.finish());
        let delivery = Delivery {
            workflow: "nightly".into(),
            attribute: "details".into(),
            rows: rows.to_vec(),
        };
        let parameters = serde_json::from_value(parameters).unwrap();
        Log.send(parameters, delivery).await.unwrap();
        std::fs::read_to_string(file).unwrap().trim().to_owned()
    }

    #[tokio::test]
    async fn a_line_holds_only_the_listed_keys() {
        let parameters = json!({ "log_attrs": ["b", "missing", "a"] });
        let log = log_of(parameters, &[json!({ "a": 1, "b": 2, "c": 3 })]).await;
        assert_eq!(
            log,
            r#"INFO airlock::log: Result for nightly row={"b":2,"a":1}"#
        );
    }

    #[tokio::test]
    async fn the_level_can_be_chosen() {
        let log = log_of(json!({ "log_attrs": [], "level": "warning" }), &[json!({})]).await;
        assert!(log.starts_with("WARN "), "{log}");
    }

    #[tokio::test]
    async fn each_row_is_one_line_whatever_it_holds() {
        let parameters = json!({ "log_attrs": ["a"], "message": "one\ntwo" });
        let log = log_of(parameters, &[json!({ "a": "three\nfour" }), json!({})]).await;
        assert_eq!(log.lines().count(), 2, "{log}");
    }
}
