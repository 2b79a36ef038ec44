//! What CI says of a commit. Gitea has only statuses, and its own Actions set one for each job.

use airlock_hosting::api::{unless_denied, unless_missing};
use airlock_hosting::{
    Check, CheckDetails, Ci, MAX_LABEL_BYTES, Pull, Reading, excerpt, unix_seconds,
};
use airlock_types::{Repository, Secrets, Setback};
use async_trait::async_trait;

use crate::replies::{CombinedStatus, CommitStatus, Job, Jobs, WorkflowRuns};
use crate::{FULL_PAGES, Gitea, route};

/// The description by which a job of Actions says that it is no longer waiting.
const RUNNING: &str = "Has started running";

impl CommitStatus {
    fn is_of_actions(&self) -> bool {
        self.target_url.contains("/actions/runs/")
    }

    fn has_failed(&self) -> bool {
        matches!(self.status.as_str(), "failure" | "error")
    }

    fn into_check(self, jobs: &[Job], secrets: &Secrets) -> Check {
        let is_own = |job: &&Job| self.has_failed() && job.html_url.ends_with(&self.target_url);
        let job = jobs.iter().filter(|_| self.is_of_actions()).find(is_own);
        let state = match self.status.as_str() {
            "pending" if self.is_of_actions() && self.description == RUNNING => "in_progress",
            // Gitea holds it against a merge.
            "warning" => "action_needed",
            state => state,
        };
        Check {
            run_id: job.map(|job| job.id),
            name: excerpt(&self.context, MAX_LABEL_BYTES, secrets),
            state: state.to_owned(),
            is_finished: self.status != "pending",
            since: unix_seconds(&self.updated_at),
            description: excerpt(&self.description, MAX_LABEL_BYTES, secrets),
        }
    }
}

impl Gitea {
    /// Lists a commit's jobs. Gitea shows the runs only to a repository's owners.
    async fn jobs(&self, repository: &Repository, commit: &str) -> Result<Vec<Job>, Setback> {
        let api = self.api.on(repository);
        let path = route(repository, "/actions/runs");
        let query = [("head_sha", commit), FULL_PAGES];
        let runs_of = |page: WorkflowRuns| page.workflow_runs.unwrap_or_default();
        let mut jobs = Vec::new();
        for run in api.list_unlinked(&path, &query, runs_of).await? {
            let path = route(repository, &format!("/actions/runs/{}/jobs", run.id));
            let jobs_of = |page: Jobs| page.jobs.unwrap_or_default();
            jobs.extend(api.list_unlinked(&path, &[FULL_PAGES], jobs_of).await?);
        }
        Ok(jobs)
    }
}

#[async_trait]
impl Ci for Gitea {
    async fn checks(
        &self,
        repository: &Repository,
        commit: &str,
        _: Option<&Pull>,
    ) -> Result<Reading, Setback> {
        let path = route(repository, &format!("/commits/{commit}/status"));
        let statuses_of = |page: CombinedStatus| page.statuses.unwrap_or_default();
        let api = self.api.on(repository);
        let mut statuses = api.list_unlinked(&path, &[FULL_PAGES], statuses_of).await?;

        let has_job = |is_so: fn(&CommitStatus) -> bool| {
            statuses
                .iter()
                .any(|status| status.is_of_actions() && is_so(status))
        };
        let mut jobs = Vec::new();
        if has_job(CommitStatus::has_failed) {
            let listed = unless_denied(unless_missing(self.jobs(repository, commit).await))?;
            jobs = listed.flatten().unwrap_or_default();
        }
        // A watch could not tell the job that passed from a licence bot, beside one that was skipped.
        if has_job(|status| status.status == "success") {
            statuses.retain(|status| status.status != "skipped");
        }
        let secrets = self.api.secrets();
        let check_of = |status: CommitStatus| status.into_check(&jobs, &secrets);
        Ok(Reading {
            checks: statuses.into_iter().map(check_of).collect(),
            way: "statuses",
        })
    }

    async fn check_details(
        &self,
        repository: &Repository,
        _: Option<&Repository>,
        run_id: u64,
    ) -> Result<CheckDetails, Setback> {
        let path = route(repository, &format!("/actions/jobs/{run_id}/logs"));
        Ok(CheckDetails {
            log_tail: self.api.on(repository).log_tail(&path).await?,
            ..CheckDetails::default()
        })
    }
}
