//! Bakes the proxy's lock into a template, so that runs install nothing.

use std::time::Duration;

use airlock_types::names::shorten;
use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::E2b;
use crate::lock::Lock;
use crate::proxy::{INSTALL, LOCK_PATH};

/// The lock is written in pieces of this size, as each must fit one argument of a command.
const PIECE_BYTES: usize = 60_000;
const BUILD_TIMEOUT: Duration = Duration::from_secs(3600);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

impl E2b {
    /// Builds the template `name` from the proxy's lock, and gives `log` each line of the build.
    pub async fn build_proxy_template(&self, name: &str, log: impl Fn(&str)) -> Result<()> {
        let settings = &self.api.settings;
        ensure!(
            settings.domain.is_none(),
            "templates are a feature of E2B's cloud; with SANDBOX_DOMAIN set, each run installs \
             the lock"
        );
        let lock = Lock::read(settings.lock_file.as_deref())?;
        let build_path = self.start_build(name, &lock).await?;
        self.follow_build(&build_path, log).await
    }

    /// Makes the template and starts its build. It gives the build's path in the API.
    async fn start_build(&self, name: &str, lock: &Lock) -> Result<String> {
        let request = json!({ "name": name, "cpuCount": 2, "memoryMB": 2048 });
        let made = self.api.post("/v3/templates", &request).await?;
        let template = made["templateID"].as_str().unwrap_or_default();
        let build = made["buildID"].as_str().unwrap_or_default();
        let path = format!("/templates/{template}/builds/{build}");

        let image = format!("python:{}", lock.header.runtime.python);
        let recipe = json!({ "fromImage": image, "steps": steps_to_install(lock) });
        self.api.post(&format!("/v2{path}"), &recipe).await?;
        Ok(path)
    }

    /// Polls a build until it ends, as builds have no stream.
    async fn follow_build(&self, path: &str, log: impl Fn(&str)) -> Result<()> {
        let began = Instant::now();
        let mut lines_shown = 0;
        while began.elapsed() < BUILD_TIMEOUT {
            let page = format!("{path}/status?logsOffset={lines_shown}");
            let state = self.api.get(&page).await?;
            // A response holds only a page of the log, so the status waits until none is left.
            if let Some(entries) = state["logEntries"].as_array()
                && !entries.is_empty()
            {
                for entry in entries {
                    log(&shorten(entry["message"].as_str().unwrap_or_default(), 300));
                }
                lines_shown += entries.len();
                continue;
            }
            match state["status"].as_str() {
                Some("ready") => return Ok(()),
                Some("building" | "waiting") => tokio::time::sleep(POLL_INTERVAL).await,
                _ => {
                    let reason = state["reason"]["message"].as_str();
                    let reason = reason.unwrap_or("E2B gave no reason");
                    bail!("the template's build failed: {reason}");
                }
            }
        }
        bail!("the template is still being built after an hour; see E2B's dashboard")
    }
}

/// Lists the steps of a build that write the lock into the image and install it.
fn steps_to_install(lock: &Lock) -> Vec<Value> {
    let run = |script: &str| json!({ "type": "RUN", "args": [script, "user"] });
    let mut steps = Vec::new();
    for piece in lock.text.as_bytes().chunks(PIECE_BYTES) {
        let encoded = BASE64_STANDARD.encode(piece);
        steps.push(run(&format!("echo {encoded} | base64 -d >>{LOCK_PATH}")));
    }
    steps.push(run(INSTALL));
    steps
}
