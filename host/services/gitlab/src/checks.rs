//! What CI says of a commit: the jobs of its pipelines, and the statuses that others have set.

use airlock_hosting::api::{encode, unless_missing};
use airlock_hosting::{
    Check, CheckDetails, Ci, MAX_LABEL_BYTES, Pull, Reading, Source, excerpt, unix_seconds,
};
use airlock_types::{Repository, Secrets, Setback};
use async_trait::async_trait;

use crate::replies::{ComparedCommit, Job, Pipeline};
use crate::{FULL_PAGES, GitLab, route};

impl Job {
    fn into_check(self, secrets: &Secrets) -> Check {
        let state = match self.status.as_str() {
            "success" => "success",
            "failed" | "canceled" if self.allow_failure => "neutral",
            "failed" => "failure",
            "canceled" => "cancelled",
            // One that holds the rest up shows in its pipeline's status.
            "skipped" | "manual" => "skipped",
            "pending" => "queued",
            // It may be waiting for an earlier stage, which is not the lack of a runner.
            _ => "in_progress",
        };
        let description = self.description.or(self.failure_reason).unwrap_or_default();
        Check {
            run_id: Some(self.id),
            name: excerpt(&self.name, MAX_LABEL_BYTES, secrets),
            state: state.to_owned(),
            is_finished: !matches!(state, "queued" | "in_progress"),
            since: self.created_at.as_deref().and_then(unix_seconds),
            description: excerpt(&description, MAX_LABEL_BYTES, secrets),
        }
    }
}

impl Pipeline {
    /// Tells whether it ran on the merge of a request's head with its base, and not on the head.
    fn is_of_merge(&self) -> bool {
        self.reference.starts_with("refs/merge-requests/") && !self.reference.ends_with("/head")
    }

    /// Describes a pipeline that its jobs do not speak for.
    fn to_check(&self, jobs: &[Check]) -> Option<Check> {
        let has_job = |state| jobs.iter().any(|job| job.state == state);
        let state = match self.status.as_str() {
            "success" | "skipped" => return None,
            "canceled" if has_job("cancelled") => return None,
            "canceled" => "cancelled",
            "failed" if has_job("failure") => return None,
            // That is how one whose file is wrong ends.
            "failed" if jobs.is_empty() => "startup_failure",
            // A pipeline that it started has failed.
            "failed" => "failure",
            "manual" => "action_required",
            "pending" => "pending",
            _ => "in_progress",
        };
        Some(Check {
            run_id: None,
            name: "pipeline".into(),
            state: state.to_owned(),
            is_finished: !matches!(state, "pending" | "in_progress"),
            since: self.created_at.as_deref().and_then(unix_seconds),
            description: String::new(),
        })
    }
}

impl GitLab {
    /// Tells whether a pipeline is a commit's own. Just after a push, it is still the one before.
    async fn has_run_on(
        &self,
        repository: &Repository,
        pipeline: &Pipeline,
        commit: &str,
    ) -> Result<bool, Setback> {
        if pipeline.sha == commit || !pipeline.is_of_merge() {
            return Ok(pipeline.sha == commit);
        }
        let path = format!(
            "/projects/{}/repository/commits/{}",
            pipeline.project_id,
            encode(&pipeline.sha)
        );
        let merge: ComparedCommit = self.api.on(repository).get(&path, &[]).await?;
        Ok(merge.parent_ids.iter().any(|parent| parent == commit))
    }
}

