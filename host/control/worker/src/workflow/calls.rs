//! The life of each timer, activity and child of one run. No I/O happens here.

use std::collections::{BTreeMap, VecDeque};

use airlock_engine::CallId;
use airlock_types::CallError;
use temporalio_common::protos::coresdk::workflow_commands::workflow_command::Variant as Command;
use temporalio_common::protos::temporal::api::common::v1::Payload;

use super::commands::{ActivityRequest, Request};

/// A quarter of what Temporal allows a run. Further calls queue.
const MAX_IN_FLIGHT: usize = 500;
/// Other commands, and a cancellation, wait while local activities keep a workflow task open.
const MAX_LOCAL_IN_A_ROW: u32 = 16;

/// Temporal drops a workflow task once about 100 results have arrived during it, and with it the
/// local results so far. So with more calls open than this, none is local.
const MAX_OPEN_BESIDE_LOCAL: usize = 64;

/// Timers, and calls that end without Temporal, have no payload.
pub type Resolution = Result<Option<Payload>, CallError>;

/// Whose call it is. The host's own are never cancelled and never queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Run,
    Host,
}

/// How far a call is on its way to Temporal.
pub enum Sending {
    Queued,
    /// It is sent only if its local try fails.
    Local,
    Done,
}

enum Stage {
    Unsent(Request),
    /// Being tried inside the workflow task. If that fails, it goes to the task queue.
    Local {
        request: ActivityRequest,
        cancelling: bool,
    },
    /// A child that does not exist yet, and so cannot be cancelled yet.
    Starting {
        cancel: Box<Command>,
        cancelling: bool,
    },
    /// `cancel` is None once it was sent.
    Sent {
        cancel: Option<Box<Command>>,
        takes_a_place: bool,
    },
    Ended {
        order: u64,
        resolution: Resolution,
    },
}

struct Entry {
    stage: Stage,
    owner: Owner,
    /// What it ends with if it is sent to another task queue, and no worker takes it.
    unserved: Option<CallError>,
}

#[derive(Default)]
pub struct Calls {
    entries: BTreeMap<CallId, Entry>,
    last_id: CallId,
    ended: u64,
    /// Opened in this step.
    fresh: Vec<CallId>,
    queue: VecDeque<CallId>,
    in_flight: usize,
    local_in_a_row: u32,
    pub commands: Vec<Command>,
}

impl Calls {
    pub fn reserve(&mut self) -> CallId {
        self.last_id += 1;
        self.last_id
    }

    pub fn open(&mut self, id: CallId, request: Request, owner: Owner) {
        let unserved = match &request {
            Request::Activity(ActivityRequest {
                elsewhere: Some(elsewhere),
                ..
            }) => Some(elsewhere.unserved.clone()),
            _ => None,
        };
        self.entries.insert(
            id,
            Entry {
                stage: Stage::Unsent(request),
                owner,
                unserved,
            },
        );
        self.fresh.push(id);
    }

    /// For a call that needs nothing from Temporal.
    pub fn open_ended(&mut self, id: CallId, resolution: Resolution) {
        self.ended += 1;
        self.entries.insert(
            id,
            Entry {
                stage: Stage::Ended {
                    order: self.ended,
                    resolution,
                },
                owner: Owner::Run,
                unserved: None,
            },
        );
    }

    /// Sends what this step opened. A quick call runs locally only if the run waits for it alone:
    /// nothing can then race it, so replay cannot see another order.
    pub fn send_fresh(&mut self, awaited_alone: Option<CallId>) {
        let awaited_alone = awaited_alone.filter(|_| self.entries.len() <= MAX_OPEN_BESIDE_LOCAL);
        for id in std::mem::take(&mut self.fresh) {
            let Some(Entry { stage, owner, .. }) = self.entries.get_mut(&id) else {
                continue;
            };
            match stage {
                Stage::Unsent(Request::Activity(request))
                    if request.quick
                        && awaited_alone == Some(id)
                        && self.local_in_a_row < MAX_LOCAL_IN_A_ROW =>
                {
                    self.local_in_a_row += 1;
                    self.commands.push(request.locally(id));
                    *stage = Stage::Local {
                        request: request.clone(),
                        cancelling: false,
                    };
                }
                Stage::Unsent(request) if *owner == Owner::Host || request.only_waits() => {
                    self.send(id, false)
                }
                _ => {
                    self.queue.push_back(id);
                    self.send_queued();
                }
            }
        }
    }

    pub fn send_queued(&mut self) {
        while self.in_flight < MAX_IN_FLIGHT
            && let Some(id) = self.queue.pop_front()
        {
            self.send(id, true);
        }
    }

