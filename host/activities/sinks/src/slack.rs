use std::time::Duration;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::CallError;
use airlock_types::json::plain;
use async_trait::async_trait;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Failure, http, unreachable};

/// All of them must fit in the five minutes that a sink gets.
const LONGEST_PAUSE: Duration = Duration::from_secs(90);
/// The pauses while Slack limits the rate, unless it asks for others.
const RATE_LIMIT_PAUSES: Pauses = Pauses::of(Duration::from_secs(30)).attempts(4);

pub struct Slack {
    pub api_url: String,
    pub token: Option<SecretString>,
    pub timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
pub struct Parameters {
    /// Channel IDs
    #[schemars(length(min = 1, max = 100), inner(regex(pattern = "^[A-Za-z0-9]+$")))]
    channels: Vec<String>,
    /// The file's title
    title: String,
    /// The message that introduces the file
    initial_comment: String,
}

#[async_trait]
impl Sink for Slack {
    type Parameters = Parameters;

    const NAME: &str = "slack";
    const DESCRIPTION: &str = "Uploads the rows to Slack as a CSV file";

    /// Rows go only into the file, never into the message.
    async fn send(
        &self,
        parameters: Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError> {
        let Parameters {
            channels,
            title,
            initial_comment,
        } = parameters;
        let counted = |rows: usize, channels: usize| Produced {
            output: json!({ "rows_uploaded": rows, "channels": channels }),
            dropped: Vec::new(),
        };
        if delivery.rows.is_empty() {
            return Ok(counted(0, 0));
        }
        let http = http(self.timeout)?;
        for channel in &channels {
            // A private channel cannot be joined, and works all the same once the bot is invited.
            // If it is not, sharing the file says so.
            self.call(&http, "conversations.join", &[("channel", channel)])
                .await
                .ok();
        }
        let file = csv(&delivery.rows).map_err(|error| CallError::Failed(error.to_string()))?;
        let request = [
            ("filename", &format!("{}.csv", delivery.attribute)),
            ("length", &file.len().to_string()),
        ];
        let place = self
            .call(&http, "files.getUploadURLExternal", &request)
            .await?;
        let uploaded = http
            .post(plain(&place["upload_url"]))
            .body(file)
            .send()
            .await
            .map_err(|error| unreachable("Slack", &error))?;
        if !uploaded.status().is_success() {
            return Err(CallError::Failed(format!(
                "Slack answered the upload with {}",
                uploaded.status()
            )));
        }
        let files = json!([{ "id": place["file_id"], "title": title }]).to_string();
        let share = [
            ("files", &files),
            ("channels", &channels.join(",")),
            ("initial_comment", &initial_comment),
        ];
        self.call(&http, "files.completeUploadExternal", &share)
            .await?;
        Ok(counted(delivery.rows.len(), channels.len()))
    }
}

impl Slack {
    /// Slack reports most errors with status 200, and has not acted on a call that it answers with 429.
    pub(crate) async fn call(
        &self,
        http: &Client,
        method: &str,
        form: &[(&str, &String)],
    ) -> Result<Value, CallError> {
        let token = self.token.as_ref().ok_or_else(|| {
            CallError::Failed("SLACK_OAUTH_BOT_TOKEN is not set on the worker".into())
        })?;
        let url = format!("{}/{method}", self.api_url.trim_end_matches('/'));
        let attempt = || {
            let request = http.post(&url).bearer_auth(token.expose_secret());
            call_once(method, request.form(form))
        };
        let called = retry(RATE_LIMIT_PAUSES, attempt, |failure| failure.again).await;
        called.map_err(|failure| failure.error)
    }
}

async fn call_once(method: &str, request: RequestBuilder) -> Result<Value, Failure> {
    let response = request
        .send()
        .await
        .map_err(|error| unreachable("Slack", &error))?;
    if response.status() != StatusCode::TOO_MANY_REQUESTS {
        return Ok(read_body(method, response).await?);
    }
    let again = match retry_after(&response) {
        Some(pause) if pause > LONGEST_PAUSE => Again::No,
        Some(pause) => Again::After(pause),
        None => Again::Soon,
    };
    let error = CallError::Unavailable(format!("Slack keeps rate-limiting {method}"));
    Err(Failure { error, again })
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    Some(Duration::from_secs(seconds.parse().ok()?))
}

/// Gives a response's JSON, if that says `ok`.
async fn read_body(method: &str, response: Response) -> Result<Value, CallError> {
    let status = response.status();
    let body: Value = response.json().await.unwrap_or_default();
    if body["ok"] == true {
        return Ok(body);
    }
    let error = body["error"].as_str().unwrap_or(status.as_str());
    Err(CallError::Failed(format!(
        "Slack refused {method}: {error}"
    )))
}

/// Has a column for every key of any row.
fn csv(rows: &[Value]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let columns: Map<_, _> = rows
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .map(|key| (key.clone(), Value::Null))
        .collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.keys().map(|key| inert(&key.as_str().into())))?;
    for row in rows {
        writer.write_record(columns.keys().map(|key| inert(&row[key])))?;
    }
    Ok(writer.into_inner()?)
}

/// Text that is no mention in Slack's preview, and no formula in a spreadsheet.
fn inert(value: &Value) -> String {
    let text = plain(value)
        .replace("<!", "<\u{200B}!")
        .replace("<@", "<\u{200B}@");
    if value.is_string() && text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text
    }
}
