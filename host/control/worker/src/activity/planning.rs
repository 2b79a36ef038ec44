//! The tasks by which a definition's run reads the present.

use airlock_protocol::Answer;
use airlock_protocol::task::{MakePlan, Prepare};
use airlock_store::PluginVersion;
use airlock_types::{CallError, Refusal};
use anyhow::Result;

use super::attempt::{Attempt, AttemptEnd, Attempted, Perform};

impl Perform<MakePlan> for Attempt<'_> {
    async fn perform(&self, task: MakePlan) -> Attempted<MakePlan> {
        answer(
            self.services
                .planner
                .plan(&task.definition, &task.user)
                .await,
        )
    }
}

impl Perform<Prepare> for Attempt<'_> {
    async fn perform(&self, Prepare(request): Prepare) -> Attempted<Prepare> {
        let plugin = Some(PluginVersion {
            name: &request.pin.plugin,
            digest: &request.pin.digest,
        });
        if let Err(refusal) = self
            .services
            .rights
            .check_actor(&request.user, &[], plugin)
            .await
        {
            return answer(Err(refusal));
        }
        answer(self.services.planner.prepare(request).await)
    }
}

/// Records a refusal as the task's answer, unless it is the host's own fault.
fn answer<T>(result: Result<T, Refusal>) -> Result<AttemptEnd<Answer<T>>> {
    match result {
        Ok(value) => Ok(AttemptEnd::with(value)),
        Err(Refusal::Fault(fault)) => Err(fault),
        Err(Refusal::Denied(reason)) => Ok(AttemptEnd::failing(CallError::Denied(reason))),
        Err(refusal) => Ok(AttemptEnd::failing(CallError::Invalid(refusal.to_string()))),
    }
}
