//! SQS's JSON protocol.

use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_types::CallError;
use airlock_types::json::plain;
use airlock_types::names::shorten;
use async_trait::async_trait;
use reqwest::{Client, Url};
use ring::{digest, hmac};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{http, unreachable};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Sqs {
    pub endpoint: Url,
    pub region: String,
    pub credentials: Option<AwsCredentials>,
    pub creates_queues: bool,
}

pub struct AwsCredentials {
    pub key_id: String,
    pub secret: SecretString,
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
        let total = delivery.rows.len();
        if total > 0 {
            let http = http(TIMEOUT)?;
            let name = json!({ "QueueName": parameters.sqs_queue });
            let queue = match self.call(&http, "GetQueueUrl", &name).await {
                Err(CallError::NotFound(_)) if self.creates_queues => {
                    self.call(&http, "CreateQueue", &name).await?
                }
                found => found?,
            };
            let text = |value: &str| json!({ "DataType": "String", "StringValue": value });
            let attributes = json!({ "type": text(&delivery.workflow), "source": text("seizu") });
            for (sent, row) in delivery.rows.iter().enumerate() {
                // SQS refuses these two characters, and JSON can spell them otherwise.
                let body = row
                    .to_string()
                    .replace('\u{FFFE}', r"\ufffe")
                    .replace('\u{FFFF}', r"\uffff");
                let message = json!({ "QueueUrl": queue["QueueUrl"], "MessageBody": body, "MessageAttributes": attributes });
                let delivered = self.call(&http, "SendMessage", &message).await;
                delivered.map_err(|error| {
                    CallError::Failed(format!("{error}, after {sent} of {total} messages"))
                })?;
            }
        }
        Ok(Produced {
            output: json!({ "messages_sent": total }),
            dropped: Vec::new(),
        })
    }
}

impl Sqs {
    async fn call(&self, http: &Client, action: &str, body: &Value) -> Result<Value, CallError> {
        let missing = || {
            CallError::Failed(
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set on the worker".into(),
            )
        };
        let (credentials, body) = (
            self.credentials.as_ref().ok_or_else(missing)?,
            body.to_string(),
        );
        let time = chrono::Utc::now().format("%Y%m%dT%H%M%SZ").to_string();
        // In the order of their names, as the signature wants them.
        let mut headers = vec![
            ("content-type", "application/x-amz-json-1.0".to_owned()),
            ("host", self.endpoint.authority().to_owned()),
            ("x-amz-date", time.clone()),
        ];
        headers.extend(
            credentials
                .session_token
                .as_ref()
                .map(|token| ("x-amz-security-token", token.expose_secret().to_owned())),
        );
        headers.push(("x-amz-target", format!("AmazonSQS.{action}")));
        headers.push((
            "authorization",
            self.signature(credentials, &time, &headers, &body),
        ));

        let request = headers.into_iter().fold(
            http.post(self.endpoint.clone()),
            |request, (name, value)| request.header(name, value),
        );
        let response = request
            .body(body)
            .send()
            .await
            .map_err(|error| unreachable("SQS", &error))?;
        let (status, reply) = (
            response.status(),
            response.json::<Value>().await.unwrap_or_default(),
        );
        if status.is_success() {
            return Ok(reply);
        }
        // The error's type only: a message about a signature repeats the session token.
        let kind = plain(&reply["__type"]);
        let reason = format!("SQS refused {action} with {status} {}", shorten(&kind, 100));
        Err(
            if kind.contains("QueueDoesNotExist") || kind.contains("NonExistentQueue") {
                CallError::NotFound(reason)
            } else {
                CallError::Failed(reason)
            },
        )
    }

    /// Signature Version 4, for a POST with no query.
    fn signature(
        &self,
        credentials: &AwsCredentials,
        time: &str,
        headers: &[(&str, String)],
        body: &str,
    ) -> String {
        let sha256 = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
        let sign = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
                .as_ref()
                .to_vec()
        };
        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let lines = headers.iter().fold(String::new(), |lines, (name, value)| {
            lines + name + ":" + value + "\n"
        });
        let request = format!(
            "POST\n{}\n\n{lines}\n{names}\n{}",
            self.endpoint.path(),
            sha256(body)
        );
        let scope = format!("{}/{}/sqs/aws4_request", &time[..8], self.region);
        let key = scope.split('/').fold(
            format!("AWS4{}", credentials.secret.expose_secret()).into_bytes(),
            sign,
        );
        let signature = hex::encode(sign(
            key,
            &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(&request)),
        ));
        format!(
            "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={signature}",
            credentials.key_id
        )
    }
}
