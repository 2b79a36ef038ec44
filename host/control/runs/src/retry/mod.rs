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

impl Runs {
    /// Its ID comes from the ended run's, so that asking twice starts one.
    pub async fn retry(
        &self,
        planner: &Planner,
        user: &Actor,
        workflow_id: &WorkflowId,
    ) -> Result<Run, Refusal> {
        let info = self.describe(workflow_id).await?;
        let run = RunSummary::from(&info);
        if info.parent_execution.is_some() {
            return Err(Refusal::Invalid(format!(
                "that is part of a run; retry {}",
                self.root_of(workflow_id).await?
            )));
        }
        if run.status == RunStatus::Running {
            return Err(Refusal::Conflict("the run has not ended".into()));
        }
        let new_id = format!("airlock:{}:retry-{}", run.kind, run.run_id).into();
        let first_run = info.first_run_id.as_str().into();
        let (stored, earlier) = match self.input(workflow_id, &first_run).await? {
            Some(Start::Plugin(start)) => {
                return self.retry_plugin(planner, user, &run, *start, new_id).await;
            }
            Some(Start::Definition(start)) => (None, Some(*start)),
            Some(Start::Stored {
                workflow, retry, ..
            }) => (Some(workflow), retry.map(|retry| retry.0)),
            Some(Start::Poll { .. }) => return Err(nothing_to_retry()),
            None => return Err(Refusal::Conflict(Removed.to_string())),
        };
        let activities =
            Fold::of(workflow_id, self.history(workflow_id, &run.run_id).await?).activities;
        let (definition, earlier) = match earlier {
            Some(start) => (start.definition, start.resume),
            None => (self.planned(&activities).await?, Resume::default()),
        };
        let start = DefinitionStart {
            user: user.to_owned(),
            resume: self.resume(&definition, earlier, &activities).await?,
            definition,
        };
        let (new_id, start) = match stored {
            Some(workflow) => {
                let new_id =
                    format!("{}:manual:retry:{}", run_prefix(&workflow), run.run_id).into();
                (
                    new_id,
                    Start::Stored {
                        workflow,
                        cause: Cause::Manual,
                        retry: Some(Box::new(Retry(start))),
                    },
                )
            }
            None => (new_id, Start::Definition(Box::new(start))),
        };
        self.start(DEFINITION_WORKFLOW, new_id, &start).await
    }

    async fn retry_plugin(
        &self,
        planner: &Planner,
        user: &Actor,
        run: &RunSummary,
        start: PluginStart,
        new_id: WorkflowId,
    ) -> Result<Run, Refusal> {
        let PluginStart {
            scope,
            parameters,
            rows,
            ..
        } = start;
        let rows = match self.result(&run.workflow_id, &run.run_id).await? {
            Some(result) if is_done(&result) => return Err(nothing_to_retry()),
            Some(result) => rows_to_repeat(&result, rows),
            None => rows,
        };
        let rows = RawRows::new(&rows).map_err(anyhow::Error::from)?;
        let rows = planner
            .components
            .contract(&scope.digest)
            .await?
            .manifest
            .rows
            .as_ref()
            .map(|_| rows);
        let parameters =
            Selection::of_whole_rows(parameters.as_object().cloned().unwrap_or_default());
        self.start_plugin_as(new_id, planner, user, &scope.plugin, parameters, rows)
            .await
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

    /// Reads how far the activity with this output got, in the ended run or in the runs that it retried.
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
