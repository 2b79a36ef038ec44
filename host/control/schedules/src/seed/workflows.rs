//! Seeds the file's workflows. A stored workflow of the same name gets a new version.

use std::collections::BTreeSet;

use airlock_definition::StoredWorkflow;
use airlock_store::{Change, new_id};
use airlock_types::{Refusal, StoredWorkflowId};
use serde_json::{Value, json};

use super::{NAME_USED_TWICE, SeedMode, Seeding};
use crate::Problem;
use crate::saving::{WorkflowsById, next_version};
use crate::triggers::check_triggers;

/// A workflow of the file, with what it takes to name it in a refusal.
struct SeededWorkflow {
    id: StoredWorkflowId,
    key_in_file: String,
    label: String,
}

impl Seeding<'_> {
    pub(super) async fn add_workflows(&mut self, mode: SeedMode) -> Result<(), Refusal> {
        let file = self.file;
        let section = file.workflow_section()?;
        let mut all = self.workflows.all().await?;
        let mut names = BTreeSet::new();
        let mut seeded = Vec::new();
        for entry in file.entries(&[section.name()], file.section(section.name()))? {
            let label = label_of(entry.value);
            let path = [section.name(), &entry.key];
            let refusal = |problem: Problem| file.refusal(&path, &label, problem);

            let mut stored = file.read_workflow(section, entry.value).map_err(refusal)?;
            if !names.insert(stored.workflow.name.clone()) {
                return Err(refusal(NAME_USED_TWICE.into()));
            }
            let id = id_for(&stored.workflow.name, &all).map_err(refusal)?;
            let old = all.get(&id);
            // One that was resumed, and has not changed since, stays so.
            if mode == SeedMode::Paused && !is_stored_as(&stored, old) {
                stored.set_enabled(false);
            }
            match self
                .workflows
                .planner
                .check_workflow(&stored.workflow)
                .await
            {
                Ok(None) => {}
                Ok(Some(unavailable)) => self.seeded.paused.push(format!("{label}: {unavailable}")),
                Err(Refusal::Invalid(mistake)) => return Err(refusal(mistake.into())),
                Err(other) => return Err(other),
            }

            if is_stored_as(&stored, old) {
                self.seeded.unchanged.push(label.clone());
            } else {
                let change = Change {
                    is_new: old.is_none(),
                    ..next_version(&id, &stored)
                };
                self.add(label.clone(), change)?;
            }
            all.insert(id.clone(), stored);
            seeded.push(SeededWorkflow {
                id,
                key_in_file: entry.key,
                label,
            });
        }

        // Triggers come last, because one may name a workflow further down in the file.
        for workflow in seeded {
            if let Err(reason) = check_triggers(&workflow.id, &all) {
                let path = [section.name(), &workflow.key_in_file];
                return Err(file.refusal(&path, &workflow.label, reason));
            }
        }
        Ok(())
    }
}

fn label_of(item: &Value) -> String {
    match item.get("name") {
        Some(name) => format!("workflow {name}"),
        None => "workflow without a name".into(),
    }
}

/// Gives the ID of the stored workflow with this name, or a new ID if there is none.
fn id_for(name: &str, all: &WorkflowsById) -> Result<StoredWorkflowId, Problem> {
    let namesakes: Vec<&StoredWorkflowId> = all
        .iter()
        .filter(|(_, stored)| stored.workflow.name == name)
        .map(|(id, _)| id)
        .collect();
    match namesakes[..] {
        [] => Ok(new_id().into()),
        [id] => Ok(id.clone()),
        _ => Err("several stored workflows have its `name`; rename or delete all but one".into()),
    }
}

/// Compares two versions as the store holds them, which is without their comments.
fn is_stored_as(new: &StoredWorkflow, old: Option<&StoredWorkflow>) -> bool {
    old.is_some_and(|old| json!(old) == json!(new))
}
