//! The rules for `trigger_workflows`, whose entries are the IDs or names of other workflows.

use std::collections::HashSet;

use airlock_types::StoredWorkflowId;

use crate::saving::WorkflowsById;

/// A workflow that a chain of triggers leads to.
struct Reached<'a> {
    id: &'a StoredWorkflowId,
    /// The names along the chain, for an error's message.
    chain: String,
}

/// Drops each ID that names no workflow, as Seizu does.
///
/// Names stay, because one may be of a workflow that is yet to be saved.
pub fn drop_unknown_ids(entries: &mut Vec<String>, all: &WorkflowsById) {
    entries.retain(|entry| {
        let looks_like_id = entry.bytes().all(|byte| byte.is_ascii_digit());
        !looks_like_id || !ids_meant_by(entry, all).is_empty()
    });
}

/// Refuses an entry of `start` that fits several workflows, and any chain back to `start`.
pub fn check_triggers(start: &StoredWorkflowId, all: &WorkflowsById) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut pending = vec![Reached {
        id: start,
        chain: all[start].workflow.name.clone(),
    }];
    while let Some(reached) = pending.pop() {
        for entry in &all[reached.id].workflow.trigger_workflows {
            let triggered = ids_meant_by(entry, all);
            if triggered.len() > 1 && reached.id == start {
                return Err(format!(
                    "`trigger_workflows`: {} workflows are named {entry:?}; give the ID",
                    triggered.len()
                ));
            }
            for id in triggered {
                let chain = format!("{} -> {}", reached.chain, all[id].workflow.name);
                if id == start {
                    return Err(format!("`trigger_workflows` makes a cycle: {chain}"));
                }
                if seen.insert(id) {
                    pending.push(Reached { id, chain });
                }
            }
        }
    }
    Ok(())
}

/// Finds the workflow with this ID, or else all with this name.
fn ids_meant_by<'a>(entry: &str, all: &'a WorkflowsById) -> Vec<&'a StoredWorkflowId> {
    if let Some((id, _)) = all.get_key_value(entry) {
        return vec![id];
    }
    all.iter()
        .filter(|(_, stored)| stored.workflow.name == entry)
        .map(|(id, _)| id)
        .collect()
}
