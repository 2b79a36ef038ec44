//! A new run that takes over what an ended one got done.

mod resume;

use airlock_catalog::Planner;
use airlock_protocol::labels::DEFINITION_WORKFLOW;
use airlock_protocol::task::MakePlan;
use airlock_protocol::{
    Cause, Definition, DefinitionStart, PluginStart, Resume, Retry, Start, Task,
};
use airlock_store::Removed;
use airlock_types::raw_json::RawRows;
use airlock_types::rows::Selection;
use airlock_types::{Actor, Refusal, RunStatus, WorkflowId};
use anyhow::anyhow;

use crate::fold::Fold;
use crate::history::unreadable;
use crate::recorded::{Asked, Outcome, Recorded};
use crate::{Activity, Run, RunSummary, Runs, run_prefix};
use resume::{Progress, is_done, rows_to_repeat};

fn nothing_to_retry() -> Refusal {
    Refusal::Conflict(
        "nothing in it failed that a retry would mend; start a new run instead".into(),
    )
}

fn retry_id(run: &RunSummary) -> WorkflowId {
    format!("airlock:{}:retry-{}", run.kind, run.run_id).into()
}

impl Runs {
    /// Starts the retry of an ended run. Its ID comes from that run's, so asking twice starts one.
    pub async fn retry(
        &self,
        planner: &Planner,
        user: &Actor,
        workflow_id: &WorkflowId,
    ) -> Result<Run, Refusal> {
        let described = self.describe(workflow_id, None).await?;
        let run = described.summary();
        if described.info.parent_execution.is_some() {
            let root = self.root_of(workflow_id).await?;
            return Err(Refusal::Invalid(format!(
                "that is part of a run; retry {root}"
            )));
        }
        if run.status == RunStatus::Running {
            return Err(Refusal::Conflict("the run has not ended".into()));
        }
        let first_run = described.info.first_run_id.as_str().into();
        match self.input(workflow_id, &first_run).await? {
            Some(Start::Plugin(start)) => self.retry_plugin(planner, user, &run, *start).await,
            Some(Start::Definition(earlier)) => {
                let start = self.taking_over(&run, user, Some(*earlier)).await?;
                let start = Start::Definition(Box::new(start));
                self.start(DEFINITION_WORKFLOW, retry_id(&run), &start)
                    .await
            }
            Some(Start::Stored {
                workflow, retry, ..
            }) => {
                let earlier = retry.map(|retry| retry.0);
                let start = self.taking_over(&run, user, earlier).await?;
                let new_id = format!("{}:manual:retry:{}", run_prefix(&workflow), run.run_id);
                let start = Start::Stored {
                    workflow,
                    cause: Cause::Manual,
                    retry: Some(Box::new(Retry(start))),
                };
                self.start(DEFINITION_WORKFLOW, new_id.into(), &start).await
            }
            Some(Start::Poll { .. }) => Err(nothing_to_retry()),
            None => Err(Refusal::Conflict(Removed.to_string())),
        }
    }

    async fn retry_plugin(
        &self,
        planner: &Planner,
        user: &Actor,
        run: &RunSummary,
        start: PluginStart,
    ) -> Result<Run, Refusal> {
        let repeated = match self.result(&run.workflow_id, &run.run_id).await? {
            Some(result) if is_done(&result) => return Err(nothing_to_retry()),
            Some(result) => rows_to_repeat(&result, start.rows),
            None => start.rows,
        };
        let contract = planner.components.contract(&start.scope.digest).await?;
        let mut rows = None;
        if contract.manifest.rows.is_some() {
            rows = Some(RawRows::new(&repeated).map_err(anyhow::Error::from)?);
        }
        let parameters = start.parameters.as_object().cloned().unwrap_or_default();
        let parameters = Selection::of_whole_rows(parameters);
        let name = &start.scope.plugin;
        self.start_plugin_as(retry_id(run), planner, user, name, parameters, rows)
            .await
    }

    /// Makes the start of a definition's retry.
    ///
    /// `earlier` is the ended run's own start. A stored workflow's first run has none.
    async fn taking_over(
        &self,
        run: &RunSummary,
        user: &Actor,
        earlier: Option<DefinitionStart>,
    ) -> Result<DefinitionStart, Refusal> {
        let events = self.history(&run.workflow_id, &run.run_id).await?;
        let activities = Fold::of(&run.workflow_id, events).activities;
        let mut start = match earlier {
            Some(earlier) => earlier,
            None => DefinitionStart {
                user: user.to_owned(),
                definition: self.planned(&activities).await?,
                resume: Resume::default(),
            },
        };
        start.user = user.to_owned();
        start.resume = self
            .resume(&start.definition, start.resume, &activities)
            .await?;
        Ok(start)
    }

    /// Finds the version of a stored workflow that a run was given.
    async fn planned(&self, activities: &[Activity]) -> Result<Definition, Refusal> {
        let planning = activities
            .iter()
            .find(|activity| activity.activity_type == MakePlan::NAME);
        let planning = planning.ok_or_else(nothing_to_retry)?;
        let asked = planning
            .recorded
            .asked(&self.store)
            .await
            .map_err(unreadable)?;
        if let Some(Asked::Task(task)) = asked
            && let Task::Plan(MakePlan { definition, .. }) = *task
        {
            return Ok(definition);
        }
        Err(anyhow!("the run's history does not hold its definition").into())
    }

    /// Works out what a retry takes over. `earlier` is what the ended run took over itself.
    async fn resume(
        &self,
        definition: &Definition,
        mut earlier: Resume,
        activities: &[Activity],
    ) -> Result<Resume, Refusal> {
        let mut stages = Vec::new();
        for stage in definition.stages() {
            let mut progress = Vec::new();
            for place in stage {
                let id = place.id();
                let activity = activities.iter().find(|found| {
                    found.activity_id == id && found.activity_type == place.activity.kind
                });
                let never_started = Recorded::default();
                let recorded = activity.map_or(&never_started, |activity| &activity.recorded);
                let read = self
                    .progress_of(&place.activity.output, recorded, &mut earlier)
                    .await;
                progress.push(read.map_err(unreadable)?);
            }
            stages.push(progress);
        }
        resume::choose(stages).ok_or_else(nothing_to_retry)
    }

    /// Reads how far the activity with this output got, in the ended run or in one that it retried.
    async fn progress_of(
        &self,
        output: &str,
        recorded: &Recorded,
        earlier: &mut Resume,
    ) -> anyhow::Result<Progress> {
        let mut result = earlier.done.remove(output);
        if result.is_none()
            && let Some(Outcome::Completed(own)) = recorded.outcome(&self.store).await?
        {
            result = Some(own);
        }
        let mut rows = earlier.rows.remove(output);
        if let Some(result) = &result {
            if is_done(result) {
                rows = None;
            } else if result.failed_rows.is_some()
                && let Some(Asked::Plugin(start)) = recorded.asked(&self.store).await?
            {
                rows = Some(rows_to_repeat(result, start.rows));
            }
        }
        Ok(Progress {
            output: output.to_owned(),
            result,
            rows,
        })
    }
}
