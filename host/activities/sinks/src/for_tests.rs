//! What this crate's tests share.

use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_testkit::CannedServer;
use airlock_types::CallError;
use serde_json::Value;

use crate::Slack;

/// Sends a list of rows through a sink, for the workflow `nightly`.
pub async fn deliver(
    sink: &impl Sink,
    parameters: Value,
    rows: Value,
) -> Result<Produced, CallError> {
    let delivery = Delivery {
        workflow: "nightly".into(),
        attribute: "details".into(),
        rows: serde_json::from_value(rows).unwrap(),
    };
    let parameters = serde_json::from_value(parameters).unwrap();
    sink.send(parameters, delivery).await
}

pub fn slack_at(server: &CannedServer) -> Slack {
    Slack {
        api_url: server.url.clone(),
        token: Some("the-token".into()),
        timeout: Duration::from_secs(60),
    }
}
