//! What a retry keeps and what it repeats, with no I/O.

use airlock_protocol::{Resume, RunResult};
use serde_json::Value;

/// How far one activity of a definition got.
pub(super) struct Progress {
    /// The name of its output.
    pub output: String,
    /// None if it failed, or never ran.
    pub result: Option<RunResult>,
    /// The rows to repeat, unless that is all of them.
    pub rows: Option<Vec<Value>>,
}

impl Progress {
    fn is_done(&self) -> bool {
        self.result.as_ref().is_some_and(is_done)
    }
}

/// Says whether a retry could not improve on a result. What a cap cut would only be cut again.
pub(super) fn is_done(result: &RunResult) -> bool {
    let no_row_failed = result
        .failed_rows
        .as_ref()
        .is_some_and(|rows| rows.is_empty());
    result.problems.is_empty() || no_row_failed
}

/// Picks the rows that a plugin has asked to have repeated, or all if it has not said.
pub(super) fn rows_to_repeat(result: &RunResult, rows: Vec<Value>) -> Vec<Value> {
    let Some(failed) = &result.failed_rows else {
        return rows;
    };
    let numbered = (0..).zip(rows);
    numbered
        .filter(|(position, _)| failed.contains(position))
        .map(|(_, row)| row)
        .collect()
}

/// Keeps all that got done, up to the end of the first stage in which something did not.
///
/// Gives None if there is nothing to repeat.
pub(super) fn choose(stages: Vec<Vec<Progress>>) -> Option<Resume> {
    let last_unfinished = stages
        .iter()
        .rposition(|stage| !stage.iter().all(Progress::is_done))?;
    let mut resume = Resume::default();
    for (number, stage) in stages.into_iter().enumerate() {
        // Repeating only the failed rows would keep the others from the stage that has yet to see them.
        let keeps_partial_results = number < last_unfinished;
        let mut is_whole = true;
        for Progress {
            output,
            result,
            rows,
        } in stage
        {
            if let Some(rows) = rows {
                resume.rows.insert(output.clone(), rows);
            }
            let is_kept = |result: &RunResult| {
                is_done(result) || (keeps_partial_results && result.failed_rows.is_some())
            };
            if let Some(result) = result.filter(is_kept) {
                resume.done.insert(output, result);
            } else {
                is_whole = false;
            }
        }
        if !is_whole {
            break;
        }
    }
    Some(resume)
}
