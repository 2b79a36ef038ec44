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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Makes workflows from lines of a name and what it triggers. Their IDs count from 1.
    fn workflows(lines: &[&str]) -> WorkflowsById {
        let mut all = WorkflowsById::new();
        for (id, line) in (1..).zip(lines) {
            let words: Vec<&str> = line.split(' ').collect();
            let workflow =
                json!({ "name": words[0], "stages": [], "trigger_workflows": words[1..] });
            let stored = serde_json::from_value(json!({ "workflow": workflow })).unwrap();
            all.insert(format!("{id}").into(), stored);
        }
        all
    }

    #[test]
    fn a_chain_back_to_the_start_is_spelt_out() {
        let all = workflows(&["a b", "b 3", "c a"]);
        let refusal = check_triggers(&"1".into(), &all).unwrap_err();
        assert_eq!(
            refusal,
            "`trigger_workflows` makes a cycle: a -> b -> c -> a"
        );
    }

    #[test]
    fn a_name_that_fits_several_is_refused() {
        let all = workflows(&["a twin", "twin", "twin"]);
        let refusal = check_triggers(&"1".into(), &all).unwrap_err();
        assert!(
            refusal.contains("2 workflows are named \"twin\""),
            "{refusal}"
        );
    }

    #[test]
    fn chains_that_never_return_to_the_start_pass() {
        let cases: [&[&str]; 4] = [
            &["a unsaved"],
            &["a b c", "b d", "c d", "d"],
            &["a b", "b c", "c b"],
            &["a b", "b twin", "twin", "twin"],
        ];
        for lines in cases {
            assert_eq!(
                check_triggers(&"1".into(), &workflows(lines)),
                Ok(()),
                "{lines:?}"
            );
        }
    }

    #[test]
    fn only_an_id_that_names_nothing_is_dropped() {
        let all = workflows(&["a", "2024"]);
        let mut entries = ["1", "99", "2024", "unsaved"].map(String::from).to_vec();
        drop_unknown_ids(&mut entries, &all);
        assert_eq!(entries, ["1", "2024", "unsaved"]);
    }
}
