//! What this crate's tests share.

use airlock_gateway::Outbound;
use airlock_testkit::CannedServer;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::{E2bSettings, frames};

/// Makes settings with which `server` is both the control plane and every sandbox.
pub fn settings(server: &CannedServer) -> E2bSettings {
    E2bSettings {
        api_key: "the-api-key".into(),
        domain: None,
        api_url: Some(server.url.parse().unwrap()),
        sandbox_url: Some(server.url.parse().unwrap()),
        agent_template: None,
        proxy_template: None,
        lock_file: None,
        allowed_hosts: vec!["registry.example".into()],
        max_output_bytes: 10,
        outbound: Outbound::default(),
    }
}

/// Describes the sandbox `box`, as E2B does.
pub fn sandbox_ending_in(seconds: i64) -> Value {
    json!({
        "sandboxID": "box",
        "envdAccessToken": "daemon-token",
        "trafficAccessToken": "traffic-token",
        "endAt": Utc::now() + TimeDelta::seconds(seconds),
    })
}

/// Makes the event of a process that writes `text` to `stdout` or `stderr`.
pub fn writes(stream: &str, text: &str) -> Value {
    json!({ "event": { "data": { stream: BASE64_STANDARD.encode(text) } } })
}

pub fn exits(code: i32) -> Value {
    json!({ "event": { "end": { "exited": true, "exitCode": code } } })
}

/// Queues the stream of one process.
pub fn respond_with_events(server: &CannedServer, events: &[Value]) {
    let stream: Vec<u8> = events.iter().flat_map(frames::encode).collect();
    server.respond(200, &[], stream);
}
