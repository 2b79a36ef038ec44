//! Stored workflows, held against the activity types that there are.

use airlock_definition::Workflow;
use airlock_types::Refusal;

use super::check_built_in;
use crate::Planner;

impl Planner {
    /// Checks a workflow, and gives the reason if it cannot run for now.
    ///
    /// A mistake is a refusal. A type that is missing or disabled is not, as it may come back.
    pub async fn check_workflow(&self, workflow: &Workflow) -> Result<Option<String>, Refusal> {
        let definition = workflow.definition();
        let mut unavailable = None;
        for place in definition.stages().flatten() {
            let activity = place.activity;
            let invalid = |reason| Refusal::Invalid(format!("{place}: {reason}"));
            if let Some(built_in) = self.built_in(&activity.kind).await? {
                check_built_in(built_in, activity).map_err(invalid)?;
                continue;
            }
            match self.catalog.available(&activity.kind).await {
                Ok(contract) => contract
                    .check_activity(activity, self.settings.max_rows)
                    .map_err(invalid)?,
                Err(fault @ Refusal::Fault(_)) => return Err(fault),
                Err(reason) => {
                    unavailable.get_or_insert_with(|| format!("{place}: {reason}"));
                }
            }
        }
        Ok(unavailable)
    }
}
