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
        // A later stage has yet to see the rows that did not fail, so they must be kept for it.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_problem(failed_rows: Option<&[u32]>) -> RunResult {
        RunResult {
            problems: vec!["a row failed".into()],
            failed_rows: failed_rows.map(|rows| rows.iter().copied().collect()),
            ..RunResult::default()
        }
    }

    /// Reads an activity such as `a:done`.
    fn progress(written: &str) -> Progress {
        let (output, state) = written.split_once(':').unwrap();
        let cut = RunResult {
            dropped: vec!["a cap cut a row".into()],
            ..RunResult::default()
        };
        let result = match state {
            "failed" => None,
            "done" => Some(RunResult::default()),
            "cut" => Some(cut),
            "problems" => Some(with_problem(None)),
            "no-row-failed" => Some(with_problem(Some(&[]))),
            "a-row-failed" => Some(with_problem(Some(&[0]))),
            _ => panic!("no such state: {state}"),
        };
        Progress {
            output: output.to_owned(),
            result,
            rows: (state == "a-row-failed").then(|| vec![json!("the failed row")]),
        }
    }

    /// Reads stages such as `a:done b:failed | c:failed`.
    fn retry_of(stages: &str) -> Option<Resume> {
        let stage = |written: &str| written.split_whitespace().map(progress).collect();
        choose(stages.split('|').map(stage).collect())
    }

    #[test]
    fn these_runs_have_nothing_to_retry() {
        for stages in ["a:done", "a:done | b:cut", "a:no-row-failed b:done"] {
            assert!(retry_of(stages).is_none(), "{stages}");
        }
    }

    #[test]
    fn a_retry_keeps_these_outputs() {
        let table = [
            ("a:failed", ""),
            ("a:done | b:failed", "a"),
            ("a:done b:failed c:cut | d:failed", "ac"),
            ("a:problems | b:done", ""),
            ("a:problems b:done | c:failed", "b"),
            ("a:done | b:a-row-failed | c:done", "a"),
            ("a:a-row-failed | b:failed", "a"),
            ("a:a-row-failed | b:done | c:a-row-failed", "ab"),
        ];
        for (stages, kept) in table {
            let resume = retry_of(stages).unwrap();
            assert_eq!(String::from_iter(resume.done.into_keys()), kept, "{stages}");
        }
    }

    #[test]
    fn a_retry_remembers_the_failed_rows_of_these_outputs() {
        let table = [
            ("a:a-row-failed", "a"),
            ("a:problems", ""),
            // The rows wait for the retry after this one, which mends the later stage first.
            ("a:a-row-failed | b:failed", "a"),
            // Its input will be new, so its old rows mean nothing.
            ("a:problems | b:a-row-failed", ""),
        ];
        for (stages, narrowed) in table {
            let resume = retry_of(stages).unwrap();
            assert_eq!(
                String::from_iter(resume.rows.into_keys()),
                narrowed,
                "{stages}"
            );
        }
    }

    #[test]
    fn the_rows_to_repeat_are_those_named_or_else_all() {
        let table: [(Option<&[u32]>, Value); 3] = [
            (None, json!(["a", "b", "c"])),
            (Some(&[0, 2]), json!(["a", "c"])),
            (Some(&[1, 7]), json!(["b"])),
        ];
        for (failed, expected) in table {
            let rows = vec![json!("a"), json!("b"), json!("c")];
            assert_eq!(json!(rows_to_repeat(&with_problem(failed), rows)), expected);
        }
    }
}
