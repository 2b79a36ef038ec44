//! A run's activities and children as the API shows them, with their outcomes and previews.

use airlock_protocol::Task;
use airlock_types::{Digest, Refusal, RunId, StoredWorkflowId, WorkflowId};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::workflow::v1::PendingActivityInfo;

use crate::fold::Fold;
use crate::recorded::{Asked, Outcome, Recorded};
use crate::stored::{WorkflowRun, is_run_of, waiting_run};
use crate::{ExecutionStatus, RunSummary, Runs, no_such_run};

const PREVIEW_CHARACTERS: usize = 2048;

#[derive(Serialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    run: WorkflowRun,
    failure: Option<String>,
    activities: Vec<Activity>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Activity {
    pub activity_id: String,
    pub activity_type: String,
    pub status: ExecutionStatus,
    pub attempts: i32,
    #[schemars(with = "Option<String>")]
    pub scheduled_at: Option<DateTime<Utc>>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<DateTime<Utc>>,
    #[schemars(with = "Option<String>")]
    pub closed_at: Option<DateTime<Utc>>,
    pub failure: Option<String>,
    pub last_attempt_failure: Option<String>,
    pub input_preview: Option<String>,
    pub result_preview: Option<String>,
    /// Of the plugin that it started, if previews were asked for.
    #[serde(skip)]
    pub digest: Option<Digest>,
    #[serde(skip)]
    pub(crate) recorded: Recorded,
}

impl Runs {
    /// Previews show rows, so they are only for those who may write the query that gets them.
    pub async fn detail(
        &self,
        workflow: &StoredWorkflowId,
        workflow_id: &WorkflowId,
        run_id: &RunId,
        with_previews: bool,
    ) -> Result<RunDetail, Refusal> {
        if !is_run_of(workflow, workflow_id) {
            return Err(no_such_run(workflow_id));
        }
        let (info, pending) = self.describe_run(workflow_id, Some(run_id)).await?;
        let (activities, failure) = self
            .fold(
                workflow_id,
                self.history(workflow_id, run_id).await?,
                pending,
                with_previews,
            )
            .await;
        let run = WorkflowRun::new(&info, waiting_run(&self.store, workflow).await?.as_ref());
        Ok(RunDetail {
            run,
            failure,
            activities,
        })
    }

    /// All of a definition's activities, or the newest calls of a plugin. Says too whether there are earlier ones.
    pub async fn activities(
        &self,
        run: &RunSummary,
        with_previews: bool,
    ) -> Result<(Vec<Activity>, bool), Refusal> {
        let RunSummary {
            workflow_id,
            run_id,
            ..
        } = run;
        let events = async {
            if run.is_definition() {
                self.history(workflow_id, run_id).await
            } else {
                self.newest_events(workflow_id, run_id).await
            }
        };
        let (events, (_, pending)) =
            tokio::try_join!(events, self.describe_run(workflow_id, Some(run_id)))?;
        let is_cut = events.first().is_some_and(|event| event.event_id > 4);
        Ok((
            self.fold(workflow_id, events, pending, with_previews)
                .await
                .0,
            is_cut,
        ))
    }

    /// Also gives the run's failure.
    async fn fold(
        &self,
        workflow_id: &WorkflowId,
        events: Vec<HistoryEvent>,
        pending: Vec<PendingActivityInfo>,
        with_previews: bool,
    ) -> (Vec<Activity>, Option<String>) {
        let mut fold = Fold::of(workflow_id, events);
        pending
            .into_iter()
            .for_each(|activity| fold.apply_pending(activity));

        let Fold {
            mut activities,
            failure,
            ..
        } = fold;
        // The host's own steps are left out, but for a plugin's that failed before there was a child.
        activities.retain(|activity| {
            !Task::is_hosts_own(&activity.activity_type)
                || activity.activity_id.starts_with("stage:")
        });
        // A value that retention has removed is shown as no value.
        for activity in &mut activities {
            if let Ok(Some(outcome)) = activity.recorded.outcome(&self.store).await {
                activity.show_outcome(outcome, with_previews);
            }
            if with_previews && let Ok(Some(asked)) = activity.recorded.asked(&self.store).await {
                activity.show_input(asked);
            }
        }
        (activities, failure)
    }
}

impl Activity {
    fn show_outcome(&mut self, outcome: Outcome, with_preview: bool) {
        let result = match outcome {
            Outcome::Completed(result) => result,
            Outcome::Failed(error) => {
                self.status = ExecutionStatus::Failed;
                self.failure = Some(error.to_string());
                return;
            }
        };
        let errors: Vec<_> = result.errors().map(String::as_str).collect();
        if !errors.is_empty() {
            self.status = ExecutionStatus::CompletedWithErrors;
            self.failure = Some(errors.join("\n"));
        }
        self.result_preview = with_preview.then(|| preview(&result.output));
    }

    /// Shows what was asked, without the host's stamp and scope around it.
    fn show_input(&mut self, asked: Asked) {
        let arguments = match asked {
            Asked::Plugin(start) => {
                self.digest = Some(start.scope.digest);
                json!({ "parameters": start.parameters, "rows": start.rows })
            }
            Asked::Task(task) => match *task {
                Task::BuiltIn(task) => json!(task.call),
                Task::Call(task) => task.call.arguments,
                _ => Value::Null,
            },
        };
        self.input_preview = Some(preview(&arguments));
    }
}

fn preview(value: &Value) -> String {
    let text = value.to_string();
    text.char_indices()
        .nth(PREVIEW_CHARACTERS)
        .map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
