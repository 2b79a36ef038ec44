use airlock_sdk::cartography::Synced;
use airlock_sdk::testing::{Harness, Report};
use airlock_sdk::{Error, Result, Value, json};

use crate::plugin;

/// Refuses the module `unset`.
fn check(runs: Vec<Value>) -> Result<Vec<Option<&'static str>>> {
    let refusal = |run: &Value| (run["module"] == "unset").then_some("it lacks a token");
    Ok(runs.iter().map(refusal).collect())
}

fn exited_with(code: i32) -> Synced {
    Synced {
        failure: (code != 0).then(|| format!("it exited with {code}")),
        exit_code: Some(code),
        duration_seconds: 1.0,
        output_tail: "first\nlast\n \n".into(),
    }
}

/// Runs the plugin with these parameters. A module's name says what it does.
fn sync(parameters: Value) -> Report {
    let mut has_flaked = false;
    let sync_module = move |sync: Value| match sync["run"]["module"].as_str().unwrap() {
        "busy" => Err(Error::TimedOut("another sync runs".into())),
        "lost" => Err(Error::Unavailable("its worker died".into())),
        "broken" => Ok(exited_with(1)),
        "flaky" if !has_flaked => {
            has_flaked = true;
            Ok(exited_with(1))
        }
        _ => Ok(exited_with(0)),
    };
    Harness::new(plugin)
        .parameters(parameters)
        .on("cartography.check", check)
        .on("cartography.sync", sync_module)
        .run()
}

fn module_runs(modules: &[&str]) -> Value {
    let run = |module| json!({ "module": module });
    modules.iter().map(run).collect()
}

fn sync_all(modules: &[&str]) -> Report {
    sync(json!({ "module_runs": module_runs(modules) }))
}

fn sync_until_failure(modules: &[&str]) -> Report {
    sync(json!({ "module_runs": module_runs(modules), "stop_on_failure": true }))
}

/// Asserts the sync's status, and each module's with its attempts, such as `failed 2`.
#[track_caller]
fn assert_statuses(report: &Report, status: &str, modules: &[&str]) {
    let mut found = Vec::new();
    for stage in report.output["stages"].as_array().unwrap() {
        let result = &stage["results"][0];
        let status = result["status"].as_str().unwrap();
        found.push(format!("{status} {}", result["attempts"]));
    }
    assert_eq!(found, modules);
    assert_eq!(report.output["status"], status);
    assert_eq!(report.problems.is_empty(), status == "completed");
}

#[test]
fn a_module_that_passes_on_its_second_attempt_is_no_failure() {
    let report = sync_until_failure(&["good", "flaky", "good"]);
    let modules = ["completed 1", "completed 2", "completed 1"];
    assert_statuses(&report, "completed", &modules);
}

#[test]
fn a_failure_hides_no_other_result() {
    let report = sync_all(&["broken", "unset", "busy", "good"]);
    let modules = ["failed 2", "failed 0", "failed 1", "completed 1"];
    assert_statuses(&report, "completed_with_errors", &modules);
}

#[test]
fn a_lost_worker_is_worth_another_attempt() {
    assert_statuses(&sync_all(&["lost"]), "completed_with_errors", &["failed 2"]);
}

#[test]
fn a_sync_that_is_to_stop_skips_what_follows_a_failure() {
    let report = sync_until_failure(&["good", "broken", "good"]);
    let modules = ["completed 1", "failed 2", "skipped 0"];
    assert_statuses(&report, "stopped_on_failure", &modules);
}

#[test]
fn a_sync_that_is_to_stop_runs_nothing_if_a_module_cannot_start() {
    let report = sync_until_failure(&["good", "unset"]);
    assert_statuses(&report, "stopped_on_failure", &["skipped 0", "failed 0"]);
}

#[test]
fn a_failure_quotes_the_last_line_that_the_module_printed() {
    let report = sync_all(&["broken"]);
    assert_eq!(report.problems, ["broken: it exited with 1: last"]);
}
