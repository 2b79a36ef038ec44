//! The daemon in each sandbox: files over REST, and processes over Connect's streams, as JSON.

use airlock_machines::{Exit, Input, lost, unavailable};
use airlock_types::CallError;
use airlock_types::names::shorten;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::multipart::{Form, Part};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::api::{Api, SILENCE_TIMEOUT, Sandbox, unreachable};
use crate::frames::{self, Frame, stream_cut};

const PORT: u16 = 49983;
const USER: &str = "user";

/// A client for one sandbox's daemon.
pub struct Daemon<'a> {
    pub api: &'a Api,
    pub sandbox: &'a Sandbox,
}

impl Daemon<'_> {
    /// Writes `input` to a file in the sandbox.
    pub async fn upload(&self, path: &str, input: &Input<'_>) -> Result<(), CallError> {
        let mut request = self
            .post("/files")?
            .query(&[("path", path), ("username", USER)]);
        let content = match input {
            Input::Bytes(bytes) => {
                request = request.timeout(SILENCE_TIMEOUT);
                Part::bytes(bytes.to_vec())
            }
            // It takes as long as its job allows.
            Input::File(file) => Part::file(file).await.map_err(unavailable)?,
        };
        let form = Form::new().part("file", content.file_name(path.to_owned()));
        send(request.multipart(form)).await?;
        Ok(())
    }

    /// Starts `script` with `arguments` as `$1` and so on. It runs in a login shell, so that a
    /// template's own `PATH` holds.
    pub async fn start(
        &self,
        script: &str,
        arguments: &[&str],
        variables: &[(String, String)],
    ) -> Result<Process, CallError> {
        let arguments = [&["-l", "-c", script, "airlock"], arguments].concat();
        let variables: Value = variables.iter().cloned().collect();
        let message = json!({
            "process": { "cmd": "/bin/bash", "args": arguments, "envs": variables },
            "stdin": false,
        });
        let request = self
            .post("/process.Process/Start")?
            .basic_auth(USER, Some(""))
            .header("content-type", "application/connect+json")
            .header("connect-protocol-version", "1")
            .header("keepalive-ping-interval", "50")
            .body(frames::encode(&message));
        let Ok(sent) = timeout(SILENCE_TIMEOUT, send(request)).await else {
            return Err(stream_cut("it never began"));
        };
        Ok(Process {
            response: sent?,
            frames: frames::Decoder::default(),
        })
    }

    fn post(&self, path: &str) -> Result<RequestBuilder, CallError> {
        let port = self.api.port(self.sandbox, PORT);
        let mut request = self.api.client()?.post(port.origin + path);
        for (name, value) in port.headers {
            request = request.header(name, value);
        }
        if let Some(token) = &self.sandbox.envd_access_token {
            request = request.header("x-access-token", token);
        }
        Ok(request)
    }
}

/// Sends a request to a daemon, and turns any status but a success into an error.
async fn send(request: RequestBuilder) -> Result<Response, CallError> {
    let mut response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // E2B's edge answers so for a sandbox that is gone.
    if status == StatusCode::BAD_GATEWAY {
        return Err(lost("E2B no longer has it"));
    }
    let first_chunk = response.chunk().await.ok().flatten().unwrap_or_default();
    let said = shorten(&String::from_utf8_lossy(&first_chunk), 300);
    let status = status.as_u16();
    Err(unavailable(format!(
        "E2B's daemon answered {status}: {said}"
    )))
}

/// A process in a sandbox, as the stream of what it does.
pub struct Process {
    response: Response,
    frames: frames::Decoder,
}

impl Process {
    /// Waits for the next event. Nothing is lost if the future is dropped while it waits.
    pub async fn next(&mut self) -> Result<Event, CallError> {
        loop {
            let frame = self.next_frame().await?;
            if let Some(event) = Event::of(frame)? {
                return Ok(event);
            }
        }
    }

    async fn next_frame(&mut self) -> Result<Frame, CallError> {
        loop {
            if let Some(frame) = self.frames.next()? {
                return Ok(frame);
            }
            let chunk = timeout(SILENCE_TIMEOUT, self.response.chunk())
                .await
                .map_err(|_| stream_cut("it fell silent"))?
                .map_err(|_| stream_cut("the connection broke"))?
                .ok_or_else(|| stream_cut("the connection closed"))?;
            self.frames.push(&chunk);
        }
    }
}

/// Something that a process did.
#[derive(Debug, PartialEq)]
pub enum Event {
    /// It wrote to standard output.
    Output(Vec<u8>),
    /// It wrote to standard error.
    Errors(Vec<u8>),
    Exit(Exit),
}

impl Event {
    /// Reads a frame. Some hold no event, such as those that keep the stream alive.
    fn of(frame: Frame) -> Result<Option<Self>, CallError> {
        let message = match frame {
            Frame::Message(message) => message,
            Frame::EndOfStream(last) => {
                let cause = last["error"]["message"].as_str();
                let cause = cause.unwrap_or("it gave no exit code");
                return Err(stream_cut(&shorten(cause, 300)));
            }
        };
        let event = &message["event"];
        if let Some(output) = event["data"]["stdout"].as_str() {
            return Ok(Some(Self::Output(decode_base64(output)?)));
        }
        if let Some(errors) = event["data"]["stderr"].as_str() {
            return Ok(Some(Self::Errors(decode_base64(errors)?)));
        }
        if event["end"].is_object() {
            return Ok(Some(Self::Exit(exit_of(&event["end"]))));
        }
        Ok(None)
    }
}

fn exit_of(end: &Value) -> Exit {
    // Protobuf's JSON leaves out a zero and a false.
    if end["exited"] != true {
        return Exit::limit("a signal killed it");
    }
    Exit::Code(end["exitCode"].as_i64().unwrap_or(0) as i32)
}

fn decode_base64(text: &str) -> Result<Vec<u8>, CallError> {
    BASE64_STANDARD.decode(text).map_err(unavailable)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::for_tests::{exits, writes};

    fn event_of(message: Value) -> Option<Event> {
        Event::of(Frame::Message(message)).unwrap()
    }

    #[test]
    fn each_event_is_read() {
        let cases = [
            (writes("stdout", "a"), Event::Output(b"a".into())),
            (writes("stderr", "b"), Event::Errors(b"b".into())),
            (exits(3), Event::Exit(Exit::Code(3))),
        ];
        for (message, expected) in cases {
            assert_eq!(event_of(message), Some(expected));
        }
    }

    #[test]
    fn a_keepalive_is_no_event() {
        assert_eq!(event_of(json!({ "event": { "keepalive": {} } })), None);
    }

    #[test]
    fn a_missing_exit_code_is_zero() {
        assert_eq!(exit_of(&json!({ "exited": true })), Exit::Code(0));
    }

    #[test]
    fn a_process_that_did_not_exit_was_killed() {
        assert_eq!(exit_of(&json!({})), Exit::limit("a signal killed it"));
    }

    #[test]
    fn a_stream_that_ends_first_gives_its_error() {
        let end = Frame::EndOfStream(json!({ "error": { "message": "no memory" } }));
        assert_eq!(Event::of(end), Err(stream_cut("no memory")));
    }
}