    /// Does nothing for a call that was cancelled while it queued.
    pub fn send(&mut self, id: CallId, takes_a_place: bool) {
        let Some(Entry { stage, .. }) = self.entries.get_mut(&id) else {
            return;
        };
        let Stage::Unsent(request) = stage else {
            return;
        };
        let (start, cancel) = request.clone().into_commands(id);
        *stage = match request {
            Request::Child { .. } => Stage::Starting {
                cancel: Box::new(cancel),
                cancelling: false,
            },
            _ => Stage::Sent {
                cancel: Some(Box::new(cancel)),
                takes_a_place,
            },
        };
        self.commands.push(start);
        self.in_flight += usize::from(takes_a_place);
    }

    pub fn child_started(&mut self, id: CallId) {
        let Some(Entry { stage, .. }) = self.entries.get_mut(&id) else {
            return;
        };
        let Stage::Starting { cancel, cancelling } = stage else {
            return;
        };
        let cancel = if *cancelling {
            self.commands.push((**cancel).clone());
            None
        } else {
            Some(cancel.clone())
        };
        *stage = Stage::Sent {
            cancel,
            takes_a_place: true,
        };
    }

    /// Applies what Temporal recorded.
    pub fn resolve(&mut self, id: CallId, resolution: Resolution) {
        let Some(Entry { stage, .. }) = self.entries.get_mut(&id) else {
            return;
        };
        match stage {
            Stage::Local {
                request,
                cancelling: false,
            } if resolution.is_err() => {
                *stage = Stage::Unsent(Request::Activity(request.clone()));
                self.send(id, false);
            }
            Stage::Local { .. } => self.end(id, resolution.map_err(|_| CallError::Cancelled)),
            Stage::Starting { .. } => {
                self.in_flight -= 1;
                self.end(id, resolution);
            }
            Stage::Sent {
                cancel,
                takes_a_place,
            } => {
                self.in_flight -= usize::from(*takes_a_place);
                self.local_in_a_row = 0;
                let was_cancelled = cancel.is_none();
                self.end(
                    id,
                    resolution.map_err(|error| {
                        if was_cancelled {
                            CallError::Cancelled
                        } else {
                            error
                        }
                    }),
                );
            }
            Stage::Unsent(_) | Stage::Ended { .. } => {}
        }
    }

    /// Ends a call that no worker took from its task queue in time.
    pub fn resolve_unserved(&mut self, id: CallId) {
        let unserved = self
            .entries
            .get_mut(&id)
            .and_then(|entry| entry.unserved.take());
        let error =
            unserved.unwrap_or_else(|| CallError::TimedOut("no worker took the call".into()));
        self.resolve(id, Err(error));
    }

    pub fn cancel(&mut self, id: CallId) {
        let Some(Entry { stage, .. }) = self.entries.get_mut(&id) else {
            return;
        };
        match stage {
            Stage::Unsent(_) => self.end(id, Err(CallError::Cancelled)),
            Stage::Local { cancelling, .. } | Stage::Starting { cancelling, .. } => {
                *cancelling = true
            }
            Stage::Sent { cancel, .. } => {
                let command = cancel.take().map(|command| *command);
                // Temporal does not answer the cancellation of a timer.
                if matches!(command, Some(Command::CancelTimer(_))) {
                    self.end(id, Err(CallError::Cancelled));
                }
                self.commands.extend(command);
            }
            Stage::Ended { .. } => {}
        }
    }

