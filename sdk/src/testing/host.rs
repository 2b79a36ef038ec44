//! The functions of `wasm::host`, answered by the simulated world. Each run has a thread of its own,
//! so that it can block, but only the one whose turn it is ever moves.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use airlock_policy::gate;
use airlock_types::names::check_snake;
use serde_json::Value;

use super::MAX_ROWS;
use super::world::{Answer, Kind, Observed, Run, RunId, Stage, World};
use crate::workflow::Level;
use crate::{Error, Result, raw};

/// Virtual time starts at 2026-01-01T00:00:00Z.
const START: Duration = Duration::from_secs(1_767_225_600);

struct Shared {
    world: Mutex<World>,
    turn_passed: Condvar,
}

/// Unwinds a run's function, where the real host would stop its instance.
enum Halt {
    Continue(Run, raw::Input),
    CleanupOver,
    Deadlock,
}

thread_local! {
    static CURRENT: RefCell<Option<(Arc<Shared>, RunId)>> = const { RefCell::new(None) };
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_turn<'a>(&self, world: MutexGuard<'a, World>, run: RunId) -> MutexGuard<'a, World> {
        self.turn_passed.notify_all();
        self.turn_passed
            .wait_while(world, |world| world.turn.is_some_and(|turn| turn != run))
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn current() -> (Arc<Shared>, RunId) {
    CURRENT
        .with_borrow(Clone::clone)
        .expect("outside Airlock, a plugin's calls work only under `testing::Harness`")
}

fn with_world<T>(act: impl FnOnce(&mut World, RunId) -> T) -> T {
    let (shared, run) = current();
    act(&mut shared.lock(), run)
}

pub(super) fn run_to_end(
    mut world: World,
    first: Run,
    input: raw::Input,
) -> (Result<raw::Outcome>, Duration, Observed) {
    world.runs.push(first);
    let shared = Arc::new(Shared {
        world: Mutex::new(world),
        turn_passed: Condvar::new(),
    });
    let ending = live(&shared, 0, input);
    let mut world = shared.lock();
    assert!(
        world.turn.is_some(),
        "deadlock: every run waits for a permit or a child that can never come"
    );
    (ending, world.now, std::mem::take(&mut world.observed))
}

/// A run from its start, through its continuations, until nothing of it is left open.
fn live(shared: &Arc<Shared>, run: RunId, mut input: raw::Input) -> Result<raw::Outcome> {
    CURRENT.set(Some((shared.clone(), run)));
    drop(shared.await_turn(shared.lock(), run));
    loop {
        let plugin = with_world(|world, _| {
            world.observed.phases.push(world.runs[run].phase.clone());
            input.settings.clone_from(&world.settings);
            world.plugin
        });
        let ended = catch_unwind(AssertUnwindSafe(|| (plugin().run)(input)));
        with_world(|world, _| world.runs[run].cleaning_up = false);
        let wound_down = catch_unwind(|| {
            with_world(|world, _| world.open_calls(run, |_| true))
                .into_iter()
                .for_each(discard)
        });
        let is_cancelled = with_world(|world, _| {
            world.tickets.retain(|(_, owner, ..)| *owner != run);
            world.hand_out_permits();
            wound_down.is_err() || world.runs[run].cancelled_at.is_some()
        });
        match ended.map_err(|panic| panic.downcast::<Halt>().map(|halt| *halt)) {
            Err(Err(panic)) => {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                return Err(Error::Failed(format!(
                    "the plugin crashed: {}",
                    message.unwrap_or_default()
                )));
            }
            Ok(result) if !is_cancelled => return result,
            Err(Ok(Halt::Continue(next, next_input))) if !is_cancelled => {
                shared.lock().runs[run] = next;
                input = next_input;
            }
            _ => return Err(Error::Cancelled),
        }
    }
}

pub fn wait_any(calls: &[u32]) -> u32 {
    let (shared, run) = current();
    let mut world = shared.lock();
    if world.first_ended(calls).is_none() && world.turn.is_some() {
        world.runs[run].awaiting = calls.to_vec();
        world.pass_turn();
        world = shared.await_turn(world, run);
    }
    let halt = match world.first_ended(calls) {
        Some(position) => return position as u32,
        None if world.turn.is_none() => Halt::Deadlock,
        None => Halt::CleanupOver,
    };
    drop(world);
    resume_unwind(Box::new(halt))
}

fn finish(call: u32) -> Result<Answer> {
    wait_any(&[call]);
    let Some(Stage::Ended { result, .. }) =
        with_world(|world, _| world.calls.remove(&call)).map(|call| call.stage)
    else {
        unreachable!("the call has ended")
    };
    result.inspect_err(|_| release(call))
}

pub fn cancel(call: u32) {
    with_world(|world, _| world.cancel_call(call));
}

