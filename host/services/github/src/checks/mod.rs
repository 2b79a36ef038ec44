//! What CI says of a commit.
//!
//! Check runs and commit statuses do not tell it all. A workflow that is queued, awaits approval or
//! failed at its start has none, so workflow runs are read too.

mod details;
mod newest;

use airlock_hosting::api::{is_denial, unless_denied};
use airlock_hosting::{
    Check, CheckDetails, Ci, MAX_LABEL_BYTES, Pull, Reading, excerpt, unix_seconds,
};
use airlock_types::{CallError, Repository, Secrets, Setback};
use async_trait::async_trait;

use crate::replies::{
    CheckRun, CheckRuns, CombinedStatus, CommitStatus, GitCommit, Jobs, WorkflowRun, WorkflowRuns,
};
use crate::{FULL_PAGES, GitHub, route};
use newest::{newest_runs, newest_workflows};

fn check_of_run(run: CheckRun, secrets: &Secrets) -> Check {
    let created = run.created_at.as_deref().and_then(unix_seconds);
    let started = run.started_at.as_deref().and_then(unix_seconds);
    let title = run.output.title.unwrap_or_default();
    Check {
        run_id: Some(run.id),
        name: excerpt(&run.name, MAX_LABEL_BYTES, secrets),
        is_finished: run.status == "completed",
        state: run.conclusion.unwrap_or(run.status),
        since: created.or(started),
        description: excerpt(&title, MAX_LABEL_BYTES, secrets),
    }
}

fn check_of_status(status: CommitStatus, secrets: &Secrets) -> Check {
    let description = status.description.unwrap_or_default();
    Check {
        run_id: None,
        name: excerpt(&status.context, MAX_LABEL_BYTES, secrets),
        is_finished: status.state != "pending",
        state: status.state,
        since: unix_seconds(&status.updated_at),
        description: excerpt(&description, MAX_LABEL_BYTES, secrets),
    }
}

/// Describes a workflow that its jobs do not speak for: one that is not over, or had none.
fn check_of_workflow(workflow: &WorkflowRun, has_jobs: bool, secrets: &Secrets) -> Option<Check> {
    let state = match (workflow.conclusion.as_deref(), workflow.status.as_deref()) {
        (Some(state @ ("action_required" | "startup_failure")), _) => state,
        // That is how a workflow whose file is wrong ends.
        (Some("failure"), _) if !has_jobs => "startup_failure",
        (Some(_), _) | (None, Some("completed")) => return None,
        // `pending` is a commit status's word, which a watch gives up on in time.
        (None, Some("pending") | None) => "queued",
        (None, Some(status)) => status,
    };
    let name = format!("workflow {}", workflow.name.as_deref().unwrap_or_default());
    Some(Check {
        run_id: None,
        name: excerpt(&name, MAX_LABEL_BYTES, secrets),
        is_finished: workflow.conclusion.is_some(),
        state: state.to_owned(),
        since: unix_seconds(&workflow.created_at),
        description: String::new(),
    })
}

/// Stands for the workflows if the token may not list them, so that their lack is not silent.
fn unreadable_workflows() -> Check {
    Check {
        run_id: None,
        name: "workflows, for which the token lacks `Actions: read`".into(),
        state: "stale".into(),
        is_finished: true,
        since: None,
        description: String::new(),
    }
}

#[async_trait]
impl Ci for GitHub {
    async fn checks(
        &self,
        repository: &Repository,
        commit: &str,
        _: Option<&Pull>,
    ) -> Result<Reading, Setback> {
        let mut reading = self.read_checks(repository, commit).await?;
        // A run that is still queued has no time of its own, so its commit's stands in.
        let is_timeless = |check: &Check| !check.is_finished && check.since.is_none();
        if reading.checks.iter().any(is_timeless) {
            let path = route(repository, &format!("/git/commits/{commit}"));
            let found: GitCommit = self.api.on(repository).get(&path, &[]).await?;
            let committed = unix_seconds(&found.committer.date);
            for check in &mut reading.checks {
                check.since = check.since.or(committed);
            }
        }
        Ok(reading)
    }

    async fn check_details(
        &self,
        repository: &Repository,
        _: Option<&Repository>,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        self.details_of_run(repository, run_id).await
    }
}

