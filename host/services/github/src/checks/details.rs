//! What one check run reported, with the end of its log.

use airlock_hosting::api::unless_denied;
use airlock_hosting::{CheckDetails, excerpt};
use airlock_types::{Repository, Secrets, Setback};

use crate::replies::{Annotation, AnnotationLevel, CheckRun};
use crate::{FULL_PAGES, GitHub, route};

const MAX_TEXT_BYTES: usize = 2000;
const MAX_ANNOTATIONS: usize = 20;
const MAX_ANNOTATION_BYTES: usize = 500;

impl GitHub {
    /// Gets what a check run reported, with the end of its log.
    pub(super) async fn details_of_run(
        &self,
        repository: &Repository,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        let api = self.api.on(repository);
        let path = route(repository, &format!("/check-runs/{run_id}"));
        // A job has the ID of its check run.
        let log_path = route(repository, &format!("/actions/jobs/{run_id}/logs"));
        let secrets = self.api.secrets();
        let Some(run) = unless_denied(api.get::<CheckRun>(&path, &[]).await)? else {
            // Such a token has the ID from a workflow's jobs.
            return Ok(CheckDetails {
                log_tail: api.log_tail(&log_path).await?,
                ..CheckDetails::default()
            });
        };

        let mut annotations = AnnotationLines::default();
        let add = |page: Vec<Annotation>| annotations.add(page, &secrets);
        api.for_each_page(&format!("{path}/annotations"), &[FULL_PAGES], add)
            .await?;

        let app = run.app.and_then(|app| app.slug);
        let log_tail = if app.as_deref() == Some("github-actions") {
            api.log_tail(&log_path).await?
        } else {
            "(this check does not keep its log on GitHub)".into()
        };

        let summary = run.output.summary.unwrap_or_default();
        let text = run.output.text.unwrap_or_default();
        Ok(CheckDetails {
            summary: excerpt(&summary, MAX_TEXT_BYTES, &secrets),
            text: excerpt(&text, MAX_TEXT_BYTES, &secrets),
            annotations: annotations.most_important(),
            log_tail,
        })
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
