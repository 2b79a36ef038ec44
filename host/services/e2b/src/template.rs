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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use airlock_testkit::CannedServer;

    use super::*;
    use crate::for_tests::settings;

    /// Follows a build that goes through these states, and gives its log.
    async fn follow(states: &[Value]) -> Result<Vec<String>> {
        let server = CannedServer::start().await;
        for state in states {
            server.respond_json(200, state.clone());
        }
        let lines = RefCell::new(Vec::new());
        let log = |line: &str| lines.borrow_mut().push(line.to_owned());
        E2b::new(settings(&server))
            .follow_build("/build", log)
            .await?;
        Ok(lines.into_inner())
    }

    #[tokio::test]
    async fn the_whole_log_is_shown_before_a_build_counts_as_ready() {
        let states = [
            json!({ "status": "ready", "logEntries": [{ "message": "first page" }] }),
            json!({ "status": "ready", "logEntries": [{ "message": "second page" }] }),
            json!({ "status": "ready", "logEntries": [] }),
        ];
        assert_eq!(
            follow(&states).await.unwrap(),
            ["first page", "second page"]
        );
    }

    #[tokio::test]
    async fn a_failed_build_gives_its_reason() {
        let failed = json!({ "status": "error", "reason": { "message": "no disk" } });
        let error = follow(&[failed]).await.unwrap_err();
        assert_eq!(error.to_string(), "the template's build failed: no disk");
    }

    #[test]
    fn the_steps_write_the_whole_lock() {
        let lock = Lock::read(None).unwrap();
        let mut steps = steps_to_install(&lock);
        assert_eq!(steps.pop().unwrap()["args"][0], INSTALL);
        let mut written = Vec::new();
        for step in steps {
            let encoded = step["args"][0].as_str().unwrap().split(' ').nth(1).unwrap();
            written.extend(BASE64_STANDARD.decode(encoded).unwrap());
        }
        assert!(written == lock.text.as_bytes());
    }
}