impl GitHub {
    async fn read_checks(&self, repository: &Repository, commit: &str) -> Result<Reading, Setback> {
        let workflows = unless_denied(self.workflow_runs(repository, commit).await)?;
        let mut way = "check runs, workflow runs and statuses";
        let runs = match (self.check_runs(repository, commit).await, &workflows) {
            // A fine-grained token has no permission for the checks of a private repository.
            (Err(setback), Some(workflows)) if is_denial(&setback) => {
                way = "workflow runs, their jobs and statuses, but not other apps' checks";
                self.jobs_of(repository, &newest_workflows(workflows))
                    .await?
            }
            (runs, _) => runs?,
        };
        let secrets = self.api.secrets();
        let mut checks = Vec::new();
        if workflows.is_none() {
            way = "check runs and statuses, but not workflow runs, which need `Actions: read`";
            checks.push(unreadable_workflows());
        }
        let workflows = workflows.unwrap_or_default();
        for workflow in newest_workflows(&workflows) {
            let has_jobs = runs
                .iter()
                .any(|run| run.suite() == workflow.check_suite_id);
            checks.extend(check_of_workflow(workflow, has_jobs, &secrets));
        }
        let runs = newest_runs(runs, &workflows).into_iter();
        checks.extend(runs.map(|run| check_of_run(run, &secrets)));

        // The combined state is not used: it is `pending` for a commit that has no statuses.
        let add_statuses = |page: CombinedStatus| {
            checks.extend(
                page.statuses
                    .into_iter()
                    .map(|status| check_of_status(status, &secrets)),
            );
        };
        let path = route(repository, &format!("/commits/{commit}/status"));
        self.api
            .on(repository)
            .for_each_page(&path, &[FULL_PAGES], add_statuses)
            .await?;
        Ok(Reading { checks, way })
    }

    async fn check_runs(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<Vec<CheckRun>, Setback> {
        let mut runs = Vec::new();
        let path = route(repository, &format!("/commits/{commit}/check-runs"));
        let add = |page: CheckRuns| runs.extend(page.check_runs);
        self.api
            .on(repository)
            .for_each_page(&path, &[FULL_PAGES], add)
            .await?;
        Ok(runs)
    }

    async fn workflow_runs(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<Vec<WorkflowRun>, Setback> {
        let mut runs = Vec::new();
        let path = route(repository, "/actions/runs");
        let add = |page: WorkflowRuns| runs.extend(page.workflow_runs);
        let query = [("head_sha", commit), FULL_PAGES];
        match self
            .api
            .on(repository)
            .for_each_page(&path, &query, add)
            .await
        {
            // A server may have no Actions at all.
            Err(setback) if matches!(setback.error, CallError::NotFound(_)) => Ok(Vec::new()),
            listed => listed.map(|()| runs),
        }
    }

    /// Lists the jobs of each workflow's latest attempt. A job is a check run, with the same ID.
    async fn jobs_of(
        &self,
        repository: &Repository,
        workflows: &[&WorkflowRun],
    ) -> Result<Vec<CheckRun>, Setback> {
        let mut runs = Vec::new();
        for workflow in workflows {
            let path = route(repository, &format!("/actions/runs/{}/jobs", workflow.id));
            let add = |page: Jobs| {
                runs.extend(
                    page.jobs
                        .into_iter()
                        .map(|job| job.in_suite(workflow.check_suite_id)),
                )
            };
            self.api
                .on(repository)
                .for_each_page(&path, &[FULL_PAGES], add)
                .await?;
        }
        Ok(runs)
    }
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
            assert_eq!(check_of_run(run, &Secrets::default()).state, expected);
        }
    }

    #[test]
    fn a_workflow_is_a_check_unless_its_jobs_tell_how_it_ended() {
        for (status, conclusion, has_jobs, expected) in [
            ("queued", None, false, Some("queued")),
            ("pending", None, false, Some("queued")),
            ("in_progress", None, true, Some("in_progress")),
            (
                "completed",
                Some("action_required"),
                false,
                Some("action_required"),
            ),
            (
                "completed",
                Some("startup_failure"),
                false,
                Some("startup_failure"),
            ),
            ("completed", Some("failure"), false, Some("startup_failure")),
            ("completed", Some("failure"), true, None),
            ("completed", Some("success"), true, None),
        ] {
            let reply = json!({
                "id": 1, "workflow_id": 1, "event": "push", "created_at": "", "status": status, "conclusion": conclusion,
            });
            let workflow = serde_json::from_value(reply).unwrap();
            let check = check_of_workflow(&workflow, has_jobs, &Secrets::default());
            assert_eq!(check.map(|check| check.state).as_deref(), expected);
        }
    }
}