/// While a run unwinds it must not block; what it leaves open is discarded afterwards.
pub fn discard(call: u32) {
    if !std::thread::panicking() {
        cancel(call);
        finish(call).ok();
        release(call);
    }
}

pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + START + with_world(|world, _| world.now)
}

pub fn enter_phase(name: &str) -> Result<()> {
    with_world(|world, run| {
        world.gate(world.position(run).may_enter(name, world.outstanding(run)))?;
        name.clone_into(&mut world.runs[run].phase);
        world.observed.phases.push(name.to_owned());
        Ok(())
    })
}

pub fn start_timer(milliseconds: u64) -> u32 {
    with_world(|world, run| {
        let due = Stage::Due(
            world.now + Duration::from_millis(milliseconds),
            Ok(Answer::Nothing),
        );
        world.open(run, Kind::Timer, world.accepts_calls(run).map(|()| due))
    })
}

pub fn finish_timer(call: u32) -> Result<()> {
    finish(call).map(drop)
}

fn inherit(
    world: &World,
    run: RunId,
    launch: raw::Launch,
    depth: u32,
) -> Result<(Run, raw::Input), String> {
    let raw::Launch {
        parameters,
        rows,
        state,
        phase,
        repositories,
    } = launch;
    let caller = &world.runs[run];
    let phase = phase.unwrap_or_else(|| caller.phase.clone());
    world.position(run).may_enter(
        &phase,
        world.open_calls(run, |kind| kind == Kind::Capability).len(),
    )?;
    let repositories = repositories.map_or_else(
        || Ok(caller.repositories.clone()),
        |names| caller.repositories.narrow_to(&names),
    )?;
    Ok((
        Run::new(phase, repositories, depth),
        raw::Input {
            parameters,
            rows,
            settings: Vec::new(),
            state: Some(state),
        },
    ))
}

pub fn start_child(launch: raw::Launch) -> u32 {
    let (shared, run) = current();
    let mut world = shared.lock();
    let depth = world.runs[run].depth;
    let decision =
        gate::may_start_child(depth).and_then(|()| inherit(&world, run, launch, depth + 1));
    let (child, input) = match world
        .gate(decision)
        .and_then(|launched| world.accepts_calls(run).map(|()| launched))
    {
        Ok(launched) => launched,
        Err(error) => return world.open(run, Kind::Child(None), Err(error)),
    };
    // A fixture has each child's result, and none of its calls.
    if let Some(recorded) = world.script.on_call.get_mut("workflow.start_child") {
        let outcome = recorded(Value::Null).and_then(|mut ended| {
            Ok(raw::Outcome {
                output: ended["output"].to_string(),
                problems: serde_json::from_value(ended["problems"].take())?,
            })
        });
        let due = Stage::Due(world.now, outcome.map(Answer::Child));
        return world.open(run, Kind::Child(None), Ok(due));
    }
    let id = world.runs.len();
    world.runs.push(child);
    let call = world.open(run, Kind::Child(Some(id)), Ok(Stage::Waiting));
    drop(world);
    std::thread::spawn(move || {
        let ending = live(&shared, id, input);
        let mut world = shared.lock();
        if world.turn.is_some() {
            let as_the_parent_sees_it = |error| {
                if error == Error::Cancelled {
                    error
                } else {
                    Error::failed(error)
                }
            };
            world.end(
                call,
                ending.map(Answer::Child).map_err(as_the_parent_sees_it),
            );
            world.runs[id].ended = true;
            world.pass_turn();
        }
        shared.turn_passed.notify_all();
    });
    call
}

pub fn finish_child(call: u32) -> Result<raw::Outcome> {
    let Answer::Child(outcome) = finish(call)? else {
        unreachable!("the SDK pairs each call with its finish")
    };
    Ok(outcome)
}

pub fn continue_as_new(launch: raw::Launch) -> Error {
    let decided = with_world(|world, run| {
        let decision = gate::may_continue(world.outstanding(run))
            .and_then(|()| inherit(world, run, launch, world.runs[run].depth));
        world.gate(decision).and_then(|next| {
            if world.runs[run].cancelled_at.is_some() {
                Err(Error::Cancelled)
            } else {
                Ok(next)
            }
        })
    });
    match decided {
        Ok((next, input)) => resume_unwind(Box::new(Halt::Continue(next, input))),
        Err(error) => error,
    }
}

/// The harness keeps no history.
pub fn continue_suggested() -> bool {
    false
}

