//! What CI says of a pull request.

use airlock_machines::Tail;
use airlock_types::CallError;
use airlock_types::names::{last_bytes, shorten};
use serde_json::Value;

use crate::GitHub;
use crate::api::{FULL_PAGES, text_of, unreachable};
use crate::pulls::{Pull, PullState, summary_of};

const MAX_ANNOTATIONS: usize = 20;
const MAX_LOG_BYTES: usize = 512 << 20;

/// A check run or a commit status, in GitHub's own words.
pub struct Check {
    pub run_id: Option<u64>,
    pub name: String,
    pub state: String,
    pub is_finished: bool,
    pub since: Option<u64>,
    pub description: String,
}

pub struct Checks {
    pub pull: Pull,
    pub checks: Vec<Check>,
}

pub struct CheckDetails {
    pub summary: String,
    pub text: String,
    pub annotations: Vec<String>,
    pub log_tail: String,
}

fn seconds(time: &Value) -> Option<u64> {
    chrono::DateTime::parse_from_rfc3339(time.as_str()?)
        .ok()?
        .timestamp()
        .try_into()
        .ok()
}

impl GitHub {
    /// The combined state is not used: it is `pending` for a commit that has no statuses.
    pub async fn checks(&self, repository: &str, number: u64) -> Result<Checks, CallError> {
        let api = self.api.on(repository);
        let pull = summary_of(&self.pull(repository, number).await?);
        if pull.state != PullState::Open {
            return Ok(Checks {
                pull,
                checks: Vec::new(),
            });
        }
        let run = |run: Value| {
            Some(Check {
                run_id: run["id"].as_u64(),
                name: self.cut(&run["name"], 200),
                state: run["conclusion"]
                    .as_str()
                    .unwrap_or(text_of(&run["status"]))
                    .to_owned(),
                is_finished: run["status"] == "completed",
                since: seconds(&run["created_at"]).or(seconds(&run["started_at"])),
                description: self.cut(&run["output"]["title"], 200),
            })
        };
        let status = |status: Value| {
            Some(Check {
                run_id: None,
                name: self.cut(&status["context"], 200),
                state: text_of(&status["state"]).to_owned(),
                is_finished: status["state"] != "pending",
                since: seconds(&status["updated_at"]),
                description: self.cut(&status["description"], 200),
            })
        };
        let commit = format!("/repos/{repository}/commits/{}", pull.commit);
        let mut checks = api
            .list(
                &format!("{commit}/check-runs"),
                &[FULL_PAGES],
                "/check_runs",
                run,
            )
            .await?;
        checks.extend(
            api.list(
                &format!("{commit}/status"),
                &[FULL_PAGES],
                "/statuses",
                status,
            )
            .await?,
        );
        if checks
            .iter()
            .any(|check| !check.is_finished && check.since.is_none())
        {
            let made = seconds(
                &api.get(&format!("/repos/{repository}/git/commits/{}", pull.commit))
                    .await?["committer"]["date"],
            );
            checks
                .iter_mut()
                .for_each(|check| check.since = check.since.or(made));
        }
        Ok(Checks { pull, checks })
    }

    pub async fn check_details(
        &self,
        repository: &str,
        id: u64,
    ) -> Result<CheckDetails, CallError> {
        let (api, path) = (
            self.api.on(repository),
            format!("/repos/{}/check-runs/{}", repository, id),
        );
        let run = api.get(&path).await?;
        let line = |note: Value| {
            let place = format!(
                "{}:{}: {}",
                text_of(&note["path"]),
                note["start_line"],
                text_of(&note["message"])
            );
            Some((
                note["annotation_level"] != "failure",
                self.cut(&place.into(), 500),
            ))
        };
        let mut annotations = api
            .list(&format!("{path}/annotations"), &[FULL_PAGES], "", line)
            .await?;
        annotations.sort_by_key(|(is_minor, _)| *is_minor);
        // A job of GitHub Actions has the ID of its check run. The permission to read its log is optional.
        let log_tail = match run["app"]["slug"] == "github-actions" {
            true => self
                .log_tail(repository, id)
                .await
                .unwrap_or_else(|error| format!("(the log cannot be read: {error})")),
            false => "(this check does not keep its log on GitHub)".into(),
        };
        Ok(CheckDetails {
            summary: self.cut(&run["output"]["summary"], 2000),
            text: self.cut(&run["output"]["text"], 2000),
            annotations: annotations
                .into_iter()
                .take(MAX_ANNOTATIONS)
                .map(|(_, line)| line)
                .collect(),
            log_tail,
        })
    }

    async fn log_tail(&self, repository: &str, id: u64) -> Result<String, CallError> {
        let path = format!("/repos/{}/actions/jobs/{}/logs", repository, id);
        let (mut log, mut tail, mut read) = (
            self.api.on(repository).open(&path).await?,
            Tail::default(),
            0,
        );
        while let Some(chunk) = log.chunk().await.map_err(unreachable)? {
            tail.push(&chunk);
            read += chunk.len();
            if read > MAX_LOG_BYTES {
                return Err(CallError::Failed(format!(
                    "it has more than {} MB",
                    MAX_LOG_BYTES >> 20
                )));
            }
        }
        Ok(last_bytes(&self.secrets().mask(&tail.into_text()), 8000).to_owned())
    }

    /// Masks first, as half a secret would not be found.
    fn cut(&self, text: &Value, max_bytes: usize) -> String {
        shorten(&self.secrets().mask(text_of(text)), max_bytes)
    }
}
