//! The daemon in each sandbox: files over REST, and processes over Connect's streams, as JSON.

use airlock_machines::{Input, lost, unavailable};
use airlock_types::CallError;
use airlock_types::names::shorten;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BytesMut};
use reqwest::multipart::{Form, Part};
use reqwest::{RequestBuilder, Response};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::api::{Api, SILENCE, Sandbox, unreachable};

const PORT: u16 = 49983;
const USER: &str = "user";
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// A flag byte, and the length.
const HEAD_BYTES: usize = 5;
const END_OF_STREAM: u8 = 2;

pub struct Daemon<'a> {
    pub api: &'a Api,
    pub sandbox: &'a Sandbox,
}

pub enum Event {
    Output(Vec<u8>),
    Errors(Vec<u8>),
    /// None if a signal ended it.
    Ended(Option<i32>),
}

pub struct Process {
    response: Response,
    unread: BytesMut,
}

impl Daemon<'_> {
    pub async fn upload(&self, path: &str, input: &Input<'_>) -> Result<(), CallError> {
        let request = self
            .post("/files")?
            .query(&[("path", path), ("username", USER)]);
        let (part, request) = match input {
            Input::Bytes(bytes) => (Part::bytes(bytes.to_vec()), request.timeout(SILENCE)),
            // It takes as long as its job allows.
            Input::File(path) => (Part::file(path).await.map_err(unavailable)?, request),
        };
        send(request.multipart(Form::new().part("file", part.file_name(path.to_owned()))))
            .await
            .map(drop)
    }

    /// A login shell, so that a template's own `PATH` holds. `arguments` are `$1` and so on.
    pub async fn start(
        &self,
        script: &str,
        arguments: &[&str],
        variables: &[(String, String)],
    ) -> Result<Process, CallError> {
        let variables = Map::from_iter(
            variables
                .iter()
                .map(|(name, value)| (name.clone(), value.as_str().into())),
        );
        let arguments = [&["-l", "-c", script, "airlock"], arguments].concat();
        let message =
            json!({ "process": { "cmd": "/bin/bash", "args": arguments, "envs": variables }, "stdin": false })
                .to_string();
        let body = [
            &[0][..],
            &(message.len() as u32).to_be_bytes(),
            message.as_bytes(),
        ]
        .concat();
        let request = self
            .post("/process.Process/Start")?
            .basic_auth(USER, Some(""))
            .header("content-type", "application/connect+json");
        let request = request
            .header("connect-protocol-version", "1")
            .header("keepalive-ping-interval", "50");
        let response = timeout(SILENCE, send(request.body(body)))
            .await
            .map_err(|_| cut("it never began"))??;
        Ok(Process {
            response,
            unread: BytesMut::new(),
        })
    }

    fn post(&self, path: &str) -> Result<RequestBuilder, CallError> {
        let port = self.api.port(self.sandbox, PORT);
        let headers = port.headers.into_iter().chain(
            self.sandbox
                .envd_access_token
                .clone()
                .map(|token| ("x-access-token", token)),
        );
        Ok(headers.fold(
            self.api.client()?.post(port.origin + path),
            |request, (name, value)| request.header(name, value),
        ))
    }
}

async fn send(request: RequestBuilder) -> Result<Response, CallError> {
    let mut response = request.send().await.map_err(unreachable)?;
    match response.status().as_u16() {
        200..300 => Ok(response),
        // E2B's edge answers so for a sandbox that is gone.
        502 => Err(lost("E2B no longer has it")),
        status => {
            let said = response.chunk().await.ok().flatten().unwrap_or_default();
            Err(unavailable(format!(
                "E2B's daemon answered {status}: {}",
                shorten(&String::from_utf8_lossy(&said), 300)
            )))
        }
    }
}

impl Process {
    /// It loses nothing if it is dropped while it waits.
    pub async fn next(&mut self) -> Result<Event, CallError> {
        loop {
            let (flags, message) = self.next_message().await?;
            let (data, end) = (&message["event"]["data"], &message["event"]["end"]);
            let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(unavailable);
            if flags & END_OF_STREAM != 0 {
                return Err(cut(&shorten(
                    message["error"]["message"]
                        .as_str()
                        .unwrap_or("it gave no exit code"),
                    300,
                )));
            } else if let Some(output) = data["stdout"].as_str() {
                return decode(output).map(Event::Output);
            } else if let Some(errors) = data["stderr"].as_str() {
                return decode(errors).map(Event::Errors);
            } else if end.is_object() {
                // Protobuf's JSON leaves out a zero and a false.
                return Ok(Event::Ended(
                    (end["exited"] == true).then(|| end["exitCode"].as_i64().unwrap_or(0) as i32),
                ));
            }
        }
    }

    async fn next_message(&mut self) -> Result<(u8, Value), CallError> {
        loop {
            if let Some(&[flags, length @ ..]) = self.unread.first_chunk::<HEAD_BYTES>() {
                let length = u32::from_be_bytes(length) as usize;
                if length > MAX_MESSAGE_BYTES {
                    return Err(cut("it sent a message of more than 16 MB"));
                } else if let Some(message) = self.unread.get(HEAD_BYTES..HEAD_BYTES + length) {
                    let message = serde_json::from_slice(message).map_err(unavailable)?;
                    self.unread.advance(HEAD_BYTES + length);
                    return Ok((flags, message));
                }
            }
            let chunk = timeout(SILENCE, self.response.chunk())
                .await
                .map_err(|_| cut("it fell silent"))?;
            let chunk = chunk.map_err(|_| cut("the connection broke"))?;
            self.unread
                .extend_from_slice(&chunk.ok_or_else(|| cut("the connection closed"))?);
        }
    }
}

fn cut(cause: &str) -> CallError {
    CallError::Unavailable(format!(
        "E2B's stream was cut in the middle of a command: {cause}"
    ))
}
