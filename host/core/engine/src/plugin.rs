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

pub struct Input {
    pub parameters: Value,
    pub rows: Vec<Value>,
    pub settings: BTreeMap<String, String>,
    pub state: Option<Value>,
    pub handles: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub output: Value,
    pub problems: Vec<String>,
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
    ) -> Result<Result<Outcome, CallError>, Stop> {
        let mut store =
            Guest::store(&self.engine, Some(driver.clone()), seed, limits).map_err(fault)?;
        let run = self.export.run(&mut store, input);
        match within_time(Some(driver.as_ref()), run).await? {
            Ok(Ok(outcome)) => read_outcome(outcome, limits).map(Ok),
            Ok(Err(error)) => Ok(Err(error)),
            Err(error) => Err(blame(error, store.data())),
        }
    }
}

fn read_outcome(outcome: types::Outcome, limits: Limits) -> Result<Outcome, Stop> {
    let (size, limit) = (outcome.output.len(), limits.result_bytes);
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
    let cause = match error.downcast::<Stop>() {
        Ok(Stop::Breach(cause)) => cause,
        Ok(other) => return other,
        Err(error) => match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => guest.meter.out_of_fuel(),
            // With no guest code on the stack, the machine ran out of something.
            None if backtrace.is_empty() && is_system_error(&error) => return fault(error),
            _ => {
                let cause = shorten(&error.root_cause().to_string(), 500);
                let printed = guest.printed.text();
                let lines = printed
                    .lines()
                    .filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE"));
                lines.fold(format!("the plugin crashed ({cause})"), |text, line| {
                    text + "\n" + line
                })
            }
        },
    };
    Stop::Breach(cause + &backtrace)
}

fn is_system_error(error: &wasmtime::Error) -> bool {
    error.is::<wasmtime::OutOfMemory>() || error.root_cause().to_string().contains("(os error")
}

fn render_backtrace(backtrace: &WasmBacktrace) -> String {
    let frames = backtrace.to_string();
    let lines = frames
        .lines()
        .skip(1)
        .fold("\nguest backtrace:".to_owned(), |text, line| {
            text + "\n" + line
        });
    shorten(&lines, MAX_BACKTRACE_BYTES)
}
