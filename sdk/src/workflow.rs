//! Phases, time, children, and telling people what goes on. None of it needs a grant.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::raw::{self, Carried};
use crate::{Call, Pending, Result, host};

thread_local! {
    pub(crate) static PROBLEMS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// Where each of `Input::rows` was among the rows that the host gave.
    pub(crate) static POSITIONS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

/// Moves to a phase that may follow the current one. Every capability call and child run must have
/// been awaited or dropped first.
pub fn enter(phase: &str) -> Result<()> {
    host::enter_phase(phase)
}

/// The run's own time. It stands still between two waits, and is the same on replay.
pub fn now() -> SystemTime {
    host::now()
}

/// Sleeps durably: the host may restart meanwhile. `std::thread::sleep` fails the run.
pub fn sleep(duration: Duration) -> Result<()> {
    if duration.is_zero() {
        Ok(())
    } else {
        start_timer(duration).wait()
    }
}

/// Starts a timer, to race against other calls.
pub fn start_timer(duration: Duration) -> Pending<()> {
    Pending::new(
        host::start_timer(duration.as_millis().try_into().unwrap_or(u64::MAX)),
        host::finish_timer,
    )
}

/// Blocks until one of `calls` has ended, and gives the position of the one that ended first.
///
/// # Panics
/// If there are no calls.
pub fn wait_any<'a>(calls: impl IntoIterator<Item = Call<'a>>) -> usize {
    let calls: Vec<_> = calls.into_iter().map(|call| *call.0).collect();
    assert!(!calls.is_empty(), "`wait_any` needs at least one call");
    host::wait_any(&calls) as usize
}

/// Another run of this plugin: a child, or this run's continuation. It gets no more than this run has.
#[must_use]
pub struct Launch {
    parameters: String,
    rows: Vec<String>,
    state: serde_json::Value,
    phase: Option<String>,
    repositories: Option<Vec<String>>,
}

/// How a child run ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished<Output> {
    /// What its function returned.
    pub output: Output,
    /// What it reported. They have been added to this run's problems too.
    pub problems: Vec<String>,
}

impl Launch {
    /// The new run finds `state` in [`Input::state`](crate::Input::state).
    pub fn new(parameters: &impl Serialize, state: &impl Serialize) -> Result<Self> {
        let (parameters, state) = (
            serde_json::to_string(parameters)?,
            serde_json::to_value(state)?,
        );
        Ok(Self {
            parameters,
            rows: Vec::new(),
            state,
            phase: None,
            repositories: None,
        })
    }

    /// Its rows. They do not widen the repositories that it may reach.
    pub fn rows(self, rows: impl IntoIterator<Item: Serialize>) -> Result<Self> {
        let rows = rows
            .into_iter()
            .map(|row| serde_json::to_string(&row))
            .collect::<Result<_, _>>()?;
        Ok(Self { rows, ..self })
    }

    /// Starts it in a phase that may follow the current one, instead of in the current one.
    pub fn phase(self, phase: impl Into<String>) -> Self {
        Self {
            phase: Some(phase.into()),
            ..self
        }
    }

    /// Narrows it to some of this run's repositories.
    pub fn repositories(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            repositories: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Starts it as a child, with a history of its own.
    pub fn start<Output: DeserializeOwned>(self) -> Pending<Finished<Output>> {
        Pending::new(host::start_child(self.into_raw(Vec::new())), |call| {
            let raw::Outcome { output, problems } = host::finish_child(call)?;
            problems.iter().for_each(report_problem);
            Ok(Finished {
                output: raw::parse("the child's output", &output)?,
                problems,
            })
        })
    }

    /// Ends this run, and starts the next with an empty history. Returns only if that is refused.
    pub fn continue_as_new(self) -> Result<Infallible> {
        Err(host::continue_as_new(
            self.into_raw(PROBLEMS.with_borrow(Vec::clone)),
        ))
    }

    fn into_raw(self, problems: Vec<String>) -> raw::Launch {
        let Self {
            parameters,
            rows,
            state,
            phase,
            repositories,
        } = self;
        raw::Launch {
            parameters,
            rows,
            state: serde_json::json!(Carried { state, problems }).to_string(),
            phase,
            repositories,
        }
    }
}

/// Whether this run's history is long enough that it should continue as new.
pub fn should_continue_as_new() -> bool {
    host::continue_suggested()
}

/// A place in a semaphore. Dropping it lets the next caller in.
#[must_use = "dropping a permit gives it back"]
pub struct Permit(u32);

impl Drop for Permit {
    fn drop(&mut self) {
        host::release(self.0);
    }
}

/// Waits, in order of arrival, until fewer than `permits` callers are ahead. A first run shares each
/// `name`, in snake case, with all its children and continuations.
pub fn acquire(name: &str, permits: u32) -> Result<Permit> {
    start_acquire(name, permits).wait()
}

/// Like [`acquire`], to be awaited later.
pub fn start_acquire(name: &str, permits: u32) -> Pending<Permit> {
    Pending::new(host::start_acquire(name, permits), |call| {
        host::finish_acquire(call).map(|()| Permit(call))
    })
}

/// Whether the run was cancelled. Its calls then end with [`Error::Cancelled`](crate::Error::Cancelled).
pub fn is_cancelled() -> bool {
    host::cancel_requested()
}

/// Lets a cancelled run make calls again, for a limited time. It still ends as cancelled.
pub fn begin_cleanup() {
    host::begin_cleanup();
}

/// Lets the run go on, and makes it end `completed_with_errors` with this among the reasons.
pub fn report_problem(problem: impl ToString) {
    PROBLEMS.with_borrow_mut(|problems| problems.push(problem.to_string()));
}

/// Says that `airlock runs retry` is to repeat only these of [`Input::rows`](crate::Input::rows), by their
/// index; each call adds to them. It counts in a first run that returns with problems.
pub fn retry_only(rows: impl IntoIterator<Item = usize>) {
    let positions = POSITIONS.with_borrow(|positions| {
        Vec::from_iter(
            rows.into_iter()
                .filter_map(|row| positions.get(row).copied()),
        )
    });
    host::only_rows(&positions);
}

/// How much a log line matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

/// Writes to the run's log, once however often the run is replayed.
pub fn log(level: Level, message: impl AsRef<str>) {
    host::log(level, message.as_ref());
}

/// Tells whoever follows the run how far it is.
pub fn progress(done: usize, total: Option<usize>, message: impl AsRef<str>) {
    host::progress(
        done as u64,
        total.map(|total| total as u64),
        message.as_ref(),
    );
}
