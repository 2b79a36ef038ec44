//! What CI says of a pull request.

use airlock_machines::Tail;
use airlock_types::names::{last_bytes, shorten};
use airlock_types::{CallError, Repository, Secrets, Setback};

use crate::GitHub;
use crate::api::FULL_PAGES;
use crate::failure::{is_rate_limit, no_usable_answer};
use crate::pulls::{Pull, PullState};
use crate::replies::{
    Annotation, AnnotationLevel, CheckRun, CheckRuns, CombinedStatus, CommitStatus, GitCommit,
};

const MAX_LABEL_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 2000;
const MAX_ANNOTATIONS: usize = 20;
const MAX_ANNOTATION_BYTES: usize = 500;
const MAX_LOG_BYTES: usize = 512 << 20;
const LOG_TAIL_BYTES: usize = 8000;

/// A check run or a commit status, in GitHub's own words.
pub struct Check {
    /// `None` for a commit status.
    pub run_id: Option<u64>,
    pub name: String,
    /// A run's conclusion, or its status while it has none. For a commit status, its state.
    pub state: String,
    pub is_finished: bool,
    /// When it was queued or set, in Unix seconds.
    pub since: Option<u64>,
    pub description: String,
}

/// A pull request with the checks of its newest commit. Only an open one has any.
pub struct Checks {
    pub pull: Pull,
    pub checks: Vec<Check>,
}

/// What a check run reported.
pub struct CheckDetails {
    pub summary: String,
    pub text: String,
    /// Each is `path:line: message`. The failures come first.
    pub annotations: Vec<String>,
    /// The end of its job's log, or why there is none.
    pub log_tail: String,
}

impl Check {
    fn from_run(run: CheckRun, secrets: &Secrets) -> Self {
        let created = run.created_at.as_deref().and_then(unix_seconds);
        let started = run.started_at.as_deref().and_then(unix_seconds);
        let title = run.output.title.unwrap_or_default();
        Self {
            run_id: Some(run.id),
            name: excerpt(&run.name, MAX_LABEL_BYTES, secrets),
            is_finished: run.status == "completed",
            state: run.conclusion.unwrap_or(run.status),
            since: created.or(started),
            description: excerpt(&title, MAX_LABEL_BYTES, secrets),
        }
    }

    fn from_status(status: CommitStatus, secrets: &Secrets) -> Self {
        let description = status.description.unwrap_or_default();
        Self {
            run_id: None,
            name: excerpt(&status.context, MAX_LABEL_BYTES, secrets),
            is_finished: status.state != "pending",
            state: status.state,
            since: unix_seconds(&status.updated_at),
            description: excerpt(&description, MAX_LABEL_BYTES, secrets),
        }
    }
}

impl GitHub {
    /// Gets a pull request with its checks.
    pub async fn checks(&self, repository: &Repository, number: u64) -> Result<Checks, Setback> {
        let pull = Pull::from(&self.pull(repository, number).await?);
        if pull.state != PullState::Open {
            return Ok(Checks {
                pull,
                checks: Vec::new(),
            });
        }
        let mut checks = self.checks_of_commit(repository, &pull.commit).await?;

        // A run that is still queued has no time of its own, so its commit's stands in.
        if checks
            .iter()
            .any(|check| !check.is_finished && check.since.is_none())
        {
            let path = format!("/repos/{repository}/git/commits/{}", pull.commit);
            let commit: GitCommit = self.api.on(repository).get(&path).await?;
            let committed = unix_seconds(&commit.committer.date);
            for check in &mut checks {
                check.since = check.since.or(committed);
            }
        }
        Ok(Checks { pull, checks })
    }

