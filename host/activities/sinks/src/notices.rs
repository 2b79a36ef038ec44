use std::collections::BTreeMap;
use std::time::Duration;

use airlock_definition::{Notifier, OnFailure};
use airlock_protocol::{Notice, Recipient};
use airlock_types::{CallError, WorkflowStatus};
use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{Slack, http, unreachable};

const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSES: [u64; 3] = [1, 5, 0];

pub struct Notices {
    pub slack: Slack,
    /// By name, in lower case.
    pub webhooks: BTreeMap<String, SecretString>,
    pub for_all: OnFailure,
    /// Of the console, with no slash at its end.
    pub public_url: String,
}

/// The three characters that Slack wants escaped. A cause can then mention nobody.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[async_trait]
impl Notifier for Notices {
    fn for_all(&self) -> &OnFailure {
        &self.for_all
    }

    async fn send(&self, recipient: &Recipient, notice: &Notice) -> Result<(), CallError> {
        let (client, url) = (
            http(TIMEOUT)?,
            format!("{}/runs/{}", self.public_url, notice.run),
        );
        let ending = if notice.status == WorkflowStatus::Failure {
            "failed"
        } else {
            "ended with errors"
        };
        let text = escaped(&format!(
            "The workflow \"{}\" {ending}: {}",
            notice.workflow, notice.cause
        )) + &format!("\n<{url}>");
        let name = match recipient {
            Recipient::Webhook(name) => name,
            Recipient::Slack(channel) => {
                self.slack
                    .call(&client, "conversations.join", &[("channel", channel)])
                    .await
                    .ok();
                let no = "false".to_owned();
                let message = [
                    ("channel", channel),
                    ("text", &text),
                    ("mrkdwn", &no),
                    ("unfurl_links", &no),
                    ("unfurl_media", &no),
                ];
                return self
                    .slack
                    .call(&client, "chat.postMessage", &message)
                    .await
                    .map(drop);
            }
        };
        let address = self.webhooks.get(name).ok_or_else(|| {
            CallError::Failed(format!(
                "AIRLOCK_WEBHOOK_{} is not set on the worker",
                name.to_uppercase()
            ))
        })?;
        let mut body = json!(notice);
        (body["url"], body["text"]) = (url.into(), text.into());
        let mut failure = CallError::Cancelled;
        // Only where it is certain that nothing was taken.
        for pause in PAUSES {
            failure = match client
                .post(address.expose_secret())
                .json(&body)
                .send()
                .await
            {
                Ok(response) if response.status().is_success() => return Ok(()),
                Ok(response) if matches!(response.status().as_u16(), 429 | 503) => {
                    CallError::Unavailable(format!("the webhook answered {}", response.status()))
                }
                Ok(response) => {
                    return Err(CallError::Failed(format!(
                        "the webhook answered {}",
                        response.status()
                    )));
                }
                Err(error) if error.is_connect() => unreachable("the webhook", &error),
                Err(error) => return Err(unreachable("the webhook", &error)),
            };
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
        Err(failure)
    }
}
