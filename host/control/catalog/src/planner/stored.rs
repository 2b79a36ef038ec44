//! Stored workflows, held against the activity types that there are.

use airlock_definition::Workflow;
use airlock_protocol::Activity;
use airlock_types::Refusal;
use anyhow::Result;

use crate::Planner;

impl Planner {
    /// A mistake is an error. A type that is missing or disabled is not: it gives the reason why the
    /// workflow cannot run for now.
    pub async fn check_workflow(&self, workflow: &Workflow) -> Result<Option<String>, Refusal> {
        let (definition, mut unavailable) = (workflow.definition(), None);
        for place in definition.stages().flatten() {
            let Activity {
                kind,
                input,
                parameters,
                ..
            } = place.activity;
            let checked = match self.built_ins.get(kind) {
                Some(built_in) => built_in
                    .input()
                    .check(input.is_some())
                    .and_then(|()| built_in.check(parameters)),
                None => match self.catalog.available(kind).await {
                    Ok(contract) => contract.check_activity(place.activity, self.settings.max_rows),
                    Err(fault @ Refusal::Fault(_)) => return Err(fault),
                    Err(reason) => {
                        unavailable = unavailable.or(Some(format!("{place}: {reason}")));
                        Ok(())
                    }
                },
            };
            checked.map_err(|reason| Refusal::Invalid(format!("{place}: {reason}")))?;
        }
        Ok(unavailable)
    }
}
