//! Serves a guest's calls, behind the gate in the workflow.

use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::Contract;
use airlock_engine::{
    CallId, CallRequest, Driver, Finished, Input, Kind, Launch, Operation, Report, Stop,
};
use airlock_policy::Target;
use airlock_policy::gate::{self, Position};
use airlock_protocol::task::{CallCapability, LeaveQueues, Record, Release};
use airlock_protocol::{AuditEntry, Budget, Call, Handle, PluginStart, RunResult, Scope, Verdict};
use airlock_store::EventKind;
use airlock_types::names::shorten;
use airlock_types::{CallError, LogLevel};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;

use super::calls::Owner;
use super::commands::Request;
use super::context::Context;
use super::held::Held;
use super::trace::{Trace, launch_arguments};

/// Calls that are started and not collected.
const MAX_OPEN_CALLS: usize = 5000;
const MAX_EVENTS: u32 = 10_000;
const MAX_MESSAGE_BYTES: usize = 4096;

pub struct PluginDriver {
    pub(super) context: Arc<Context>,
    pub(super) contract: Arc<Contract>,
    pub(super) scope: Scope,
    pub(super) depth: u32,
    pub(super) held: Mutex<Held>,
}

impl PluginDriver {
    pub fn new(
        context: Arc<Context>,
        contract: Arc<Contract>,
        start: PluginStart,
    ) -> (Arc<Self>, Input) {
        let PluginStart {
            scope,
            phase,
            parameters,
            rows,
            state,
            handles,
            dropped,
            depth,
            children,
        } = start;
        if contract.manifest.phases.len() > 1 {
            context.emit(EventKind::Phase {
                name: phase.clone(),
            });
        }
        let mut held = Held {
            phase,
            dropped,
            children,
            first_rows: state.is_none().then_some(rows.len()),
            ..Held::default()
        };
        let (settings, handles) = (scope.settings.clone(), held.adopt(handles));
        let input = Input {
            parameters,
            rows,
            settings,
            state: state.map(|[state]| state),
            handles,
        };
        (
            Arc::new(Self {
                context,
                contract,
                scope,
                depth,
                held: Mutex::new(held),
            }),
            input,
        )
    }

    /// Stops all that the guest left open. Gives what was left out, and the run to continue as.
    pub async fn wind_down(&self) -> Result<(Vec<String>, Option<PluginStart>), Stop> {
        self.context.stop_all().await?;
        self.audit_withdrawn().await?;
        let open = self.held.lock().open.clone();
        // A call that the guest never collected may still have made something.
        for (call, _) in open
            .into_iter()
            .filter(|(_, kind)| matches!(kind, Kind::Child | Kind::Capability(_)))
        {
            self.discard(call).await?;
        }
        let unreleased = self.held.lock().unreleased.clone();
        for number in unreleased {
            self.release_handle(number).await?;
        }
        let Held {
            tickets,
            dropped,
            continuation,
            ..
        } = std::mem::take(&mut *self.held.lock());
        if !tickets.is_empty() {
            self.context
                .perform(LeaveQueues(tickets.into_values().collect()))
                .await?
                .ok();
        }
        Ok((dropped, continuation))
    }

    /// `write` is given the current phase. It runs only in a replay that is traced.
    pub(super) fn trace(&self, write: impl FnOnce(&Trace, &str)) {
        if let Some(trace) = &self.context.services.trace {
            write(trace, &self.held.lock().phase);
        }
    }

    pub(super) fn position<'a>(&'a self, held: &'a Held) -> Position<'a> {
        Position {
            manifest: &self.contract.manifest,
            phase: &held.phase,
        }
    }

    pub(super) fn audit_entry(
        &self,
        call_number: CallId,
        action: &str,
        target: &str,
    ) -> AuditEntry {
        AuditEntry {
            run_id: self.context.run_id.clone(),
            call_number,
            root: self.scope.root.clone(),
            workflow_id: self.context.workflow_id.clone(),
            user: self.scope.user.clone(),
            plugin: Some(self.scope.plugin.clone()),
            digest: Some(self.scope.digest.clone()),
            phase: Some(self.held.lock().phase.clone()),
            action: action.to_owned(),
            target: shorten(target, 500),
        }
    }

