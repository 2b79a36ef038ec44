//! Stored workflows, held against the activity types that there are.

use airlock_definition::{Activity, StoredWorkflow, Workflow};
use airlock_store::Kind;
use airlock_types::Refusal;
use anyhow::Result;

use crate::{Catalog, Contract};

impl Catalog {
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
                None => match self.available(kind).await {
                    Ok(contract) => self
                        .check_use(&contract, &mut parameters.clone(), input.is_some())
                        .map(drop),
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

    /// The first stored workflow that would no longer fit, were `update` to serve.
    pub(crate) async fn broken_by(&self, update: &Contract) -> Result<Option<String>> {
        for document in self.store.documents(Kind::Workflow, "").await? {
            let definition = document.read::<StoredWorkflow>()?.workflow.definition();
            for place in definition
                .stages()
                .flatten()
                .filter(|place| place.activity.kind == update.manifest.name)
            {
                if let Err(reason) = self.check_use(
                    update,
                    &mut place.activity.parameters.clone(),
                    place.activity.input.is_some(),
                ) {
                    return Ok(Some(format!(
                        "the update would break the workflow {:?} ({place}: {reason})",
                        document.name
                    )));
                }
            }
        }
        Ok(None)
    }
}
