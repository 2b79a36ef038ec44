use std::collections::BTreeMap;
use std::time::Duration;

use airlock_definition::{Notifier, OnFailure};
use airlock_protocol::{Notice, Recipient};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::{CallError, WorkflowStatus};
use async_trait::async_trait;
use reqwest::{Client, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{Failure, Slack, http, unreachable};

const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSES: Pauses = Pauses::growing_from(Duration::from_secs(1), 5.0).attempts(3);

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
        let attempt = || post(&client, address, &body);
        let posted = retry(PAUSES, attempt, |failure| failure.again).await;
        posted.map_err(|failure| failure.error)
    }
}

/// Posts to a webhook once. Another attempt follows only where it is certain that nothing was
/// taken.
async fn post(client: &Client, webhook: &SecretString, body: &Value) -> Result<(), Failure> {
    let request = client.post(webhook.expose_secret()).json(body);
    let response = request.send().await.map_err(|error| Failure {
        error: unreachable("the webhook", &error),
        again: if error.is_connect() {
            Again::Soon
        } else {
            Again::No
        },
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let reason = format!("the webhook answered {status}");
    match status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Err(Failure {
            error: CallError::Unavailable(reason),
            again: Again::Soon,
        }),
        _ => Err(CallError::Failed(reason).into()),
    }
}