    pub(super) fn budget(&self, of: &str, limit: u32, setting: &str) -> Budget {
        let exhausted = format!(
            "the run, with its children and continuations, has used its {limit} {of} ({setting})"
        );
        Budget {
            name: format!("{of}:{}", self.scope.id),
            limit,
            cost: 1,
            exhausted,
        }
    }

    /// The guest learns of a denial only once it is on record.
    pub(super) async fn deny(&self, entry: AuditEntry, reason: String) -> Result<CallError, Stop> {
        self.context
            .perform(Record(vec![(entry, Verdict::Denied(reason.clone()))]))
            .await?
            .ok();
        Ok(CallError::Denied(reason))
    }

    pub(super) fn refuses_new_calls(&self) -> bool {
        self.cancel_requested() && !self.held.lock().cleaning_up
    }

    /// These two give the error, if the call ends before it has begun.
    async fn start_call(
        &self,
        id: CallId,
        request: CallRequest,
    ) -> Result<Option<CallError>, Stop> {
        let CallRequest {
            action,
            version,
            targets,
            handles,
            subject,
            arguments,
            sdk_grant,
        } = request;
        let (targets, gated) =
            self.gate_call(&action.id(), sdk_grant.as_deref(), targets, &handles);
        let named: Vec<_> = targets.iter().take(20).map(Target::to_string).collect();
        let entry = self.audit_entry(
            id,
            &action.id(),
            &if named.is_empty() {
                subject
            } else {
                named.join(" ")
            },
        );
        let handles = match gated {
            Ok(handles) => handles,
            Err(reason) => return self.deny(entry, reason).await.map(Some),
        };
        if action.may_stay_pending {
            self.held.lock().add_pending(id)?;
        }
        if !self.refuses_new_calls() {
            let call = Call {
                action: action.name.to_owned(),
                version: Some(version.to_owned()),
                arguments,
                handles,
                patterns: self.position(&self.held.lock()).patterns(&action.id()),
                result_bytes: self.scope.limits.result_bytes,
            };
            let budget = self.budget(
                "calls",
                self.scope.limits.call_budget,
                "AIRLOCK_CALL_BUDGET",
            );
            let execution = action.execution_under(self.scope.driver_version);
            self.context
                .start_task(
                    id,
                    None,
                    CallCapability {
                        entry: entry.clone(),
                        budget,
                        call,
                    },
                    execution,
                )
                .await?;
        }
        self.held.lock().unaudited.insert(id, entry);
        Ok(self.refuses_new_calls().then_some(CallError::Cancelled))
    }

    fn start_timer(&self, id: CallId, duration: Duration) -> Option<CallError> {
        if self.refuses_new_calls() {
            return Some(CallError::Cancelled);
        }
        self.context
            .state()
            .calls
            .open(id, Request::Timer(duration), Owner::Run);
        None
    }

    /// All that the call acts on, and its handles if it is allowed.
    fn gate_call(
        &self,
        action: &str,
        sdk_grant: Option<&str>,
        named: Vec<Target>,
        numbers: &[(u32, &str)],
    ) -> (Vec<Target>, Result<Vec<Handle>, String>) {
        let held = self.held.lock();
        let of_kind = |&(number, kind): &(u32, &str)| match held.handle(number)? {
            handle if handle.kind == kind => Ok(handle.clone()),
            handle => Err(format!(
                "handle {number} is a {}, not a {kind}",
                handle.kind
            )),
        };
        let resolved = numbers
            .iter()
            .map(of_kind)
            .collect::<Result<Vec<_>, String>>();
        let bound = resolved.and_then(|handles| {
            let mut targets = named.clone();
            for handle in &handles {
                if let Some(repository) = &handle.repository {
                    gate::bind_to_repository(&mut targets, &handle.kind, repository)?;
                }
            }
            Ok((targets, handles))
        });
        match bound {
            Ok((targets, handles)) => {
                let allowed = self.position(&held).may_call(
                    gate::Request {
                        action,
                        targets: &targets,
                        sdk_grant,
                    },
                    &self.scope.repositories,
                );
                (targets, allowed.map(|()| handles))
            }
            Err(reason) => (named, Err(reason)),
        }
    }