    pub fn cancel_all(&mut self) {
        let own = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.owner == Owner::Run);
        Vec::from_iter(own.map(|(id, _)| *id))
            .into_iter()
            .for_each(|id| self.cancel(id));
    }

    fn end(&mut self, id: CallId, resolution: Resolution) {
        self.ended += 1;
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.stage = Stage::Ended {
                order: self.ended,
                resolution,
            };
        }
    }

    fn ended(&self, id: CallId) -> Option<(u64, &Resolution)> {
        match &self.entries.get(&id)?.stage {
            Stage::Ended { order, resolution } => Some((*order, resolution)),
            _ => None,
        }
    }

    /// The position in `ids` of the call that ended first.
    pub fn first_ended(&self, ids: &[CallId]) -> Option<usize> {
        let ended = ids
            .iter()
            .enumerate()
            .filter_map(|(position, id)| Some((self.ended(*id)?.0, position)));
        ended.min().map(|(_, position)| position)
    }

    pub fn was_cancelled(&self, id: CallId) -> bool {
        matches!(self.ended(id), Some((_, Err(CallError::Cancelled))))
    }

    pub fn sending(&self, id: CallId) -> Sending {
        match self.entries.get(&id).map(|entry| &entry.stage) {
            Some(Stage::Unsent(_)) => Sending::Queued,
            Some(Stage::Local { .. }) => Sending::Local,
            Some(Stage::Starting { .. } | Stage::Sent { .. } | Stage::Ended { .. }) | None => {
                Sending::Done
            }
        }
    }

    pub fn has_local(&self) -> bool {
        self.entries
            .values()
            .any(|entry| matches!(entry.stage, Stage::Local { .. }))
    }

    pub fn unended(&self) -> Vec<CallId> {
        self.entries
            .keys()
            .copied()
            .filter(|id| self.ended(*id).is_none())
            .collect()
    }

    /// None unless the call has ended.
    pub fn collect(&mut self, id: CallId) -> Option<Resolution> {
        self.ended(id)?;
        match self.entries.remove(&id)?.stage {
            Stage::Ended { resolution, .. } => Some(resolution),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn open_activity(calls: &mut Calls, quick: bool) -> CallId {
        let id = calls.reserve();
        let request = ActivityRequest {
            id: id.to_string(),
            name: "test".into(),
            input: Payload::default(),
            quick,
            runs_once: false,
            timeout: Duration::from_secs(1),
            completed_by_others: false,
            elsewhere: None,
        };
        calls.open(id, Request::Activity(request), Owner::Run);
        id
    }

    fn sent(calls: &mut Calls) -> Vec<String> {
        let name = |command| match command {
            Command::ScheduleActivity(activity) => format!("queue {}", activity.seq),
            Command::ScheduleLocalActivity(activity) => format!("local {}", activity.seq),
            Command::RequestCancelActivity(activity) => format!("cancel {}", activity.seq),
            Command::StartTimer(timer) => format!("timer {}", timer.seq),
            other => panic!("unexpected {other:?}"),
        };
        calls.commands.drain(..).map(name).collect()
    }

    #[test]
    fn calls_beyond_500_queue_in_order_but_timers_do_not() {
        let mut calls = Calls::default();
        let ids: Vec<_> = (0..503).map(|_| open_activity(&mut calls, false)).collect();
        let timer = calls.reserve();
        calls.open(timer, Request::Timer(Duration::from_secs(1)), Owner::Run);
        calls.send_fresh(None);
        assert_eq!(sent(&mut calls)[499..], ["queue 500", "timer 504"]);

        calls.cancel(ids[500]);
        calls.resolve(ids[7], Ok(None));
        calls.send_queued();
        assert_eq!(sent(&mut calls), ["queue 502"]);
    }

    #[test]
    fn only_a_quick_call_that_is_awaited_alone_runs_locally() {
        let mut calls = Calls::default();
        let [_, awaited] = [true, true].map(|quick| open_activity(&mut calls, quick));
        calls.send_fresh(Some(awaited));
        let slow = open_activity(&mut calls, false);
        calls.send_fresh(Some(slow));
        assert_eq!(sent(&mut calls), ["queue 1", "local 2", "queue 3"]);
    }

    #[test]
    fn a_failed_local_try_goes_to_the_task_queue() {
        let mut calls = Calls::default();
        let id = open_activity(&mut calls, true);
        calls.send_fresh(Some(id));
        calls.resolve(id, Err(CallError::Failed("slow".into())));
        assert_eq!(sent(&mut calls), ["local 1", "queue 1"]);
        assert_eq!(calls.first_ended(&[id]), None);
    }

    #[test]
    fn a_long_row_of_local_calls_is_broken_up() {
        let mut calls = Calls::default();
        for _ in 0..18 {
            let id = open_activity(&mut calls, true);
            calls.send_fresh(Some(id));
            calls.resolve(id, Ok(None));
        }
        assert_eq!(sent(&mut calls)[15..], ["local 16", "queue 17", "local 18"]);
    }

    #[test]
    fn a_cancelled_call_has_not_ended_until_it_has_stopped() {
        let mut calls = Calls::default();
        let id = open_activity(&mut calls, false);
        calls.send_fresh(None);
        calls.cancel(id);
        calls.cancel(id);
        assert_eq!(sent(&mut calls), ["queue 1", "cancel 1"]);
        assert_eq!(calls.unended(), [id]);
        calls.resolve(id, Err(CallError::Failed("heartbeat timeout".into())));
        assert_eq!(calls.collect(id), Some(Err(CallError::Cancelled)));
    }

    #[test]
    fn the_first_to_end_wins_a_race_whatever_its_position() {
        let mut calls = Calls::default();
        let ids = [false, false].map(|quick| open_activity(&mut calls, quick));
        calls.send_fresh(None);
        calls.resolve(ids[1], Ok(None));
        calls.resolve(ids[0], Ok(None));
        assert_eq!(calls.first_ended(&ids), Some(1));
    }
}
