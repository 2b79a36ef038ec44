use std::time::Duration;

use airlock_sdk::cartography::{self, ModuleRun, Synced};
use airlock_sdk::names::last_bytes;
use airlock_sdk::{Error, Input, Phase, Result, plugin, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const TIMEOUT_SETTING: &str = "CARTOGRAPHY_MODULE_TIMEOUT_SECONDS";
const ATTEMPTS_SETTING: &str = "CARTOGRAPHY_SYNC_RETRY_ATTEMPTS";
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// The modules share this for their tails, so that the output fits its default limit.
const TAIL_BYTES: usize = 500_000;

plugin! {
    run: sync,
    phases: [Phase::new("sync").grant(cartography::check_grant("*")).grant(cartography::sync_grant("*"))],
    settings: [TIMEOUT_SETTING, ATTEMPTS_SETTING],
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// In the order in which they run. List `create-indexes` first, and `analysis` last
    #[schemars(length(min = 1, max = 500))]
    module_runs: Vec<ModuleRun>,
    /// Skips the rest once a module fails
    #[serde(default)]
    stop_on_failure: bool,
    /// For each module [default: CARTOGRAPHY_MODULE_TIMEOUT_SECONDS]
    #[schemars(range(min = 1, max = 1440))]
    timeout_minutes: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// `completed`, `completed_with_errors` or `stopped_on_failure`
    status: &'static str,
    stages: Vec<Stage>,
}

#[derive(Serialize, JsonSchema)]
struct Stage {
    results: [Outcome; 1],
}

#[derive(Default, Serialize, JsonSchema)]
struct Outcome {
    module: String,
    /// `completed`, `failed` or `skipped`
    status: &'static str,
    error: Option<String>,
    /// Null if it did not start, or was killed
    exit_code: Option<i32>,
    duration_seconds: f64,
    output_tail: String,
    attempts: u64,
}

fn sync(input: Input<Parameters>) -> Result<Output> {
    let [seconds, max_attempts] = [TIMEOUT_SETTING, ATTEMPTS_SETTING].map(|name| {
        input
            .setting(name)
            .and_then(|text| text.parse().ok())
            .unwrap_or(1)
    });
    let Parameters {
        module_runs,
        stop_on_failure,
        timeout_minutes,
    } = input.parameters;
    let timeout = Duration::from_secs(timeout_minutes.map_or(seconds, |minutes| minutes * 60));
    let refusals = cartography::check(&module_runs).wait()?;
    // A module that is known to fail stops the sync before it has changed anything.
    let mut has_failed = refusals.iter().any(Option::is_some);
    let mut stages = Vec::new();
    for (run, refusal) in module_runs.iter().zip(refusals) {
        workflow::progress(stages.len(), Some(module_runs.len()), &run.module);
        let mut outcome = match refusal {
            Some(reason) => Outcome {
                status: "failed",
                error: Some(reason),
                ..Outcome::default()
            },
            None if has_failed && stop_on_failure => Outcome {
                status: "skipped",
                ..Outcome::default()
            },
            None => attempt(run, timeout, max_attempts)?,
        };
        if let Some(error) = &outcome.error {
            workflow::report_problem(format!("{}: {error}", run.module));
            has_failed = true;
        }
        outcome.output_tail =
            last_bytes(&outcome.output_tail, TAIL_BYTES / module_runs.len()).to_owned();
        stages.push(Stage {
            results: [Outcome {
                module: run.module.clone(),
                ..outcome
            }],
        });
    }
    let status = match (has_failed, stop_on_failure) {
        (false, _) => "completed",
        (true, false) => "completed_with_errors",
        (true, true) => "stopped_on_failure",
    };
    Ok(Output { status, stages })
}

/// A refusal would come again, so only the program's own failure and a lost worker are retried.
fn attempt(run: &ModuleRun, timeout: Duration, max_attempts: u64) -> Result<Outcome> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let (outcome, may_pass) = match run.sync(timeout).wait() {
            Ok(Synced {
                failure,
                exit_code,
                duration_seconds,
                output_tail,
            }) => {
                let last_line = last_bytes(
                    output_tail
                        .lines()
                        .rfind(|line| !line.trim().is_empty())
                        .unwrap_or("it printed nothing"),
                    300,
                );
                let error = failure.map(|failure| format!("{failure}: {last_line}"));
                (
                    Outcome {
                        error,
                        exit_code,
                        duration_seconds,
                        output_tail,
                        ..Outcome::default()
                    },
                    true,
                )
            }
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => (
                Outcome {
                    error: Some(error.to_string()),
                    ..Outcome::default()
                },
                matches!(error, Error::Unavailable(_)),
            ),
        };
        if outcome.error.is_none() || !may_pass || attempts >= max_attempts {
            return Ok(Outcome {
                status: if outcome.error.is_none() {
                    "completed"
                } else {
                    "failed"
                },
                attempts,
                ..outcome
            });
        }
        workflow::sleep(RETRY_PAUSE)?;
    }
}

#[cfg(test)]
mod tests {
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
}
