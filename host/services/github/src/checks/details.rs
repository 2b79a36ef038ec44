//! What one check run reported, with the end of its log.

use airlock_machines::Tail;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Repository, Secrets, Setback};

use super::{excerpt, unless_denied};
use crate::GitHub;
use crate::api::FULL_PAGES;
use crate::failure::{is_rate_limit, no_usable_answer};
use crate::replies::{Annotation, AnnotationLevel, CheckRun};

const MAX_TEXT_BYTES: usize = 2000;
const MAX_ANNOTATIONS: usize = 20;
const MAX_ANNOTATION_BYTES: usize = 500;
const MAX_LOG_BYTES: usize = 512 << 20;
const LOG_TAIL_BYTES: usize = 8000;

/// What a check run reported.
#[derive(Default)]
pub struct CheckDetails {
    pub summary: String,
    pub text: String,
    /// Each is `path:line: message`. The failures come first.
    pub annotations: Vec<String>,
    /// The end of its job's log, or why there is none.
    pub log_tail: String,
}

impl GitHub {
    /// Gets what a check run reported, with the end of its log.
    pub async fn check_details(
        &self,
        repository: &Repository,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        let api = self.api.on(repository);
        let path = format!("/repos/{repository}/check-runs/{run_id}");
        let Some(run) = unless_denied(api.get::<CheckRun>(&path).await)? else {
            // Such a token has the ID from a workflow's jobs.
            return Ok(CheckDetails {
                log_tail: self.log_tail_or_reason(repository, run_id).await?,
                ..CheckDetails::default()
            });
        };

        let mut annotations = AnnotationLines::default();
        let add = |page: Vec<Annotation>| annotations.add(page, &self.secrets());
        api.for_each_page(&format!("{path}/annotations"), &[FULL_PAGES], add)
            .await?;

        let app = run.app.and_then(|app| app.slug);
        let log_tail = if app.as_deref() == Some("github-actions") {
            self.log_tail_or_reason(repository, run_id).await?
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

    /// A job has the ID of its check run. A log that cannot be read fails nothing.
    async fn log_tail_or_reason(
        &self,
        repository: &Repository,
        job_id: u64,
    ) -> Result<String, Setback> {
        match self.log_tail(repository, job_id).await {
            Err(setback) if !is_rate_limit(&setback) => {
                Ok(format!("(the log cannot be read: {setback})"))
            }
            read => read,
        }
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
