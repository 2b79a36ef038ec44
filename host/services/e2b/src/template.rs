//! Bakes the proxy's lock into a template, so that runs install nothing.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::E2b;
use crate::lock::Lock;
use crate::proxy::{INSTALL, LOCK_PATH};

/// Each piece must fit one argument of a command.
const PIECE_BYTES: usize = 60_000;
const PATIENCE: Duration = Duration::from_secs(3600);

impl E2b {
    pub async fn build_proxy_template(&self, name: &str, log: impl Fn(&str)) -> Result<()> {
        let settings = &self.api.settings;
        ensure!(
            settings.domain.is_none(),
            "templates are a feature of E2B's cloud; with SANDBOX_DOMAIN set, each run installs the lock"
        );
        let lock = Lock::read(settings.lock_file.as_deref())?;
        let write = lock.text.as_bytes().chunks(PIECE_BYTES).map(|piece| {
            format!(
                "echo {} | base64 -d >>{LOCK_PATH}",
                BASE64_STANDARD.encode(piece)
            )
        });
        let steps = Vec::from_iter(
            write
                .chain([INSTALL.into()])
                .map(|script| json!({ "type": "RUN", "args": [script, "user"] })),
        );

        let made = self
            .api
            .send(
                Method::POST,
                "/v3/templates",
                json!({ "name": name, "cpuCount": 2, "memoryMB": 2048 }),
            )
            .await?;
        let [template, build] =
            ["templateID", "buildID"].map(|field| made[field].as_str().unwrap_or_default());
        let path = format!("/templates/{template}/builds/{build}");
        self.api
            .send(
                Method::POST,
                &format!("/v2{path}"),
                json!({ "fromImage": format!("python:{}", lock.header.runtime.python), "steps": steps }),
            )
            .await?;
        // Builds have no stream.
        let (began, mut shown) = (tokio::time::Instant::now(), 0);
        while began.elapsed() < PATIENCE {
            let state = self
                .api
                .send(
                    Method::GET,
                    &format!("{path}/status?logsOffset={shown}"),
                    Value::Null,
                )
                .await?;
            for entry in state["logEntries"].as_array().into_iter().flatten() {
                log(&airlock_types::names::shorten(
                    entry["message"].as_str().unwrap_or_default(),
                    300,
                ));
                shown += 1;
            }
            match state["status"].as_str() {
                // A reply holds only a page of the log.
                _ if state["logEntries"].get(0).is_some() => {}
                Some("ready") => return Ok(()),
                Some("building" | "waiting") => tokio::time::sleep(Duration::from_secs(2)).await,
                _ => bail!(
                    "the template's build failed: {}",
                    state["reason"]["message"]
                        .as_str()
                        .unwrap_or("E2B gave no reason")
                ),
            }
        }
        bail!("the template is still being built after an hour; see E2B's dashboard")
    }
}