    async fn checks_of_commit(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<Vec<Check>, Setback> {
        let api = self.api.on(repository);
        let mut checks = Vec::new();

        let add_runs = |page: CheckRuns| {
            let secrets = self.secrets();
            for run in page.check_runs {
                checks.push(Check::from_run(run, &secrets));
            }
        };
        let path = format!("/repos/{repository}/commits/{commit}/check-runs");
        api.for_each_page(&path, &[FULL_PAGES], add_runs).await?;

        // The combined state is not used: it is `pending` for a commit that has no statuses.
        let add_statuses = |page: CombinedStatus| {
            let secrets = self.secrets();
            for status in page.statuses {
                checks.push(Check::from_status(status, &secrets));
            }
        };
        let path = format!("/repos/{repository}/commits/{commit}/status");
        api.for_each_page(&path, &[FULL_PAGES], add_statuses)
            .await?;
        Ok(checks)
    }

    /// Gets what a check run reported, with the end of its log.
    pub async fn check_details(
        &self,
        repository: &Repository,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        let api = self.api.on(repository);
        let path = format!("/repos/{repository}/check-runs/{run_id}");
        let run: CheckRun = api.get(&path).await?;

        let mut annotations = AnnotationLines::default();
        let add = |page: Vec<Annotation>| annotations.add(page, &self.secrets());
        api.for_each_page(&format!("{path}/annotations"), &[FULL_PAGES], add)
            .await?;

        let app = run.app.and_then(|app| app.slug);
        let log_tail = if app.as_deref() == Some("github-actions") {
            // A job has the ID of its check run. The permission to read its log is optional.
            match self.log_tail(repository, run_id).await {
                Ok(tail) => tail,
                Err(setback) if is_rate_limit(&setback) => return Err(setback),
                Err(setback) => format!("(the log cannot be read: {setback})"),
            }
        } else {
            "(this check does not keep its log on GitHub)".into()
        };

        let secrets = self.secrets();
        let summary = run.output.summary.unwrap_or_default();
        let text = run.output.text.unwrap_or_default();
        Ok(CheckDetails {
            summary: excerpt(&summary, MAX_TEXT_BYTES, &secrets),
            text: excerpt(&text, MAX_TEXT_BYTES, &secrets),
            annotations: annotations.most_important(),
            log_tail,
        })
    }

    async fn log_tail(&self, repository: &Repository, job_id: u64) -> Result<String, Setback> {
        let path = format!("/repos/{repository}/actions/jobs/{job_id}/logs");
        let mut log = self.api.on(repository).download(&path).await?;
        let mut tail = Tail::default();
        let mut bytes_read = 0;
        while let Some(chunk) = log.chunk().await.map_err(no_usable_answer)? {
            tail.push(&chunk);
            bytes_read += chunk.len();
            if bytes_read > MAX_LOG_BYTES {
                let megabytes = MAX_LOG_BYTES >> 20;
                return Err(CallError::Failed(format!("it has more than {megabytes} MB")).into());
            }
        }
        let masked = self.secrets().mask(&tail.into_text());
        Ok(last_bytes(&masked, LOG_TAIL_BYTES).to_owned())
    }
}

/// A check run's annotations as text, with the failures apart from the rest.
#[derive(Default)]
struct AnnotationLines {
    failures: Vec<String>,
    others: Vec<String>,
}

impl AnnotationLines {
    fn add(&mut self, annotations: Vec<Annotation>, secrets: &Secrets) {
        for annotation in annotations {
            let message = annotation.message.unwrap_or_default();
            let line = format!("{}:{}: {message}", annotation.path, annotation.start_line);
            let line = excerpt(&line, MAX_ANNOTATION_BYTES, secrets);
            if annotation.annotation_level == Some(AnnotationLevel::Failure) {
                self.failures.push(line);
            } else {
                self.others.push(line);
            }
        }
    }

    fn most_important(self) -> Vec<String> {
        let lines = self.failures.into_iter().chain(self.others);
        lines.take(MAX_ANNOTATIONS).collect()
    }
}

/// Masks a text and then shortens it. In the other order, half a secret would not be found.
fn excerpt(text: &str, max_bytes: usize, secrets: &Secrets) -> String {
    shorten(&secrets.mask(text), max_bytes)
}

fn unix_seconds(time: &str) -> Option<u64> {
    let parsed = chrono::DateTime::parse_from_rfc3339(time).ok()?;
    parsed.timestamp().try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_runs_state_is_its_conclusion_once_it_has_one() {
        for (status, conclusion, expected) in [
            ("queued", None, "queued"),
            ("completed", Some("startup_failure"), "startup_failure"),
        ] {
            let reply = json!({
                "id": 1, "name": "test", "status": status, "conclusion": conclusion, "output": {},
            });
            let run = serde_json::from_value(reply).unwrap();
            assert_eq!(Check::from_run(run, &Secrets::default()).state, expected);
        }
    }

    #[test]
    fn a_failure_is_kept_before_any_number_of_warnings() {
        let annotation = |annotation_level, message: &str| Annotation {
            path: "a.js".into(),
            start_line: 3,
            message: Some(message.into()),
            annotation_level: Some(annotation_level),
        };
        let mut lines = AnnotationLines::default();
        for _ in 0..MAX_ANNOTATIONS {
            lines.add(
                vec![annotation(AnnotationLevel::Minor, "unused")],
                &Secrets::default(),
            );
        }
        lines.add(
            vec![annotation(AnnotationLevel::Failure, "broken")],
            &Secrets::default(),
        );
        let kept = lines.most_important();
        assert_eq!(kept.len(), MAX_ANNOTATIONS);
        assert_eq!(kept[0], "a.js:3: broken");
    }

    #[test]
    fn a_secret_at_the_cut_leaves_nothing_behind() {
        let secrets = Secrets::new(["0123456789abcdef".to_owned()]);
        assert_eq!(excerpt("key 0123456789abcdef", 10, &secrets), "key ***");
    }
}
