//! The `sqs` built-in, which speaks SQS's JSON protocol.

mod signature;

use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_types::CallError;
use airlock_types::json::plain;
use airlock_types::names::shorten;
use async_trait::async_trait;
use reqwest::{Client, StatusCode, Url};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http;
use signature::Signer;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The `sqs` activity, which sends one message for each row.
pub struct Sqs {
    /// The service's address.
    pub endpoint: Url,
    /// The region for which requests are signed.
    pub region: String,
    /// The keys that sign requests. Without them, every delivery of rows fails.
    pub credentials: Option<AwsCredentials>,
    /// Whether a queue that does not exist is created.
    pub creates_queues: bool,
}

/// An AWS access key.
pub struct AwsCredentials {
    /// The key's ID.
    pub key_id: String,
    /// The key's secret.
    pub secret: SecretString,
    /// The token that goes with a temporary key.
    pub session_token: Option<SecretString>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Parameters {
    /// The name of a standard queue
    #[schemars(regex(pattern = "^[A-Za-z0-9_-]{1,80}$"))]
    sqs_queue: String,
}

#[async_trait]
impl Sink for Sqs {
    type Parameters = Parameters;

    const NAME: &str = "sqs";
    const DESCRIPTION: &str = "Sends each row to an SQS queue as JSON";

    async fn send(
        &self,
        parameters: Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError> {
        if !delivery.rows.is_empty() {
            self.send_rows(&parameters.sqs_queue, &delivery).await?;
        }
        Ok(Produced {
            output: json!({ "messages_sent": delivery.rows.len() }),
            dropped: Vec::new(),
        })
    }
}

impl Sqs {
    /// Sends the rows one by one, and stops at the first that fails.
    async fn send_rows(&self, queue: &str, delivery: &Delivery) -> Result<(), CallError> {
        let client = http::client(TIMEOUT)?;
        let queue = self.find_queue(&client, queue).await?;
        let attributes = json!({
            "type": { "DataType": "String", "StringValue": delivery.workflow },
            "source": { "DataType": "String", "StringValue": "seizu" },
        });
        let total = delivery.rows.len();
        for (sent, row) in delivery.rows.iter().enumerate() {
            let message = json!({
                "QueueUrl": queue["QueueUrl"],
                "MessageBody": message_body(row),
                "MessageAttributes": attributes,
            });
            if let Err(error) = self.call(&client, "SendMessage", &message).await {
                let reason = format!("{error}, after {sent} of {total} messages");
                return Err(CallError::Failed(reason));
            }
        }
        Ok(())
    }

    /// Looks a queue up by its name, or creates it if that is allowed.
    async fn find_queue(&self, client: &Client, name: &str) -> Result<Value, CallError> {
        let request = json!({ "QueueName": name });
        match self.call(client, "GetQueueUrl", &request).await {
            Err(CallError::NotFound(_)) if self.creates_queues => {
                self.call(client, "CreateQueue", &request).await
            }
            found => found,
        }
    }

    /// Sends one signed request. The error is `NotFound` if the queue does not exist.
    async fn call(&self, client: &Client, action: &str, body: &Value) -> Result<Value, CallError> {
        let Some(credentials) = &self.credentials else {
            let reason = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set on the worker";
            return Err(CallError::Failed(reason.into()));
        };
        let signer = Signer {
            endpoint: &self.endpoint,
            region: &self.region,
            credentials,
            now: chrono::Utc::now(),
        };
        let body = body.to_string();
        let mut request = client.post(self.endpoint.clone());
        for (name, value) in signer.headers(action, &body) {
            request = request.header(name, value);
        }
        let response = request
            .body(body)
            .send()
            .await
            .map_err(|error| http::unreachable("SQS", &error))?;
        let status = response.status();
        let body: Value = response.json().await.unwrap_or_default();
        if !status.is_success() {
            return Err(refusal(action, status, &body));
        }
        Ok(body)
    }
}

/// Writes a row as JSON. SQS refuses two characters, which JSON can spell otherwise.
fn message_body(row: &Value) -> String {
    row.to_string()
        .replace('\u{FFFE}', r"\ufffe")
        .replace('\u{FFFF}', r"\uffff")
}

/// Makes an error from the type of SQS's, and leaves out its message: one about a signature repeats
/// the session token.
fn refusal(action: &str, status: StatusCode, body: &Value) -> CallError {
    let error_type = plain(&body["__type"]);
    let shown = shorten(&error_type, 100);
    let reason = format!("SQS refused {action} with {status} {shown}");
    if error_type.contains("QueueDoesNotExist") || error_type.contains("NonExistentQueue") {
        return CallError::NotFound(reason);
    }
    CallError::Failed(reason)
}
