//! A run's activities and children as the API shows them, with their outcomes and previews.

use airlock_types::{CallError, Digest, Refusal};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::workflow::v1::PendingActivityInfo;

use crate::fold::Fold;
use crate::payloads::unpack;
use crate::stored::{WorkflowRun, is_run_of, waiting_run};
use crate::{RunSummary, Runs, no_such_run};

const PREVIEW_CHARACTERS: usize = 2048;

#[derive(Serialize)]
pub struct RunDetail {
    #[serde(flatten)]
    run: WorkflowRun,
    failure: Option<String>,
    activities: Vec<Activity>,
}

#[derive(Default, Serialize)]
pub struct Activity {
    pub activity_id: String,
    pub activity_type: String,
    pub status: &'static str,
    pub attempts: i32,
    pub scheduled_at: Option<DateTime<Utc>>,
    pub started_at: Option<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
    pub failure: Option<String>,
    pub last_attempt_failure: Option<String>,
    pub input_preview: Option<String>,
    pub result_preview: Option<String>,
    /// Of the plugin that it started, if previews were asked for.
    #[serde(skip)]
    pub digest: Option<Digest>,
    #[serde(skip)]
    pub(crate) input: Option<Payload>,
    #[serde(skip)]
    pub(crate) result: Option<Payload>,
}

impl Runs {
    /// Previews show rows, so they are only for those who may write the query that gets them.
    pub async fn detail(
        &self,
        workflow: &str,
        workflow_id: &str,
        run_id: &str,
        with_previews: bool,
    ) -> Result<RunDetail, Refusal> {
        if !is_run_of(workflow, workflow_id) {
            return Err(no_such_run(workflow_id));
        }
        let (info, pending) = self.describe_run(workflow_id, run_id).await?;
        let (activities, failure) = self
            .fold(
                workflow_id,
                self.history(workflow_id, run_id).await?,
                pending,
                with_previews,
            )
            .await;
        let run = WorkflowRun::new(&info, waiting_run(&self.store, workflow).await?.as_deref());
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
            tokio::try_join!(events, self.describe_run(workflow_id, run_id))?;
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
        workflow_id: &str,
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
            !activity.activity_type.starts_with("airlock.")
                || activity.activity_id.starts_with("stage:")
        });
        for activity in &mut activities {
            if let Some(result) = self.read(activity.result.take()).await {
                let output = activity.judge(result);
                activity.result_preview = output
                    .filter(|_| with_previews)
                    .map(|output| preview(&output));
            }
            if let Some(input) = self
                .read(activity.input.take().filter(|_| with_previews))
                .await
            {
                activity.digest = input["plugin"]["scope"]["digest"]
                    .as_str()
                    .map(|digest| Digest(digest.into()));
                activity.input_preview = Some(preview(&arguments_in(input)));
            }
        }
        (activities, failure)
    }

    /// None too for a value that retention has removed.
    async fn read(&self, payload: Option<Payload>) -> Option<Value> {
        unpack(&payload?, &self.store).await.ok()
    }
}

impl Activity {
    /// To Temporal, a denial or a query's error is a result like any other. Gives the output.
    fn judge(&mut self, mut result: Value) -> Option<Value> {
        if let Ok(error) = serde_json::from_value::<CallError>(result["Err"].take()) {
            (self.status, self.failure) = ("failed", Some(error.to_string()));
            return None;
        }
        let (mut body, output) = if result["Ok"].is_object() {
            (result["Ok"].take(), "value")
        } else {
            (result, "output")
        };
        let errors = Vec::from_iter(
            ["problems", "dropped"]
                .iter()
                .filter_map(|key| body[key].as_array())
                .flatten()
                .filter_map(Value::as_str),
        );
        if !errors.is_empty() {
            (self.status, self.failure) = ("completed_with_errors", Some(errors.join("\n")));
        }
        Some(body[output].take())
    }
}

/// What was asked, without the host's stamp and scope around it.
fn arguments_in(mut input: Value) -> Value {
    if let Some(start) = input.get_mut("plugin") {
        return serde_json::json!({ "parameters": start["parameters"].take(), "rows": start["rows"].take() });
    }
    let call = ["/task/built_in/call", "/task/call/call/arguments"]
        .iter()
        .find_map(|path| input.pointer_mut(path).map(Value::take));
    call.unwrap_or_default()
}

fn preview(value: &Value) -> String {
    let text = value.to_string();
    text.char_indices()
        .nth(PREVIEW_CHARACTERS)
        .map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
