//! The simulated host. One run moves at a time, and the clock moves only when none can.

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_policy::Manifest;
use airlock_policy::gate::Position;
use airlock_types::{Limits, Repositories};
use serde_json::Value;

use crate::workflow::Level;
use crate::{Error, Plugin, Result, raw};

pub type RunId = usize;
type QueryScript = dyn FnMut(&str, &Value) -> Result<Vec<Value>> + Send;
type CallScript = dyn FnMut(Value) -> Result<Value> + Send;

#[derive(Default)]
pub struct Script {
    /// Both by action.
    pub on_call: BTreeMap<String, Box<CallScript>>,
    pub call_takes: BTreeMap<String, Duration>,
    pub on_query: Option<Box<QueryScript>>,
    pub query_takes: Duration,
    pub cancel_at: Option<Duration>,
}

pub struct Run {
    pub phase: String,
    pub repositories: Repositories,
    pub depth: u32,
    pub awaiting: Vec<u32>,
    pub cancelled_at: Option<Duration>,
    pub cleaning_up: bool,
    pub ended: bool,
}

impl Run {
    pub fn new(phase: String, repositories: Repositories, depth: u32) -> Self {
        Self {
            phase,
            repositories,
            depth,
            awaiting: Vec::new(),
            cancelled_at: None,
            cleaning_up: false,
            ended: false,
        }
    }
}

pub enum Answer {
    Nothing,
    Rows(Vec<String>, bool),
    Child(raw::Outcome),
    Value(Value),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Timer,
    Capability,
    /// None if it was refused.
    Child(Option<RunId>),
    Acquire,
}

pub enum Stage {
    Due(Duration, Result<Answer>),
    /// A child or a permit, which another run has to bring about.
    Waiting,
    Ended {
        order: u64,
        result: Result<Answer>,
    },
}

pub struct Call {
    pub run: RunId,
    pub kind: Kind,
    pub stage: Stage,
}

pub struct World {
    pub plugin: fn() -> Plugin,
    pub manifest: Manifest,
    pub settings: Vec<(String, String)>,
    pub script: Script,
    pub now: Duration,
    pub runs: Vec<Run>,
    /// The run that may move. None once nothing can.
    pub turn: Option<RunId>,
    /// Started and not collected.
    pub calls: BTreeMap<u32, Call>,
    /// In order of arrival: the call, its run, its semaphore and its permits.
    pub tickets: Vec<(u32, RunId, String, u32)>,
    counter: u64,
    pub observed: Observed,
}

/// What goes into the report.
#[derive(Default)]
pub struct Observed {
    pub dropped: Vec<String>,
    pub retry_rows: Vec<usize>,
    pub phases: Vec<String>,
    pub denials: Vec<String>,
    pub logs: Vec<(Level, String)>,
    pub progress: Vec<(u64, Option<u64>, String)>,
}

impl World {
    pub fn new(
        plugin: fn() -> Plugin,
        manifest: Manifest,
        settings: Vec<(String, String)>,
        script: Script,
    ) -> Self {
        Self {
            plugin,
            manifest,
            settings,
            script,
            now: Duration::ZERO,
            runs: Vec::new(),
            turn: Some(0),
            calls: BTreeMap::new(),
            tickets: Vec::new(),
            counter: 0,
            observed: Observed::default(),
        }
    }