pub fn start_acquire(name: &str, permits: u32) -> u32 {
    with_world(|world, run| {
        let has_permits = if permits > 0 {
            Ok(())
        } else {
            Err("a semaphore needs at least one permit".into())
        };
        let begun = check_snake("the semaphore name", name)
            .and(has_permits)
            .map_err(Error::Invalid)
            .and(world.accepts_calls(run));
        let call = world.open(run, Kind::Acquire, begun.map(|()| Stage::Waiting));
        world.tickets.push((call, run, name.to_owned(), permits));
        world.hand_out_permits();
        call
    })
}

pub fn finish_acquire(call: u32) -> Result<()> {
    finish(call).map(drop)
}

pub fn release(call: u32) {
    with_world(|world, _| {
        world.tickets.retain(|(id, ..)| *id != call);
        world.hand_out_permits();
    });
}

pub fn cancel_requested() -> bool {
    with_world(|world, run| world.runs[run].cancelled_at.is_some())
}

pub fn begin_cleanup() {
    with_world(|world, run| world.runs[run].cleaning_up = world.runs[run].cancelled_at.is_some());
}

pub fn only_rows(positions: &[u32]) {
    with_world(|world, run| {
        world.observed.retry_rows.extend(
            positions
                .iter()
                .filter(|_| run == 0)
                .map(|row| *row as usize),
        )
    });
}

pub fn log(level: Level, message: &str) {
    with_world(|world, _| world.observed.logs.push((level, message.to_owned())));
}

pub fn progress(done: u64, total: Option<u64>, message: &str) {
    with_world(|world, _| {
        world
            .observed
            .progress
            .push((done, total, message.to_owned()))
    });
}

pub fn start_query(cypher: String, parameters: String, max_rows: Option<u32>) -> u32 {
    with_world(|world, run| {
        let decision = world.position(run).may_call(
            gate::Request {
                action: "query.read",
                targets: &[],
                sdk_grant: None,
            },
            &world.runs[run].repositories,
        );
        let begun = world
            .gate(decision)
            .and(world.accepts_calls(run))
            .map(|()| {
                let cap = max_rows.map_or(MAX_ROWS, |asked| MAX_ROWS.min(asked as usize));
                let rows = match &mut world.script.on_query {
                    Some(answer) => answer(
                        &cypher,
                        &serde_json::from_str(&parameters).unwrap_or_default(),
                    ),
                    None => Err(Error::Unavailable("the harness has no `on_query`".into())),
                };
                let answer = rows.map(|rows| {
                    Answer::Rows(
                        rows.iter().take(cap).map(Value::to_string).collect(),
                        rows.len() > cap,
                    )
                });
                Stage::Due(world.now + world.script.query_takes, answer)
            });
        world.open(run, Kind::Capability, begun)
    })
}

pub fn finish_query(call: u32) -> Result<(Vec<String>, bool)> {
    let Answer::Rows(rows, truncated) = finish(call)? else {
        unreachable!("the SDK pairs each call with its finish")
    };
    if truncated {
        with_world(|world, _| {
            world.observed.dropped.push(format!(
                "the query's result was cut after {} rows",
                rows.len()
            ))
        });
    }
    Ok((rows, truncated))
}

/// How this SDK spells the grants that do not follow from their action's name.
fn spelling_of_grant(action: &str) -> Option<String> {
    match action.split_once('.')? {
        ("http", method) => Some(format!(
            "http::grant(http::{}, {{targets}})",
            method.to_ascii_uppercase()
        )),
        ("chat", _) => Some(r#"chat::grant(["graph__*"])"#.into()),
        ("github", "comment") => Some(r#"github::comment_grant("bot/*")"#.into()),
        _ => None,
    }
}

pub fn start_call(action: &str, request: Value, targets: &[airlock_policy::Target]) -> u32 {
    with_world(|world, run| {
        let spelling = spelling_of_grant(action);
        let asked = gate::Request {
            action,
            targets,
            sdk_grant: spelling.as_deref(),
        };
        let decision = world
            .position(run)
            .may_call(asked, &world.runs[run].repositories);
        let begun = world
            .gate(decision)
            .and(world.accepts_calls(run))
            .map(|()| {
                let answer = match world.script.on_call.get_mut(action) {
                    Some(answer) => answer(request),
                    None => Err(Error::Unavailable(format!(
                        "the harness has no answer for {action}; give one with `on`"
                    ))),
                };
                Stage::Due(
                    world.now
                        + world
                            .script
                            .call_takes
                            .get(action)
                            .copied()
                            .unwrap_or_default(),
                    answer.map(Answer::Value),
                )
            });
        world.open(run, Kind::Capability, begun)
    })
}

pub fn finish_call<T: serde::de::DeserializeOwned>(call: u32) -> Result<T> {
    let Answer::Value(value) = finish(call)? else {
        unreachable!("the SDK pairs each call with its finish")
    };
    Ok(serde_json::from_value(value)
        .expect("the harness's answer has the type that the call returns"))
}