#[async_trait]
impl Ci for GitLab {
    /// A fork's pipelines run in the fork, unless a member starts them, and one on merged results
    /// has a commit of its own. Only the merge request knows where its pipeline is.
    async fn checks(
        &self,
        repository: &Repository,
        commit: &str,
        pull: Option<&Pull>,
    ) -> Result<Reading, Setback> {
        let mut home = repository.path();
        let mut pipeline = None;
        if let Some(pull) = pull {
            if let Source::Fork(path) = &pull.source {
                home = path;
            }
            pipeline = self
                .merge_request(repository, pull.number)
                .await?
                .head_pipeline;
        }
        if let Some(found) = &pipeline
            && !self.has_run_on(repository, found, commit).await?
        {
            pipeline = None;
        }

        let api = self.api.on(repository);
        let mut jobs: Vec<Job> = Vec::new();
        if !commit.is_empty() {
            let path = format!(
                "/projects/{}/repository/commits/{commit}/statuses",
                encode(home)
            );
            jobs = api.list(&path, &[FULL_PAGES], Some).await?;
        }
        if let Some(Pipeline { id, project_id, .. }) = &pipeline {
            let path = format!("/projects/{project_id}/pipelines/{id}/jobs");
            jobs.extend(api.list(&path, &[FULL_PAGES], Some).await?);
        }
        let secrets = self.api.secrets();
        let check_of = |job: Job| job.into_check(&secrets);
        let mut checks: Vec<Check> = newest(jobs).into_iter().map(check_of).collect();
        checks.extend(pipeline.and_then(|pipeline| pipeline.to_check(&checks)));
        Ok(Reading {
            checks,
            way: "jobs and statuses",
        })
    }

    async fn check_details(
        &self,
        repository: &Repository,
        fork: Option<&Repository>,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        let mut details = CheckDetails {
            log_tail: "(this check does not keep its log on GitLab)".into(),
            ..CheckDetails::default()
        };
        for home in fork.into_iter().chain([repository]) {
            let path = route(home, &format!("/jobs/{run_id}"));
            let api = self.api.on(home);
            if let Some(job) = unless_missing(api.get::<Job>(&path, &[]).await)? {
                details.summary = job.failure_reason.unwrap_or_default();
                details.log_tail = api.log_tail(&format!("{path}/trace")).await?;
                break;
            }
        }
        Ok(details)
    }
}

/// Keeps the newest job of each name. A commit can have several pipelines.
fn newest(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.sort_by(|one, other| one.name.cmp(&other.name).then(other.id.cmp(&one.id)));
    jobs.dedup_by(|later, first| later.name == first.name);
    jobs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(id: u64, status: &str, allow_failure: bool) -> Job {
        let reply =
            json!({ "id": id, "name": "test", "status": status, "allow_failure": allow_failure });
        serde_json::from_value(reply).unwrap()
    }

    #[test]
    fn a_job_that_may_fail_turns_nothing_red() {
        let state_of = |may_fail| {
            job(1, "failed", may_fail)
                .into_check(&Secrets::default())
                .state
        };
        assert_eq!([false, true].map(state_of), ["failure", "neutral"]);
    }

    #[test]
    fn only_the_newest_job_of_a_name_counts() {
        let kept = newest(vec![job(1, "failed", false), job(2, "success", false)]);
        assert_eq!(kept.iter().map(|job| job.id).collect::<Vec<_>>(), [2]);
    }

    #[test]
    fn a_pipeline_is_a_check_unless_its_jobs_tell_how_it_ended() {
        for (status, job_status, expected) in [
            ("running", Some("success"), Some("in_progress")),
            ("manual", Some("success"), Some("action_required")),
            ("canceled", Some("success"), Some("cancelled")),
            ("failed", None, Some("startup_failure")),
            ("failed", Some("success"), Some("failure")),
            ("failed", Some("failed"), None),
            ("success", Some("success"), None),
        ] {
            let reply = json!({ "id": 1, "project_id": 1, "sha": "", "ref": "", "status": status });
            let pipeline: Pipeline = serde_json::from_value(reply).unwrap();
            let check_of = |status| job(1, status, false).into_check(&Secrets::default());
            let check = pipeline.to_check(job_status.map(check_of).as_slice());
            assert_eq!(check.map(|check| check.state).as_deref(), expected);
        }
    }
}