    pub fn position(&self, run: RunId) -> Position<'_> {
        Position {
            manifest: &self.manifest,
            phase: &self.runs[run].phase,
        }
    }

    pub fn gate<T>(&mut self, decision: Result<T, String>) -> Result<T> {
        decision
            .inspect_err(|reason| self.observed.denials.push(reason.clone()))
            .map_err(Error::Denied)
    }

    pub fn accepts_calls(&self, run: RunId) -> Result<()> {
        let Run {
            cancelled_at,
            cleaning_up,
            ..
        } = self.runs[run];
        if cancelled_at.is_some() && !cleaning_up {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn open_calls(&self, run: RunId, counts: impl Fn(Kind) -> bool) -> Vec<u32> {
        self.calls
            .iter()
            .filter(|(_, call)| call.run == run && counts(call.kind))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Capability calls and children that are not collected.
    pub fn outstanding(&self, run: RunId) -> usize {
        self.open_calls(run, |kind| {
            matches!(kind, Kind::Capability | Kind::Child(_))
        })
        .len()
    }

    /// A call that could not begin has ended at once.
    pub fn open(&mut self, run: RunId, kind: Kind, begun: Result<Stage>) -> u32 {
        self.counter += 1;
        let stage = begun.unwrap_or_else(|error| Stage::Ended {
            order: self.counter,
            result: Err(error),
        });
        self.calls
            .insert(self.counter as u32, Call { run, kind, stage });
        self.counter as u32
    }

    pub fn end(&mut self, id: u32, result: Result<Answer>) {
        self.counter += 1;
        if let Some(call) = self
            .calls
            .get_mut(&id)
            .filter(|call| !matches!(call.stage, Stage::Ended { .. }))
        {
            call.stage = Stage::Ended {
                order: self.counter,
                result,
            };
        }
    }

    pub fn first_ended(&self, ids: &[u32]) -> Option<usize> {
        let order = |id| match self.calls.get(id)?.stage {
            Stage::Ended { order, .. } => Some(order),
            _ => None,
        };
        ids.iter()
            .enumerate()
            .filter_map(|(position, id)| Some((order(id)?, position)))
            .min()
            .map(|(_, position)| position)
    }

    pub fn cancel_call(&mut self, id: u32) {
        match self.calls.get(&id).map(|call| call.kind) {
            Some(Kind::Child(Some(child))) => self.cancel_run(child),
            _ => self.end(id, Err(Error::Cancelled)),
        }
    }

    fn cancel_run(&mut self, run: RunId) {
        if self.runs[run].cancelled_at.is_none() {
            self.runs[run].cancelled_at = Some(self.now);
            self.open_calls(run, |_| true)
                .into_iter()
                .for_each(|id| self.cancel_call(id));
        }
    }

    pub fn hand_out_permits(&mut self) {
        let mut ahead: BTreeMap<String, u32> = BTreeMap::new();
        for (id, _, name, permits) in self.tickets.clone() {
            let count = ahead.entry(name).or_default();
            if *count < permits {
                self.end(id, Ok(Answer::Nothing));
            }
            *count += 1;
        }
    }

    /// When a cancelled run's time for cleaning up is over.
    pub fn deadline(&self, run: RunId) -> Option<Duration> {
        let Run {
            cancelled_at,
            cleaning_up,
            ..
        } = self.runs[run];
        Some(
            cancelled_at.filter(|_| cleaning_up)?
                + Duration::from_secs(Limits::default().cleanup_seconds),
        )
    }

    /// Gives the turn to the first run that can move, moving the clock as far as that takes.
    pub fn pass_turn(&mut self) {
        loop {
            let can_move = |id: &RunId| {
                let Run {
                    awaiting, ended, ..
                } = &self.runs[*id];
                let is_overdue = self
                    .deadline(*id)
                    .is_some_and(|deadline| deadline <= self.now);
                !ended
                    && (awaiting.is_empty() || is_overdue || self.first_ended(awaiting).is_some())
            };
            self.turn = (0..self.runs.len()).find(can_move);
            if self.turn.is_some() || !self.advance_clock() {
                return;
            }
        }
    }

    /// Brings about the next thing that is due. False if nothing is.
    fn advance_clock(&mut self) -> bool {
        let due = |(id, call): (&u32, &Call)| match call.stage {
            Stage::Due(at, _) => Some((at, Some(*id))),
            _ => None,
        };
        let deadlines = (0..self.runs.len())
            .filter(|run| !self.runs[*run].ended)
            .filter_map(|run| self.deadline(run));
        let others = deadlines.chain(self.script.cancel_at).map(|at| (at, None));
        let Some((at, call)) = self.calls.iter().filter_map(due).chain(others).min() else {
            return false;
        };
        self.now = at;
        if self
            .script
            .cancel_at
            .take_if(|cancel_at| *cancel_at <= at)
            .is_some()
        {
            self.cancel_run(0);
        } else if let Some(id) = call
            && let Some(Stage::Due(_, result)) = self
                .calls
                .get_mut(&id)
                .map(|call| std::mem::replace(&mut call.stage, Stage::Waiting))
        {
            self.end(id, result);
        }
        true
    }
}
