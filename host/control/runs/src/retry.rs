//! A new run that takes over what an ended one got done.

use airlock_catalog::{Planner, PluginStart};
use airlock_definition::Definition;
use airlock_store::Removed;
use airlock_types::Refusal;
use airlock_types::raw_json::RawRows;
use airlock_types::rows::Selection;
use serde_json::Value;

use crate::fold::Fold;
use crate::protocol::{
    Cause, DEFINITION_WORKFLOW, DefinitionStart, Resume, Retry, RunResult, Start,
};
use crate::{Activity, Run, RunStatus, RunSummary, Runs, run_prefix};

/// How an activity ended, by its output's name.
struct Outcome {
    name: String,
    result: Option<RunResult>,
    /// Those to repeat, unless that is all of them.
    rows: Option<Vec<Value>>,
}

fn nothing_to_retry() -> Refusal {
    Refusal::Conflict(
        "nothing in it failed that a retry would mend; start a new run instead".into(),
    )
}

impl RunResult {
    /// What a cap cut would only be cut again.
    fn is_done(&self) -> bool {
        self.problems.is_empty()
            || self
                .failed_rows
                .as_ref()
                .is_some_and(|rows| rows.is_empty())
    }

    fn rows_to_repeat(&self, rows: Vec<Value>) -> Vec<Value> {
        let has_failed = |position: &u32| {
            self.failed_rows
                .as_ref()
                .is_none_or(|failed| failed.contains(position))
        };
        (0..)
            .zip(rows)
            .filter(|(position, _)| has_failed(position))
            .map(|(_, row)| row)
            .collect()
    }
}

impl Runs {
    /// Its ID comes from the ended run's, so that asking twice starts one.
    pub async fn retry(
        &self,
        planner: &Planner,
        user: &str,
        workflow_id: &str,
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
        let new_id = format!("airlock:{}:retry-{}", run.kind, run.run_id);
        let (stored, earlier) = match self.input(workflow_id, &info.first_run_id).await? {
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
                let new_id = format!("{}:manual:retry:{}", run_prefix(&workflow), run.run_id);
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
        user: &str,
        run: &RunSummary,
        start: PluginStart,
        new_id: String,
    ) -> Result<Run, Refusal> {
        let PluginStart {
            scope,
            parameters,
            rows,
            ..
        } = start;
        let rows = match self.result(&run.workflow_id, &run.run_id).await? {
            Some(result) if result.is_done() => return Err(nothing_to_retry()),
            Some(result) => result.rows_to_repeat(rows),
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

    /// The version of a stored workflow that a run was given.
    async fn planned(&self, activities: &[Activity]) -> Result<Definition, Refusal> {
        let plan = activities
            .iter()
            .find(|activity| activity.activity_type == "airlock.plan")
            .ok_or_else(nothing_to_retry)?;
        let mut input: Value = self
            .recorded(plan.input.as_ref())
            .await?
            .unwrap_or_default();
        Ok(
            serde_json::from_value(input["task"]["plan"]["definition"].take())
                .map_err(anyhow::Error::from)?,
        )
    }

    /// Keeps all that got done, up to the end of the first stage in which something did not.
    async fn resume(
        &self,
        definition: &Definition,
        mut earlier: Resume,
        activities: &[Activity],
    ) -> Result<Resume, Refusal> {
        let mut stages = Vec::new();
        for stage in definition.stages() {
            let mut outcomes = Vec::new();
            for place in stage {
                let is_its = |found: &&Activity| {
                    found.activity_id == place.id() && found.activity_type == place.activity.kind
                };
                outcomes.push(
                    self.outcome(
                        &place.activity.output,
                        activities.iter().find(is_its),
                        &mut earlier,
                    )
                    .await?,
                );
            }
            stages.push(outcomes);
        }
        let is_done = |outcome: &Outcome| outcome.result.as_ref().is_some_and(RunResult::is_done);
        let last_unfinished = stages.iter().rposition(|stage| !stage.iter().all(is_done));
        let mut resume = Resume::default();
        for (number, stage) in stages.into_iter().enumerate() {
            // Repeating only the failed rows would keep the others from the stage that has yet to see them.
            let keeps_partial = last_unfinished.is_some_and(|last| number < last);
            let mut is_whole = true;
            for Outcome { name, result, rows } in stage {
                resume.rows.extend(rows.map(|rows| (name.clone(), rows)));
                match result.filter(|result| {
                    result.is_done() || keeps_partial && result.failed_rows.is_some()
                }) {
                    Some(result) => drop(resume.done.insert(name, result)),
                    None => is_whole = false,
                }
            }
            if !is_whole {
                return Ok(resume);
            }
        }
        Err(nothing_to_retry())
    }

    async fn outcome(
        &self,
        name: &str,
        activity: Option<&Activity>,
        earlier: &mut Resume,
    ) -> Result<Outcome, Refusal> {
        let result = match earlier.done.remove(name) {
            None => self
                .recorded(activity.and_then(|activity| activity.result.as_ref()))
                .await?
                .and_then(result_in),
            done => done,
        };
        let rows = match &result {
            Some(result) if result.is_done() => None,
            Some(result) if result.failed_rows.is_some() => {
                match self
                    .recorded(activity.and_then(|activity| activity.input.as_ref()))
                    .await?
                {
                    Some(Start::Plugin(start)) => Some(result.rows_to_repeat(start.rows)),
                    _ => earlier.rows.remove(name),
                }
            }
            _ => earlier.rows.remove(name),
        };
        Ok(Outcome {
            name: name.to_owned(),
            result,
            rows,
        })
    }
}

/// Of a plugin, or of a built-in that gave no error.
fn result_in(mut recorded: Value) -> Option<RunResult> {
    let Some(reply) = recorded.get_mut("Ok") else {
        return serde_json::from_value(recorded).ok();
    };
    let dropped = serde_json::from_value(reply["dropped"].take()).unwrap_or_default();
    Some(RunResult {
        output: reply["value"].take(),
        dropped,
        ..RunResult::default()
    })
}
