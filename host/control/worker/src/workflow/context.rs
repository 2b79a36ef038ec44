//! What workflow code calls. Its futures end only when history says so, or when the store answers.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use airlock_engine::{CallId, Stop};
use airlock_protocol::labels::WITH_ERRORS_MEMO;
use airlock_protocol::{Answer, Assignment, PluginStart, Reply, RunResult, Start, Task, TypedTask};
use airlock_runs::payloads::{Packed, unpack};
use airlock_store::{Event, EventKind};
use airlock_types::{CallError, Execution, RunId, WorkflowId};
use anyhow::{Result, anyhow};
use chrono::DateTime;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_common::protos::temporal::api::common::v1::Payload;

use super::calls::{Owner, Sending};
use super::commands::{ActivityRequest, Elsewhere, Ending, Request};
use super::state::State;
use crate::RunServices;
use crate::executions::BOOKKEEPING;

/// What one step may put in the store. A definition's stage can hand on 200 outputs at their limit.
const MAX_STORED_BYTES_PER_STEP: usize = 256 << 20;

/// A worker that takes nothing from its own queue for this long is taken for dead.
const HOME_PATIENCE: Duration = Duration::from_secs(20);
/// Enough for the workers of a capability's queue to restart.
const QUEUE_PATIENCE: Duration = Duration::from_secs(300);

pub struct Context {
    pub workflow_id: WorkflowId,
    pub run_id: RunId,
    pub services: RunServices,
    state: Mutex<State>,
    stored_in_step: Mutex<(u64, usize)>,
    /// The large inputs that a replay has made and not saved, by call.
    unsaved: Mutex<BTreeMap<CallId, Packed>>,
}

