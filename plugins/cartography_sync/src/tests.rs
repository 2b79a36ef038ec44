use airlock_sdk::testing::Harness;
use airlock_sdk::{Value, json};

use super::*;

/// The sync's status, and each module's with its attempts. A module's name says what it does.
fn statuses(modules: &str, stop_on_failure: bool) -> String {
    let check = |runs: Vec<Value>| {
        Ok(Vec::from_iter(runs.iter().map(|run| {
            (run["module"] == "unset").then_some("it lacks a token")
        })))
    };
    let mut has_flaked = false;
    let sync = move |sync: Value| {
        let fails = match sync["run"]["module"].as_str().unwrap() {
            "busy" => return Err(Error::TimedOut("another sync runs".into())),
            "flaky" => !std::mem::replace(&mut has_flaked, true),
            name => name == "broken",
        };
        Ok(Synced {
            failure: fails.then(|| "it exited with 1".into()),
            exit_code: Some(fails.into()),
            duration_seconds: 1.0,
            output_tail: String::new(),
        })
    };
    let runs = Vec::from_iter(modules.split(' ').map(|module| json!({ "module": module })));
    let harness = Harness::new(plugin)
        .parameters(json!({ "module_runs": runs, "stop_on_failure": stop_on_failure }));
    let report = harness
        .on("cartography.check", check)
        .on("cartography.sync", sync)
        .run();
    assert_eq!(
        report.problems.is_empty(),
        report.output["status"] == "completed"
    );
    let results = report.output["stages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stage| &stage["results"][0]);
    format!(
        "{}:{}",
        report.output["status"],
        String::from_iter(
            results.map(|result| format!(" {}{}", result["status"], result["attempts"]))
        )
    )
    .replace('"', "")
}

#[test]
fn a_failure_hides_no_other_result_unless_the_sync_is_to_stop() {
    assert_eq!(
        statuses("good flaky good", true),
        "completed: completed1 completed2 completed1"
    );
    assert_eq!(
        statuses("broken unset busy good", false),
        "completed_with_errors: failed2 failed0 failed1 completed1"
    );
    assert_eq!(
        statuses("good broken good", true),
        "stopped_on_failure: completed1 failed2 skipped0"
    );
    assert_eq!(
        statuses("good unset", true),
        "stopped_on_failure: skipped0 failed0"
    );
}
