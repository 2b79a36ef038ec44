//! Runs Cartography's modules one after another, and reports how each went.

#[cfg(test)]
mod tests;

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
const LAST_LINE_BYTES: usize = 300;

plugin! {
    run: sync,
    phases: [
        Phase::new("sync")
            .grant(cartography::check_grant("*"))
            .grant(cartography::sync_grant("*")),
    ],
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
    #[schemars(with = "String")]
    status: SyncStatus,
    stages: Vec<Stage>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum SyncStatus {
    Completed,
    CompletedWithErrors,
    StoppedOnFailure,
}

#[derive(Serialize, JsonSchema)]
struct Stage {
    results: [Outcome; 1],
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    module: String,
    /// `completed`, `failed` or `skipped`
    #[schemars(with = "String")]
    status: ModuleStatus,
    error: Option<String>,
    /// Null if it did not start, or was killed
    exit_code: Option<i32>,
    duration_seconds: f64,
    output_tail: String,
    attempts: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ModuleStatus {
    Completed,
    Failed,
    Skipped,
}

fn sync(input: Input<Parameters>) -> Result<Output> {
    let runs = &input.parameters.module_runs;
    let stop_on_failure = input.parameters.stop_on_failure;
    let max_attempts = number_setting(&input, ATTEMPTS_SETTING);
    let timeout = Duration::from_secs(match input.parameters.timeout_minutes {
        Some(minutes) => minutes * 60,
        None => number_setting(&input, TIMEOUT_SETTING),
    });

    let refusals = cartography::check(runs).wait()?;
    // A module that is known to fail stops the sync before it has changed anything.
    let mut has_failed = refusals.iter().any(Option::is_some);
    let mut stages = Vec::new();
    for (run, refusal) in runs.iter().zip(refusals) {
        workflow::progress(stages.len(), Some(runs.len()), &run.module);
        let mut outcome = match refusal {
            Some(reason) => Outcome::failed(run, reason),
            None if has_failed && stop_on_failure => Outcome::blank(run, ModuleStatus::Skipped),
            None => sync_module(run, timeout, max_attempts)?,
        };
        if let Some(error) = &outcome.error {
            workflow::report_problem(format!("{}: {error}", run.module));
            has_failed = true;
        }
        let tail_bytes = TAIL_BYTES / runs.len();
        outcome.output_tail = last_bytes(&outcome.output_tail, tail_bytes).to_owned();
        stages.push(Stage { results: [outcome] });
    }

    let status = if !has_failed {
        SyncStatus::Completed
    } else if stop_on_failure {
        SyncStatus::StoppedOnFailure
    } else {
        SyncStatus::CompletedWithErrors
    };
    Ok(Output { status, stages })
}

fn number_setting(input: &Input<Parameters>, name: &str) -> u64 {
    let setting = input.setting(name);
    setting.and_then(|text| text.parse().ok()).unwrap_or(1)
}

/// Runs one module until it succeeds or has had its attempts.
fn sync_module(run: &ModuleRun, timeout: Duration, max_attempts: u64) -> Result<Outcome> {
    let mut attempts = 1;
    let mut answer = run.sync(timeout).wait();
    while is_worth_retrying(&answer) && attempts < max_attempts {
        workflow::sleep(RETRY_PAUSE)?;
        attempts += 1;
        answer = run.sync(timeout).wait();
    }
    let outcome = match answer {
        Ok(synced) => Outcome::synced(run, synced),
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => Outcome::failed(run, error.to_string()),
    };
    Ok(Outcome {
        attempts,
        ..outcome
    })
}

/// Tells whether a failure may pass. The program's own failure and a lost worker may, but a
/// refusal would come again.
fn is_worth_retrying(answer: &Result<Synced>) -> bool {
    match answer {
        Ok(synced) => synced.failure.is_some(),
        Err(error) => matches!(error, Error::Unavailable(_)),
    }
}

impl Outcome {
    /// Makes the outcome of a module that has not run.
    fn blank(run: &ModuleRun, status: ModuleStatus) -> Self {
        Self {
            module: run.module.clone(),
            status,
            error: None,
            exit_code: None,
            duration_seconds: 0.0,
            output_tail: String::new(),
            attempts: 0,
        }
    }

    fn failed(run: &ModuleRun, error: String) -> Self {
        Self {
            error: Some(error),
            ..Self::blank(run, ModuleStatus::Failed)
        }
    }

    fn synced(run: &ModuleRun, synced: Synced) -> Self {
        let verdict = match synced.failure {
            Some(failure) => {
                let last_line = last_line(&synced.output_tail);
                Self::failed(run, format!("{failure}: {last_line}"))
            }
            None => Self::blank(run, ModuleStatus::Completed),
        };
        Self {
            exit_code: synced.exit_code,
            duration_seconds: synced.duration_seconds,
            output_tail: synced.output_tail,
            ..verdict
        }
    }
}

/// Gives the end of the last line that is not blank.
fn last_line(output: &str) -> &str {
    let line = output.lines().rfind(|line| !line.trim().is_empty());
    last_bytes(line.unwrap_or("it printed nothing"), LAST_LINE_BYTES)
}