impl Context {
    pub fn new(workflow_id: WorkflowId, run_id: RunId, services: RunServices) -> Self {
        Self {
            workflow_id,
            run_id,
            services,
            state: Mutex::default(),
            stored_in_step: Mutex::default(),
            unsaved: Mutex::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn reserve(&self) -> CallId {
        self.state().calls.reserve()
    }

    /// `label` is the activity's ID in Temporal; the call's number if None.
    pub async fn start_task(
        &self,
        id: CallId,
        label: Option<String>,
        task: impl Into<Task>,
        execution: Execution,
    ) -> Result<(), Stop> {
        let task = task.into();
        let request = self
            .activity(id, label.unwrap_or_else(|| id.to_string()), task, execution)
            .await?;
        self.state().calls.open(id, request, Owner::Run);
        Ok(())
    }

    pub async fn start_child(
        &self,
        id: CallId,
        workflow_id: WorkflowId,
        start: PluginStart,
    ) -> Result<(), Stop> {
        let (plugin, root) = (start.scope.plugin.clone(), start.scope.root.clone());
        let input = self.pack_input(id, &Start::Plugin(Box::new(start))).await?;
        self.state().calls.open(
            id,
            Request::Child {
                workflow_id,
                plugin,
                root,
                input,
            },
            Owner::Run,
        );
        Ok(())
    }

    /// Runs one of the host's own steps to its end, even in a cancelled run.
    pub async fn perform<T: TypedTask>(&self, task: T) -> Result<Answer<T::Value>, Stop> {
        let id = self.reserve();
        let request = self
            .activity(id, id.to_string(), task.into(), BOOKKEEPING)
            .await?;
        self.state().calls.open(id, request, Owner::Host);
        self.answer_of::<T>(id).await
    }

    async fn activity(
        &self,
        call: CallId,
        id: String,
        task: Task,
        execution: Execution,
    ) -> Result<Request, Stop> {
        let (name, completed_by_others) = (task.name().to_owned(), self.only_waits(&task));
        let elsewhere = self.elsewhere(&task);
        let root = self.state().root.clone();
        let quick = execution.quick
            && !matches!(task, Task::Release(_) | Task::Notify(_))
            && elsewhere.is_none();
        let input = self.pack_input(call, &Assignment { root, task }).await?;
        Ok(Request::Activity(ActivityRequest {
            id,
            name,
            input,
            quick,
            runs_once: execution.attempts == 1,
            timeout: execution.timeout,
            completed_by_others,
            elsewhere,
        }))
    }

    /// Says whether a task stays open, with no worker, until something else completes it.
    fn only_waits(&self, task: &Task) -> bool {
        if let Task::AwaitPermit(_) = task {
            return true;
        }
        let action = self.services.components.capabilities().action(task.name());
        action.is_some_and(|(_, action)| action.may_stay_pending)
    }

    /// Finds the task queue for a task that its run's own queue cannot serve.
    fn elsewhere(&self, task: &Task) -> Option<Elsewhere> {
        let name = task.name();
        if let Some(queue) = task.home().map(str::to_owned) {
            let (capability, _) = name.split_once('.')?;
            let unserved = CallError::Unavailable(format!(
                "{capability} lost: the worker that held it is gone"
            ));
            return Some(Elsewhere {
                queue,
                timeout: HOME_PATIENCE,
                unserved,
            });
        }
        let (capability, _) = self.services.components.capabilities().action(name)?;
        let queue = capability.task_queue()?.name;
        let unserved = CallError::TimedOut(format!(
            "no worker took {name} from its task queue; see AIRLOCK_WORKER_QUEUES"
        ));
        Some(Elsewhere {
            queue,
            timeout: QUEUE_PATIENCE,
            unserved,
        })
    }

    /// Parks the run until one of `ids` has ended, and gives its position.
    pub async fn wait_any(&self, ids: &[CallId]) -> Result<usize, Stop> {
        let mut has_parked = false;
        poll_fn(|_| {
            let mut state = self.state();
            let outcome = state
                .interruption()
                .map(Err)
                .or_else(|| state.calls.first_ended(ids).map(Ok));
            match outcome {
                Some(_) if has_parked => state.wake(),
                Some(_) => {}
                None => {
                    (has_parked, state.parked) =
                        (true, Some(ids.first().copied().filter(|_| ids.len() == 1)))
                }
            }
            outcome.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Waits for the activity that was started for a task of this type, and collects it.
    pub async fn answer_of<T: TypedTask>(&self, id: CallId) -> Result<Answer<T::Value>, Stop> {
        match self.collect(id).await? {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => Err(anyhow!("the activity of call {id} has no result").into()),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Waits for an activity or a timer, and collects it.
    pub async fn answer(&self, id: CallId) -> Result<Answer, Stop> {
        Ok(self
            .collect::<Answer>(id)
            .await?
            .and_then(|answer| answer.unwrap_or(Ok(Reply::default()))))
    }

    pub async fn child_result(&self, id: CallId) -> Result<Result<RunResult, CallError>, Stop> {
        Ok(self.collect(id).await?.map(Option::unwrap_or_default))
    }

    async fn collect<T: DeserializeOwned>(
        &self,
        id: CallId,
    ) -> Result<Result<Option<T>, CallError>, Stop> {
        self.wait_any(&[id]).await?;
        let resolution = self
            .state()
            .calls
            .collect(id)
            .ok_or_else(|| anyhow!("call {id} was collected twice"))?;
        Ok(match resolution {
            Ok(Some(payload)) => Ok(Some(unpack(&payload, &self.services.store).await?)),
            other => other.map(|_| None),
        })
    }

    /// Cancels whatever is open, and waits until all of it has stopped.
    pub async fn stop_all(&self) -> Result<(), Stop> {
        let unended = {
            let mut state = self.state();
            state.stop_enforcing();
            state.calls.cancel_all();
            state.calls.unended()
        };
        for id in unended {
            self.wait_any(&[id]).await?;
        }
        Ok(())
    }

    /// Makes the payload that a run ends with.
    pub async fn pack(&self, value: &(impl Serialize + Sync)) -> Result<Payload, Stop> {
        let packed = self.pack_within_limit(value)?;
        if self.state().replaying {
            return Ok(packed.payload);
        }
        Ok(packed.save(&self.services.store).await?)
    }

    async fn pack_input(
        &self,
        call: CallId,
        input: &(impl Serialize + Sync),
    ) -> Result<Payload, Stop> {
        let packed = self.pack_within_limit(input)?;
        let payload = packed.payload.clone();
        if !self.state().replaying {
            packed.save(&self.services.store).await?;
        } else if packed.stored_bytes() > 0 {
            self.unsaved.lock().insert(call, packed);
        }
        Ok(payload)
    }

    /// Saves the inputs that a replay has made, unless history has their calls already.
    ///
    /// The first try saved an input too, but a later version of the host may spell it differently.
    pub async fn save_unsent_inputs(&self) -> Result<()> {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        for (call, packed) in unsaved {
            let sending = self.state().calls.sending(call);
            let is_replaying = self.state().replaying;
            match sending {
                Sending::Done if is_replaying => {}
                Sending::Local if is_replaying => drop(self.unsaved.lock().insert(call, packed)),
                _ => drop(packed.save(&self.services.store).await?),
            }
        }
        Ok(())
    }

    fn pack_within_limit(&self, value: &impl Serialize) -> Result<Packed, Stop> {
        let root = self.state().root.clone();
        let step = self.state().step;
        let packed = Packed::new(value, &root)?;
        let mut stored = self.stored_in_step.lock();
        let earlier = if stored.0 == step { stored.1 } else { 0 };
        check_stored(earlier + packed.stored_bytes())?;
        *stored = (step, earlier + packed.stored_bytes());
        Ok(packed)
    }

    /// Gives the breach that ending the run with this result would be.
    pub fn check_size(&self, result: &RunResult) -> Result<(), Stop> {
        check_stored(airlock_types::json::size(&result.output))
    }

    pub async fn complete(&self, result: &RunResult) -> Result<Ending, Stop> {
        Ok(Ending::Completed {
            mark: result.errors().next().map(|_| WITH_ERRORS_MEMO),
            result: self.pack(result).await?,
        })
    }

    /// Shows something to whoever follows the run. Replay shows nothing again.
    pub fn emit(&self, kind: EventKind) {
        let mut state = self.state();
        state.event_count += 1;
        if state.replaying {
            return;
        }
        let is_progress = |kind: &EventKind| matches!(kind, EventKind::Progress { .. });
        if is_progress(&kind) {
            state.events.retain(|event| !is_progress(&event.kind));
        }
        let at = DateTime::UNIX_EPOCH + state.now;
        let event = Event {
            workflow_id: self.workflow_id.clone(),
            number: state.event_count,
            at,
            kind,
        };
        state.events.push(event);
    }
}

fn check_stored(bytes: usize) -> Result<(), Stop> {
    if bytes <= MAX_STORED_BYTES_PER_STEP {
        return Ok(());
    }
    let limit = MAX_STORED_BYTES_PER_STEP >> 20;
    Err(Stop::Breach(format!(
        "the run handed on more than {limit} MB without waiting"
    )))
}
