//! Of several runs of one check on one commit, only the newest counts.

use std::collections::HashMap;

use crate::replies::{CheckRun, WorkflowRun};

/// What the runs of one check have in common.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    app: Option<String>,
    /// Two workflows may each have a job of one name.
    workflow: Option<u64>,
    name: String,
}

/// Keeps each workflow's newest run for each event.
pub fn newest_workflows(runs: &[WorkflowRun]) -> Vec<&WorkflowRun> {
    let is_outdated = |run: &WorkflowRun| {
        let is_same =
            |other: &&WorkflowRun| other.workflow_id == run.workflow_id && other.event == run.event;
        runs.iter().filter(is_same).any(|other| other.id > run.id)
    };
    runs.iter().filter(|run| !is_outdated(run)).collect()
}

/// Keeps each check's runs in the suite of its newest. Within one suite, GitHub lists only the
/// latest attempt, so those that share a name there are different jobs.
pub fn newest_runs(mut runs: Vec<CheckRun>, workflows: &[WorkflowRun]) -> Vec<CheckRun> {
    let identity_of = |run: &CheckRun| {
        let workflow = workflows
            .iter()
            .find(|workflow| workflow.check_suite_id == run.suite());
        Identity {
            app: run.app.as_ref().and_then(|app| app.slug.clone()),
            workflow: workflow.map(|workflow| workflow.workflow_id),
            name: run.name.clone(),
        }
    };
    let mut by_age: Vec<&CheckRun> = runs.iter().collect();
    by_age.sort_by_key(|run| run.id);
    let newest_suites: HashMap<Identity, Option<u64>> = by_age
        .into_iter()
        .map(|run| (identity_of(run), run.suite()))
        .collect();
    runs.retain(|run| newest_suites[&identity_of(run)] == run.suite());
    runs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Gives the IDs that are kept of runs 1 and 2 of `test`, each in a suite of its own. Each
    /// suite is of the workflow that `workflow_ids` has for it.
    fn kept(workflow_ids: &[u64]) -> Vec<u64> {
        let run = |id| json!({ "id": id, "name": "test", "status": "completed", "check_suite": { "id": id } });
        let workflow = |(id, workflow_id): (u64, _)| json!({ "id": id, "check_suite_id": id, "workflow_id": workflow_id, "event": "push", "created_at": "" });
        let runs = serde_json::from_value(json!([run(2), run(1)])).unwrap();
        let workflows: Vec<WorkflowRun> =
            serde_json::from_value((1..).zip(workflow_ids).map(workflow).collect()).unwrap();
        newest_runs(runs, &workflows)
            .iter()
            .map(|run| run.id)
            .collect()
    }

    #[test]
    fn only_the_newer_of_two_runs_of_one_check_counts() {
        assert_eq!(kept(&[]), [2]);
        assert_eq!(kept(&[7, 7]), [2]);
    }

    #[test]
    fn a_job_of_another_workflow_hides_no_failure() {
        assert_eq!(kept(&[7, 8]), [2, 1]);
    }
}