    /// Audits the calls that were cancelled. One that an activity had already admitted keeps its record.
    async fn audit_withdrawn(&self) -> Result<(), Stop> {
        let withdrawn: Vec<_> = {
            let (mut held, state) = (self.held.lock(), self.context.state());
            held.unaudited
                .extract_if(.., |id, _| state.calls.was_cancelled(*id))
                .map(|(_, entry)| (entry, Verdict::Cancelled))
                .collect()
        };
        if !withdrawn.is_empty() {
            self.context.perform(Record(withdrawn)).await?.ok();
        }
        Ok(())
    }

    async fn collect(
        &self,
        call: CallId,
        kind: Kind,
    ) -> Result<Result<(Finished, Vec<String>), CallError>, Stop> {
        self.context.wait_any(&[call]).await?;
        if self.context.state().calls.was_cancelled(call)
            && self.held.lock().unaudited.contains_key(&call)
        {
            self.audit_withdrawn().await?;
        }
        let collected = match kind {
            Kind::Child => self.context.child_result(call).await?.map(
                |RunResult {
                     output,
                     problems,
                     dropped,
                     ..
                 }| {
                    (
                        Finished {
                            value: json!({ "output": output, "problems": problems }),
                            handles: Vec::new(),
                        },
                        dropped,
                    )
                },
            ),
            _ => self.context.answer(call).await?.map(|reply| {
                (
                    Finished {
                        value: reply.value,
                        handles: self.held.lock().adopt(reply.handles),
                    },
                    reply.dropped,
                )
            }),
        };
        let mut held = self.held.lock();
        held.open.remove(&call);
        held.unaudited.remove(&call);
        held.pending.remove(&call);
        Ok(collected)
    }

    fn emit(&self, kind: EventKind) {
        let count = self.context.state().event_count;
        if count < MAX_EVENTS {
            self.context.emit(kind);
        } else if count == MAX_EVENTS {
            let message = format!(
                "the run has reported {MAX_EVENTS} times; the rest of its log and progress is not kept"
            );
            self.context.emit(EventKind::Log {
                level: LogLevel::Warning,
                message,
            });
        }
    }
}

#[async_trait]
impl Driver for PluginDriver {
    fn now(&self) -> Duration {
        self.context.state().now
    }

    fn step(&self) -> u64 {
        self.context.state().step
    }

    fn is_replaying(&self) -> bool {
        self.context.state().replaying
    }

    fn note_memory(&self, bytes: usize) {
        self.context.state().guest_bytes = bytes;
    }

    async fn start(&self, operation: Operation) -> Result<CallId, Stop> {
        if self.held.lock().open.len() >= MAX_OPEN_CALLS {
            return Err(Stop::Breach(format!(
                "the plugin has {MAX_OPEN_CALLS} calls open; wait for some before starting more"
            )));
        }
        let id = self.context.reserve();
        self.trace(|trace, phase| trace.start(id, phase, &operation));
        let (kind, refusal) = match operation {
            Operation::Timer(duration) => (Kind::Timer, self.start_timer(id, duration)),
            Operation::Call(request) => (
                Kind::Capability(request.action.capability),
                self.start_call(id, request).await?,
            ),
            Operation::Child(launch) => (Kind::Child, self.start_child(id, launch).await?),
            Operation::Acquire { name, permits } => {
                (Kind::Acquire, self.start_acquire(id, &name, permits).await?)
            }
        };
        if let Some(error) = refusal {
            self.context.state().calls.open_ended(id, Err(error));
        }
        self.held.lock().open.insert(id, kind);
        Ok(id)
    }

    async fn wait_any(&self, calls: &[CallId]) -> Result<usize, Stop> {
        if !(1..=MAX_OPEN_CALLS).contains(&calls.len()) {
            return Err(Stop::Breach(format!(
                "`wait-any` takes 1 to {MAX_OPEN_CALLS} calls"
            )));
        }
        calls
            .iter()
            .try_for_each(|call| self.held.lock().kind_of(*call).map(drop))?;
        self.context.wait_any(calls).await
    }

