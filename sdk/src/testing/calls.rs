//! The calls that the simulated runs have started and not collected.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::run::RunId;
use crate::Result;
use crate::raw::CallId;

/// How a call ended.
pub type Answer = Result<Reply>;

/// What a call gives if it succeeds.
#[derive(Clone, Default)]
pub struct Reply {
    pub value: Value,
    /// What was left out of the value. It shows in the status of the run that collects it.
    pub dropped: Vec<String>,
}

impl From<Value> for Reply {
    fn from(value: Value) -> Self {
        Self {
            value,
            dropped: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Timer,
    Capability,
    Child,
    Acquire,
}

/// What an open call waits for.
pub enum Wait {
    /// The clock. The answer is known already, and is given at that time.
    Until { time: Duration, answer: Answer },
    /// The end of this child run.
    Child(RunId),
    /// Its turn in a semaphore.
    Permit,
}

enum CallStage {
    Open(Wait),
    /// `order` tells which of two calls ended first.
    Ended {
        order: u64,
        answer: Answer,
    },
}

struct Call {
    run: RunId,
    kind: CallKind,
    stage: CallStage,
}

#[derive(Default)]
pub struct Calls {
    by_id: BTreeMap<CallId, Call>,
    last_id: CallId,
    ended_so_far: u64,
}

impl Calls {
    /// Opens a call. One that was refused has ended at once.
    pub fn open(&mut self, run: RunId, kind: CallKind, admitted: Result<Wait>) -> CallId {
        let stage = match admitted {
            Ok(wait) => CallStage::Open(wait),
            Err(refusal) => self.ended_with(Err(refusal)),
        };
        self.last_id += 1;
        self.by_id.insert(self.last_id, Call { run, kind, stage });
        self.last_id
    }

    /// Ends a call, unless it has ended already.
    pub fn end(&mut self, id: CallId, answer: Answer) {
        let ended = self.ended_with(answer);
        if let Some(call) = self.by_id.get_mut(&id)
            && matches!(call.stage, CallStage::Open(_))
        {
            call.stage = ended;
        }
    }

    fn ended_with(&mut self, answer: Answer) -> CallStage {
        self.ended_so_far += 1;
        CallStage::Ended {
            order: self.ended_so_far,
            answer,
        }
    }

    /// Ends a call whose time has come, with the answer that it has had all along.
    pub fn end_as_due(&mut self, id: CallId) {
        if let Some(Wait::Until { answer, .. }) = self.wait_of(id) {
            self.end(id, answer.clone());
        }
    }

    /// Removes a call that has ended, and gives its answer.
    pub fn collect(&mut self, id: CallId) -> Answer {
        match self.by_id.remove(&id).map(|call| call.stage) {
            Some(CallStage::Ended { answer, .. }) => answer,
            _ => unreachable!("a call is collected once, after it has ended"),
        }
    }

    pub fn kind_of(&self, id: CallId) -> CallKind {
        self.by_id[&id].kind
    }

    /// Tells what a call waits for, or None if it has ended.
    pub fn wait_of(&self, id: CallId) -> Option<&Wait> {
        match &self.by_id.get(&id)?.stage {
            CallStage::Open(wait) => Some(wait),
            CallStage::Ended { .. } => None,
        }
    }

    /// Gives the position in `ids` of the call that ended first.
    pub fn first_ended(&self, ids: &[CallId]) -> Option<usize> {
        let order_at = |position: &usize| match self.by_id.get(&ids[*position])?.stage {
            CallStage::Ended { order, .. } => Some(order),
            CallStage::Open(_) => None,
        };
        (0..ids.len())
            .filter(|position| order_at(position).is_some())
            .min_by_key(order_at)
    }

    /// Lists the calls that wait for the clock, each after its time.
    pub fn due_times(&self) -> impl Iterator<Item = (Duration, CallId)> {
        self.by_id.iter().filter_map(|(id, call)| match call.stage {
            CallStage::Open(Wait::Until { time, .. }) => Some((time, *id)),
            _ => None,
        })
    }

    /// Lists a run's uncollected calls.
    pub fn of_run(&self, run: RunId) -> Vec<CallId> {
        self.by_id
            .iter()
            .filter(|(_, call)| call.run == run)
            .map(|(id, _)| *id)
            .collect()
    }

    /// Counts a run's uncollected calls of one kind.
    pub fn count(&self, run: RunId, kind: CallKind) -> usize {
        self.by_id
            .values()
            .filter(|call| call.run == run && call.kind == kind)
            .count()
    }

    /// Counts the calls that keep a run in its phase: capability calls and children.
    pub fn outstanding(&self, run: RunId) -> usize {
        self.count(run, CallKind::Capability) + self.count(run, CallKind::Child)
    }
}
