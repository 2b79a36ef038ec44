//! What one run knows of its history so far.

use std::time::Duration;

use airlock_engine::{CallId, Stop};
use airlock_store::Event;
use airlock_types::{CallError, Limits, WorkflowId};
use temporalio_common::protos::coresdk::activity_result::activity_resolution::Status as ActivityStatus;
use temporalio_common::protos::coresdk::child_workflow::child_workflow_result::Status as ChildStatus;
use temporalio_common::protos::coresdk::workflow_activation::{ResolveActivity, WorkflowActivation};
use temporalio_common::protos::coresdk::workflow_activation::resolve_child_workflow_execution_start::Status as StartStatus;
use temporalio_common::protos::coresdk::workflow_activation::workflow_activation_job::Variant as Job;
use temporalio_common::protos::coresdk::workflow_commands::{QueryResult, SetPatchMarker, UpdateResponse, query_result, update_response};
use temporalio_common::protos::temporal::api::enums::v1::TimeoutType;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;

use super::calls::{Calls, Owner, Resolution};
use super::commands::Request;

/// Leaves room below Temporal's 50 MB for the calls that are open when the limit is met.
const MAX_HISTORY_BYTES: u64 = 40 << 20;

#[derive(Default)]
pub struct State {
    pub calls: Calls,
    /// The workflow ID of the run that the user started.
    pub root: WorkflowId,
    /// The run's own clock, which moves only when it wakes.
    pub now: Duration,
    pub step: u64,
    /// Set while the run waits, to the call if it waits for only one.
    pub parked: Option<Option<CallId>>,
    pub replaying: bool,
    pub cancel_requested: bool,
    pub events: Vec<Event>,
    pub event_count: u32,
    pub guest_bytes: usize,
    activation_time: Duration,
    history_events: u32,
    history_bytes: u64,
    server_suggests_continuing: bool,
    patches: Vec<String>,
    /// Set while a guest runs, as only a guest can be interrupted.
    limits: Option<Limits>,
    cleanup_deadline: Option<CallId>,
}

impl State {
    pub fn apply(&mut self, activation: WorkflowActivation) {
        self.replaying = activation.is_replaying;
        self.history_events = activation.history_length;
        self.history_bytes = activation.history_size_bytes;
        self.server_suggests_continuing = activation.continue_as_new_suggested;
        if let Some(time) = activation.timestamp {
            self.activation_time =
                Duration::new(time.seconds.unsigned_abs(), time.nanos.unsigned_abs());
        }
        // Replay may put a local result into the same activation as events that came before it.
        // Taking it last gives the same commands in the same order either way.
        let (local, recorded): (Vec<_>, Vec<_>) =
            (activation.jobs.into_iter().filter_map(|job| job.variant)).partition(|job| {
                matches!(
                    job,
                    Job::ResolveActivity(ResolveActivity { is_local: true, .. })
                )
            });
        let was_cancelled = self.cancel_requested;
        recorded.into_iter().for_each(|job| self.apply_job(job));
        if self.cancel_requested && !was_cancelled {
            self.calls.cancel_all();
            self.start_cleanup_deadline();
        }
        self.calls.send_queued();
        local.into_iter().for_each(|job| self.apply_job(job));
    }