    async fn finish(&self, call: CallId, kind: Kind) -> Result<Result<Finished, CallError>, Stop> {
        let actual = self.held.lock().kind_of(call)?;
        if actual != kind {
            return Err(Stop::Breach(format!(
                "the plugin finished call {call} as {kind:?}, but it is {actual:?}"
            )));
        }
        let collected = self.collect(call, kind).await?;
        self.trace(|trace, _| match &collected {
            Ok((finished, _)) => trace.finish(call, Ok(finished.value.clone()), &finished.handles),
            Err(error) => trace.finish(call, Err(error.clone()), &[]),
        });
        if collected.is_err() {
            self.leave_queue(call).await?;
        }
        Ok(collected.map(|(finished, dropped)| {
            self.held.lock().note_dropped(dropped);
            finished
        }))
    }

    fn cancel(&self, call: CallId) -> Result<(), Stop> {
        self.held.lock().kind_of(call)?;
        self.context.state().calls.cancel(call);
        Ok(())
    }

    async fn discard(&self, call: CallId) -> Result<(), Stop> {
        let kind = self.held.lock().kind_of(call)?;
        self.cancel(call)?;
        // A child has acted on whatever it was given, so what it lacked still counts.
        if let (Ok((_, dropped)), Kind::Child) = (self.collect(call, kind).await?, kind) {
            self.held.lock().note_dropped(dropped);
        }
        self.leave_queue(call).await
    }

    async fn release(&self, permit: CallId) -> Result<(), Stop> {
        self.release_permit(permit).await
    }

    async fn release_handle(&self, number: u32) -> Result<(), Stop> {
        let handle = self
            .held
            .lock()
            .handle(number)
            .map_err(Stop::Breach)?
            .clone();
        if self.held.lock().unreleased.remove(&number) {
            self.context.perform(Release(handle)).await?.ok();
        }
        Ok(())
    }

    async fn enter_phase(&self, name: String) -> Result<Result<(), CallError>, Stop> {
        self.trace(|trace, phase| trace.call(None, phase, "workflow.enter", name.as_str().into()));
        let allowed = {
            let held = self.held.lock();
            self.position(&held).may_enter(&name, held.outstanding())
        };
        if let Err(reason) = allowed {
            return self
                .deny(
                    self.audit_entry(self.context.reserve(), "workflow.enter_phase", &name),
                    reason,
                )
                .await
                .map(Err);
        }
        self.held.lock().phase = name.clone();
        self.emit(EventKind::Phase { name });
        Ok(Ok(()))
    }

    async fn continue_as_new(&self, launch: Launch) -> Result<CallError, Stop> {
        self.trace(|trace, phase| {
            trace.call(
                None,
                phase,
                "workflow.continue_as_new",
                launch_arguments(&launch),
            )
        });
        self.prepare_continuation(launch)
            .await?
            .ok_or(Stop::Continued)
    }

    fn continue_suggested(&self) -> bool {
        self.context.state().should_continue_as_new()
    }

    fn cancel_requested(&self) -> bool {
        self.context.state().cancel_requested
    }

    fn begin_cleanup(&self) {
        // Asking early must not make a later cancellation pass unnoticed.
        let is_cancelled = self.cancel_requested();
        self.held.lock().cleaning_up = is_cancelled;
    }

    fn retry_only(&self, rows: Vec<u32>) {
        let mut held = self.held.lock();
        if let Some(count) = held.first_rows {
            held.failed_rows
                .get_or_insert_default()
                .extend(rows.into_iter().filter(|row| (*row as usize) < count));
        }
    }

    fn report(&self, report: Report) {
        self.trace(|trace, _| match &report {
            Report::Log { level, message } => {
                trace.log(level.as_str(), &shorten(message, MAX_MESSAGE_BYTES))
            }
            Report::Progress { done, message, .. } => trace.log(
                "progress",
                &format!("{done} {}", shorten(message, MAX_MESSAGE_BYTES)),
            ),
        });
        self.emit(match report {
            Report::Log { level, message } => EventKind::Log {
                level,
                message: shorten(&message, MAX_MESSAGE_BYTES),
            },
            Report::Progress {
                done,
                total,
                message,
            } => EventKind::Progress {
                done,
                total,
                message: shorten(&message, MAX_MESSAGE_BYTES),
            },
        });
    }
}
