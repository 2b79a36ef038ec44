//! Whose turn it is, and when virtual time moves.

use std::time::Duration;

use super::World;
use crate::raw::CallId;
use crate::testing::run::{FIRST_RUN, Run, RunId, RunStage};

/// Which run may move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Of(RunId),
    /// No run ever will.
    Deadlock,
}

/// What the clock can bring about. Events at the same time happen in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Cancellation,
    CleanupDeadline,
    CallDue(CallId),
}

impl World {
    /// Gives the turn to the first run that can move, moving the clock as far as that takes.
    pub fn pass_turn(&mut self) {
        self.send_child();
        loop {
            if let Some(run) = self.runs.iter().position(|run| self.can_move(run)) {
                self.turn = Turn::Of(run);
                return;
            }
            let Some((time, event)) = self.next_event() else {
                self.turn = Turn::Deadlock;
                return;
            };
            self.now = time;
            self.bring_about(event);
        }
    }

    fn can_move(&self, run: &Run) -> bool {
        match &run.stage {
            RunStage::Ready | RunStage::Withdrawn => true,
            RunStage::Awaiting(calls) => {
                let is_overdue = run
                    .cleanup_deadline()
                    .is_some_and(|deadline| deadline <= self.now);
                is_overdue || self.calls.first_ended(calls).is_some()
            }
            RunStage::Ended => false,
        }
    }

    /// Finds the earliest event, with its time.
    fn next_event(&self) -> Option<(Duration, Event)> {
        let cancellation = self.cancel_at.map(|time| (time, Event::Cancellation));
        let deadlines = self
            .runs
            .iter()
            .filter_map(Run::cleanup_deadline)
            .map(|time| (time, Event::CleanupDeadline));
        let calls = self
            .calls
            .due_times()
            .map(|(time, call)| (time, Event::CallDue(call)));
        calls.chain(deadlines).chain(cancellation).min()
    }

    fn bring_about(&mut self, event: Event) {
        match event {
            Event::Cancellation => {
                self.cancel_at = None;
                self.cancel_run(FIRST_RUN);
            }
            // The run is overdue, and so gets a turn in which it is stopped.
            Event::CleanupDeadline => {}
            Event::CallDue(call) => self.calls.end_as_due(call),
        }
    }
}
