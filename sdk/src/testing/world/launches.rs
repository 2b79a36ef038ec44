//! Children and continuations: they inherit from their caller, and can only narrow that.

use airlock_policy::gate;
use serde_json::Value;

use super::World;
use crate::raw::{self, CallId};
use crate::testing::calls::{CallKind, Wait};
use crate::testing::run::{Ending, FIRST_RUN, Run, RunId, RunStage, Start};
use crate::testing::stubs::START_CHILD;
use crate::{Error, Result};

/// What came of a request for a child.
pub enum StartedChild {
    /// The call was refused, or a stub answers it.
    WithoutRun(CallId),
    /// The call waits for a new run, which needs a thread.
    WithRun {
        call: CallId,
        child: RunId,
        input: raw::Input,
    },
}

impl World {
    pub fn start_child(&mut self, parent: RunId, launch: raw::Launch) -> StartedChild {
        let start = match self.admit_child(parent, launch) {
            Ok(start) => start,
            Err(refusal) => {
                let call = self.calls.open(parent, CallKind::Child, Err(refusal));
                return StartedChild::WithoutRun(call);
            }
        };
        if let Some(answer) = self.stubbed_answer(parent, START_CHILD, &Value::Null) {
            let wait = Wait::Until {
                time: self.now,
                answer,
            };
            let call = self.calls.open(parent, CallKind::Child, Ok(wait));
            return StartedChild::WithoutRun(call);
        }
        let child = self.runs.len();
        self.runs.push(start.run);
        // Admitting this child was a wait, which has sent the one before it.
        self.unsent_child = Some(child);
        let wait = Wait::Child(child);
        StartedChild::WithRun {
            call: self.calls.open(parent, CallKind::Child, Ok(wait)),
            child,
            input: start.input,
        }
    }

    fn admit_child(&mut self, parent: RunId, launch: raw::Launch) -> Result<Start> {
        gate::may_start_child(self.runs[parent].depth).map_err(|reason| self.deny(reason))?;
        let mut start = self
            .inherit(parent, launch)
            .map_err(|reason| self.deny(reason))?;
        self.runs[parent].check_may_call()?;
        start.run.depth += 1;
        Ok(start)
    }

    /// Sends the child that was only just started, if there is one. From then on it will run.
    pub(super) fn send_child(&mut self) {
        self.unsent_child = None;
    }

    pub(super) fn cancel_child(&mut self, child: RunId) {
        if self.unsent_child == Some(child) {
            self.runs[child].stage = RunStage::Withdrawn;
        }
        self.cancel_run(child);
    }

    /// Ends a child, and with it the call of its parent.
    pub fn end_child(&mut self, child: RunId, call: CallId, ending: Ending) {
        self.runs[child].stage = RunStage::Ended;
        let answer = if self.runs[child].is_cancelled() {
            // The parent has asked for this, so it does not learn of a crash on the way.
            Err(Error::Cancelled)
        } else {
            ending.into_answer()
        };
        self.calls.end(call, answer);
    }

    /// Gives the run to continue as, or the refusal.
    pub fn admit_continuation(&mut self, run: RunId, launch: raw::Launch) -> Result<Start> {
        gate::may_continue(self.calls.outstanding(run)).map_err(|reason| self.deny(reason))?;
        let start = self
            .inherit(run, launch)
            .map_err(|reason| self.deny(reason))?;
        if self.runs[run].is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok(start)
    }

    /// Puts a continuation in the place of its run. What was left out so far carries over.
    pub fn continue_as(&mut self, run: RunId, mut next: Run) {
        next.dropped = std::mem::take(&mut self.runs[run].dropped);
        self.runs[run] = next;
        // A continuation has other rows, so a retry of it repeats all of the first run's.
        if run == FIRST_RUN {
            self.journal.retry_rows.clear();
        }
    }

    /// Makes the start of a run that `caller` launches, or gives the reason to deny it.
    fn inherit(&self, caller: RunId, launch: raw::Launch) -> Result<Start, String> {
        let own = &self.runs[caller];
        let phase = launch.phase.unwrap_or_else(|| own.phase.clone());
        let open_calls = self.calls.count(caller, CallKind::Capability);
        self.position(caller).may_enter(&phase, open_calls)?;
        let repositories = match launch.repositories {
            Some(names) => own.repositories.narrow_to(&names)?,
            None => own.repositories.clone(),
        };
        let run = Run {
            depth: own.depth,
            is_launched: true,
            ..Run::new(phase, repositories, own.settings.clone())
        };
        let input = raw::Input {
            parameters: launch.parameters,
            rows: launch.rows,
            settings: own.settings.clone(),
            state: Some(launch.state),
            handles: launch.handles,
        };
        Ok(Start { run, input })
    }
}