    fn apply_job(&mut self, job: Job) {
        let unsupported = || {
            Failure::application_failure("Airlock's runs take no queries or updates".into(), true)
        };
        match job {
            Job::InitializeWorkflow(_) => self.now = self.activation_time,
            Job::CancelWorkflow(_) => self.cancel_requested = true,
            Job::NotifyHasPatch(patch) => self.patches.push(patch.patch_id),
            Job::FireTimer(timer) => self.calls.resolve(timer.seq, Ok(None)),
            Job::ResolveActivity(activity) => {
                let resolution = match activity.result.and_then(|result| result.status) {
                    Some(ActivityStatus::Completed(success)) => Ok(success.result),
                    Some(ActivityStatus::Cancelled(_)) => Err(CallError::Cancelled),
                    Some(ActivityStatus::Failed(failed))
                        if found_no_worker(failed.failure.as_ref()) =>
                    {
                        return self.calls.resolve_unserved(activity.seq);
                    }
                    Some(ActivityStatus::Failed(failed)) => failure(failed.failure),
                    Some(ActivityStatus::Backoff(_)) | None => failure(None),
                };
                self.calls.resolve(activity.seq, resolution);
            }
            Job::ResolveChildWorkflowExecutionStart(start) => match start.status {
                Some(StartStatus::Succeeded(_)) => self.calls.child_started(start.seq),
                Some(StartStatus::Cancelled(_)) => {
                    self.calls.resolve(start.seq, Err(CallError::Cancelled))
                }
                Some(StartStatus::Failed(_)) | None => {
                    self.calls.resolve(
                        start.seq,
                        Err(CallError::Failed(
                            "Temporal refused to start the child run".into(),
                        )),
                    );
                }
            },
            Job::ResolveChildWorkflowExecution(child) => {
                let resolution = match child.result.and_then(|result| result.status) {
                    Some(ChildStatus::Completed(success)) => Ok(success.result),
                    Some(ChildStatus::Cancelled(_)) => Err(CallError::Cancelled),
                    Some(ChildStatus::Failed(failed)) => failure(failed.failure),
                    None => failure(None),
                };
                self.calls.resolve(child.seq, resolution);
            }
            Job::QueryWorkflow(query) => {
                let variant = Some(query_result::Variant::Failed(unsupported()));
                self.calls.commands.push(
                    QueryResult {
                        query_id: query.query_id,
                        variant,
                    }
                    .into(),
                );
            }
            Job::DoUpdate(update) => {
                let response = Some(update_response::Response::Rejected(unsupported()));
                self.calls.commands.push(
                    UpdateResponse {
                        protocol_instance_id: update.protocol_instance_id,
                        response,
                    }
                    .into(),
                );
            }
            // A reset keeps the seed that the run began with, and Airlock uses none of the rest.
            Job::UpdateRandomSeed(_)
            | Job::SignalWorkflow(_)
            | Job::ResolveSignalExternalWorkflow(_)
            | Job::ResolveRequestCancelExternalWorkflow(_)
            | Job::ResolveNexusOperationStart(_)
            | Job::ResolveNexusOperation(_)
            | Job::RemoveFromCache(_) => {}
        }
    }

    pub fn wake(&mut self) {
        self.step += 1;
        self.now = self.now.max(self.activation_time);
    }

    /// From now on the history is bounded, and so is the time that a cancelled run may go on.
    pub fn enforce(&mut self, limits: Limits) {
        self.limits = Some(limits);
        if self.cancel_requested {
            self.start_cleanup_deadline();
        }
    }

    pub fn stop_enforcing(&mut self) {
        self.limits = None;
        if let Some(deadline) = self.cleanup_deadline.take() {
            self.calls.cancel(deadline);
        }
    }

    fn start_cleanup_deadline(&mut self) {
        let Some(limits) = self.limits else { return };
        let id = self.calls.reserve();
        self.calls.open(
            id,
            Request::Timer(Duration::from_secs(limits.cleanup_seconds)),
            Owner::Host,
        );
        self.calls.send(id, false);
        self.cleanup_deadline = Some(id);
    }

    /// Why the guest may not go on, if it may not.
    pub fn interruption(&self) -> Option<Stop> {
        let limit = self.limits?.history_events;
        if self
            .cleanup_deadline
            .is_some_and(|deadline| self.calls.first_ended(&[deadline]).is_some())
        {
            return Some(Stop::CleanupOver);
        }
        (self.history_events > limit || self.history_bytes > MAX_HISTORY_BYTES).then(|| {
            Stop::Breach(format!(
                "the run's history passed its limit of {limit} events (AIRLOCK_HISTORY_EVENTS) or {} MB; \
                 move long loops into child runs, or continue as new",
                MAX_HISTORY_BYTES >> 20
            ))
        })
    }

    pub fn should_continue_as_new(&self) -> bool {
        self.server_suggests_continuing
            || self
                .limits
                .is_some_and(|limits| self.history_events > limits.history_events / 2)
    }

    /// Records that the run got here. False if this is a replay of a run that did not.
    pub fn patched(&mut self, id: &str) -> bool {
        let is_patched = !self.replaying || self.patches.iter().any(|patch| patch == id);
        if is_patched {
            self.calls.commands.push(
                SetPatchMarker {
                    patch_id: id.to_owned(),
                    deprecated: false,
                }
                .into(),
            );
        }
        is_patched
    }
}

/// A failure and its causes, outermost first.
fn causes(failure: Option<&Failure>) -> impl Iterator<Item = &Failure> {
    std::iter::successors(failure, |failure| failure.cause.as_deref())
}

/// Only an activity on another task queue has this timeout.
fn found_no_worker(failure: Option<&Failure>) -> bool {
    causes(failure).any(|cause| match &cause.failure_info {
        Some(FailureInfo::TimeoutFailureInfo(info)) => {
            info.timeout_type() == TimeoutType::ScheduleToStart
        }
        _ => false,
    })
}

/// Takes the innermost message, as the outer ones are Temporal's wrappers.
fn failure(failure: Option<Failure>) -> Resolution {
    let innermost = causes(failure.as_ref()).last();
    let reason = innermost.map_or("Temporal gave no reason", |failure| &failure.message);
    Err(CallError::Failed(reason.to_owned()))
}
