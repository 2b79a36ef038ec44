//! One compiled plugin: describing it, running it, and saying whose fault a trap is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use airlock_policy::Manifest;
use airlock_types::names::shorten;
use airlock_types::{CallError, Limits, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmtime::component::{Component, Linker};
use wasmtime::{Trap, WasmBacktrace};

use crate::exports::{self, DescribeError, Export};
use crate::imports::REBUILD;
use crate::meter::within_time;
use crate::{Driver, Guest, Invalid, Stop, types};

const DESCRIBE_FUEL: u64 = 200_000_000;
const MAX_PROBLEMS: usize = 100;
const MAX_PROBLEM_BYTES: usize = 2000;
const MAX_BACKTRACE_BYTES: usize = 4000;

/// A compiled and linked component.
pub struct Plugin {
    engine: wasmtime::Engine,
    export: Box<dyn Export>,
    capabilities: BTreeSet<&'static str>,
}

/// What a guest starts with.
pub struct Input {
    /// Its parameters, which fit its schema.
    pub parameters: Value,
    /// Its rows, which fit its schema.
    pub rows: Vec<Value>,
    /// The values of the settings that its manifest lists.
    pub settings: BTreeMap<String, String>,
    /// What the run that launched it passed on. A first run has none.
    pub state: Option<Value>,
    /// The numbers of the handles that it inherits.
    pub handles: Vec<u32>,
}

/// What a guest returns.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Its result.
    pub output: Value,
    /// What went wrong along the way. Any of these makes its end one with errors.
    pub problems: Vec<String>,
}

/// How a guest's run came to its end.
#[derive(Debug)]
pub enum GuestEnd {
    /// It returned an outcome.
    Returned(Outcome),
    /// It returned an error.
    Failed(CallError),
    /// It did not get to return.
    Stopped(Stop),
}

impl Plugin {
    pub(crate) fn link(
        linker: &Linker<Guest>,
        component: &Component,
        capabilities: BTreeSet<&'static str>,
    ) -> Result<Self, Invalid> {
        let version = exports::version_of(component, exports::RELEASED)?;
        let export = linker.instantiate_pre(component).and_then(version.bind);
        Ok(Self {
            engine: linker.engine().clone(),
            export: export.map_err(|error| mismatch(&error))?,
            capabilities,
        })
    }

    pub(crate) fn capabilities(&self) -> &BTreeSet<&'static str> {
        &self.capabilities
    }

    /// Asks the plugin for its manifest, with little fuel and no driver.
    pub(crate) async fn describe(&self) -> Result<Manifest, Invalid> {
        let failed = |stop: Stop| Invalid(format!("its `describe` failed: {stop}"));
        let limits = Limits {
            step_fuel: DESCRIBE_FUEL,
            ..Limits::default()
        };
        let mut store =
            Guest::store(&self.engine, None, 0, limits).map_err(|error| failed(fault(error)))?;
        let described = within_time(None, self.export.describe(&mut store)).await;
        match described.map_err(failed)? {
            Ok(manifest) => Ok(manifest),
            Err(DescribeError::Unreadable(reason)) => Err(Invalid(reason)),
            Err(DescribeError::Instantiating(error))
                if !error.is::<Stop>() && !error.is::<Trap>() =>
            {
                Err(mismatch(&error))
            }
            Err(DescribeError::Instantiating(error) | DescribeError::Calling(error)) => {
                Err(failed(blame(error, store.data())))
            }
        }
    }

    /// Runs the guest to its end. The future is pending while the guest waits for `driver`.
    pub async fn run(
        &self,
        driver: Arc<dyn Driver>,
        input: Input,
        seed: u64,
        limits: Limits,
    ) -> GuestEnd {
        let ended = self.try_to_run(driver, input, seed, limits).await;
        ended.unwrap_or_else(GuestEnd::Stopped)
    }

    async fn try_to_run(
        &self,
        driver: Arc<dyn Driver>,
        input: Input,
        seed: u64,
        limits: Limits,
    ) -> Result<GuestEnd, Stop> {
        let mut store =
            Guest::store(&self.engine, Some(driver.clone()), seed, limits).map_err(fault)?;
        let run = self.export.run(&mut store, input);
        let ran = within_time(Some(driver.as_ref()), run).await?;
        match ran.map_err(|error| blame(error, store.data()))? {
            Ok(outcome) => Ok(GuestEnd::Returned(read_outcome(outcome, limits)?)),
            Err(error) => Ok(GuestEnd::Failed(error)),
        }
    }
}

/// Checks what a guest returned against the limits, and cuts its problems to theirs.
fn read_outcome(outcome: types::Outcome, limits: Limits) -> Result<Outcome, Stop> {
    let size = outcome.output.len();
    let limit = limits.result_bytes;
    if size > limit {
        return Err(Stop::Breach(format!(
            "the output has {size} bytes; the limit is {limit} (WORKFLOW_RESULT_MAX_BYTES)"
        )));
    }
    let output = json::parse(&outcome.output)
        .map_err(|reason| Stop::Breach(format!("the output {reason}")))?;
    let shown = outcome.problems.iter().take(MAX_PROBLEMS);
    let mut problems: Vec<_> = shown
        .map(|problem| shorten(problem, MAX_PROBLEM_BYTES))
        .collect();
    if outcome.problems.len() > MAX_PROBLEMS {
        problems.push(format!(
            "and {} more",
            outcome.problems.len() - MAX_PROBLEMS
        ));
    }
    Ok(Outcome { output, problems })
}

fn mismatch(error: &wasmtime::Error) -> Invalid {
    Invalid(format!(
        "its WIT differs from this host's ({}); {REBUILD}",
        shorten(&format!("{error:#}"), 600)
    ))
}

fn fault(error: wasmtime::Error) -> Stop {
    Stop::Fault(error.into())
}

/// Says whose failure an error out of Wasmtime is, and adds what helps the plugin's author.
fn blame(error: wasmtime::Error, guest: &Guest) -> Stop {
    let backtrace = error
        .downcast_ref::<WasmBacktrace>()
        .map(render_backtrace)
        .unwrap_or_default();
    let error = match error.downcast::<Stop>() {
        Ok(Stop::Breach(cause)) => return Stop::Breach(cause + &backtrace),
        Ok(other) => return other,
        Err(error) => error,
    };
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => guest.meter.out_of_fuel(),
        // With no guest code on the stack, the machine ran out of something.
        None if backtrace.is_empty() && is_system_error(&error) => return fault(error),
        _ => describe_crash(&error, guest),
    };
    Stop::Breach(cause + &backtrace)
}

/// Gives a trap's cause, and the last that the guest printed, which holds a panic's message.
fn describe_crash(error: &wasmtime::Error, guest: &Guest) -> String {
    let cause = shorten(&error.root_cause().to_string(), 500);
    let mut text = format!("the plugin crashed ({cause})");
    for line in guest.printed.text().lines() {
        if !line.is_empty() && !line.contains("RUST_BACKTRACE") {
            text.push('\n');
            text.push_str(line);
        }
    }
    text
}

fn is_system_error(error: &wasmtime::Error) -> bool {
    error.is::<wasmtime::OutOfMemory>() || error.root_cause().to_string().contains("(os error")
}

fn render_backtrace(backtrace: &WasmBacktrace) -> String {
    let rendered = backtrace.to_string();
    // The first line is Wasmtime's own heading.
    let mut lines = vec!["\nguest backtrace:"];
    lines.extend(rendered.lines().skip(1));
    shorten(&lines.join("\n"), MAX_BACKTRACE_BYTES)
}
