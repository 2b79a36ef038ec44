//! A plugin's run with its code and its large values: all that a replay needs, in one file.

use airlock_protocol::{BlobReference, PluginStart, Start};
use airlock_store::Store;
use airlock_types::{Refusal, RunId, WorkflowId};
use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::history::v1::{History, HistoryEvent};

use crate::payloads::{reference_in, unpack};
use crate::{RunSummary, Runs};

/// So that, with its component, it fits what the command line reads.
const MAX_VALUE_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recording {
    pub workflow_id: WorkflowId,
    /// These two are base64: of protobuf, and of WebAssembly.
    history: String,
    component: String,
    values: Vec<(BlobReference, String)>,
}

/// What a run reads from its history: its input, and results.
fn incoming(event: &HistoryEvent) -> Option<&Payload> {
    let payloads: &Payloads = match event.attributes.as_ref()? {
        Attributes::WorkflowExecutionStartedEventAttributes(started) => started.input.as_ref()?,
        Attributes::ActivityTaskCompletedEventAttributes(completed) => completed.result.as_ref()?,
        Attributes::ChildWorkflowExecutionCompletedEventAttributes(completed) => {
            completed.result.as_ref()?
        }
        Attributes::MarkerRecordedEventAttributes(marker) => marker.details.get("result")?,
        _ => return None,
    };
    payloads.payloads.first()
}

async fn start_of(history: &History, store: &Store) -> Result<PluginStart> {
    match unpack(
        history
            .events
            .first()
            .and_then(incoming)
            .context("the history is empty")?,
        store,
    )
    .await?
    {
        Start::Plugin(start) => Ok(*start),
        _ => bail!("it is not a plugin's run"),
    }
}

impl Runs {
    /// Records a plugin's run. With no `run_id` that is the newest.
    pub async fn recording(
        &self,
        workflow_id: &WorkflowId,
        run_id: Option<&RunId>,
    ) -> Result<Recording, Refusal> {
        let run = RunSummary::from(&self.describe_run(workflow_id, run_id).await?.0);
        if run.is_definition() {
            let plugins = self
                .descendants(workflow_id, 20)
                .await?
                .into_iter()
                .map(|run| format!("\n  {}", run.workflow_id));
            return Err(Refusal::Invalid(format!(
                "that is a definition's run; replay one of its plugins:{}",
                String::from_iter(plugins)
            )));
        }
        if run.ended_at.is_none() {
            return Err(Refusal::Conflict(
                "the run has not ended; wait for it, or cancel it".into(),
            ));
        }
        let (history, mut values, mut bytes) = (
            History {
                events: self.history(workflow_id, &run.run_id).await?,
            },
            Vec::new(),
            0,
        );
        for reference in history
            .events
            .iter()
            .filter_map(incoming)
            .filter_map(reference_in)
        {
            bytes += reference.bytes;
            if bytes > MAX_VALUE_BYTES {
                return Err(Refusal::Invalid(format!(
                    "the run's values pass the limit of {} MB",
                    MAX_VALUE_BYTES >> 20
                )));
            }
            let json = String::from_utf8_lossy(&self.store.blob(&reference).await?).into_owned();
            values.push((reference, json));
        }
        let component = self
            .store
            .component(&start_of(&history, &self.store).await?.scope.digest)
            .await?;
        let [history, component] =
            [history.encode_to_vec(), component].map(|bytes| BASE64_STANDARD.encode(bytes));
        Ok(Recording {
            workflow_id: workflow_id.to_owned(),
            history,
            component,
            values,
        })
    }
}

impl Recording {
    pub fn component(&self) -> Result<Vec<u8>> {
        Ok(BASE64_STANDARD.decode(&self.component)?)
    }

    /// Puts its values into `store`, where a replay finds them.
    pub async fn unpack(&self, store: &Store) -> Result<(History, PluginStart)> {
        for (reference, json) in &self.values {
            store.put_blob(reference, json.as_bytes()).await?;
        }
        let history = History::decode(BASE64_STANDARD.decode(&self.history)?.as_slice())?;
        let start = start_of(&history, store).await?;
        Ok((history, start))
    }
}
