//! The gate in the activity: check the present, write the audit record, and only then act.

use std::pin::pin;

use airlock_engine::Caller;
use airlock_protocol::task::{AdmitLaunch, CallBuiltIn, CallCapability, Record};
use airlock_protocol::{Answer, AuditEntry, Budget, Reply, Verdict};
use airlock_store::Admission;
use airlock_types::{AuditOutcome, CallError, Execution, Permission, Refusal};
use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, AttemptEnd, LOCAL_TRY_TIMEOUT, Perform, Performed};
use crate::executions::BOOKKEEPING;

/// What a call has to pass, besides the rights of its user and plugin.
struct Terms<'a> {
    entry: &'a AuditEntry,
    permission: Option<Permission>,
    /// What the capability or the built-in itself says of the call.
    screened: Result<(), String>,
    budget: Option<&'a Budget>,
    execution: Execution,
}

/// What the gate decided. Either is on record by then.
enum Passage {
    /// The call may take effect. This counts its attempts so far, this one included.
    Allowed {
        attempt: u32,
    },
    Denied(String),
}

impl Perform<CallCapability> for Attempt<'_> {
    async fn perform(&self, task: CallCapability) -> Performed<CallCapability> {
        let CallCapability {
            entry,
            budget,
            call,
        } = &task;
        let found = self.services.capabilities.action(&entry.action);
        let (capability, action) = found.with_context(|| lacks(entry))?;
        let terms = Terms {
            entry,
            permission: Some(action.permission),
            screened: capability.screen(call),
            budget: Some(budget),
            execution: Execution {
                attempts: capability.attempts(call, action),
                ..action.execution
            },
        };
        let effect = |cancelled| async move {
            let caller = Caller {
                entry,
                standing: self.services.rights.as_ref(),
                cancelled,
                home: &self.home.queue,
            };
            let reply = capability.perform(call, &caller).await?;
            self.home.note(entry, &reply.handles);
            Ok(reply)
        };
        self.gated(terms, effect).await
    }
}

impl Perform<CallBuiltIn> for Attempt<'_> {
    async fn perform(&self, task: CallBuiltIn) -> Performed<CallBuiltIn> {
        let CallBuiltIn { entry, call } = task;
        let Some(built_in) = self.services.built_ins.get(&entry.action) else {
            return self.deny_disabled(&entry).await;
        };
        let terms = Terms {
            entry: &entry,
            permission: built_in.permission(),
            screened: Ok(()),
            budget: None,
            execution: built_in.execution(),
        };
        let effect = |stop: CancellationToken| async move {
            let ended = stop.run_until_cancelled(built_in.run(call)).await;
            let produced = ended.unwrap_or(Err(CallError::Cancelled))?;
            Ok(Reply {
                dropped: produced.dropped,
                ..Reply::from(produced.output)
            })
        };
        self.gated(terms, effect).await
    }
}

impl Perform<AdmitLaunch> for Attempt<'_> {
    async fn perform(&self, task: AdmitLaunch) -> Performed<AdmitLaunch> {
        let terms = Terms {
            entry: &task.entry,
            permission: None,
            screened: Ok(()),
            budget: Some(&task.budget),
            execution: BOOKKEEPING,
        };
        self.gated(terms, |_| async { Ok(Reply::from(())) }).await
    }
}

impl Perform<Record> for Attempt<'_> {
    async fn perform(&self, Record(verdicts): Record) -> Performed<Record> {
        for (entry, verdict) in &verdicts {
            self.services.store.record(entry, verdict).await?;
        }
        Ok(AttemptEnd::with(()))
    }
}

fn lacks(entry: &AuditEntry) -> String {
    format!("this worker has no {}", entry.action)
}

impl Attempt<'_> {
    /// Denies the call of a built-in that the operator has left out since the run began.
    async fn deny_disabled(&self, entry: &AuditEntry) -> Performed<CallBuiltIn> {
        // One that this worker has never heard of may be a newer worker's, so the call waits for that.
        let known = self.services.built_ins.execution_of(&entry.action);
        known.with_context(|| lacks(entry))?;
        let reason = format!(
            "{} is no longer listed in WORKFLOW_ACTIVITY_MODULES",
            entry.action
        );
        self.services
            .store
            .record(entry, &Verdict::Denied(reason.clone()))
            .await?;
        Ok(AttemptEnd::failing(CallError::Denied(reason)))
    }

    /// Runs `effect` if the call passes the gate. The token that it is given asks it to stop.
    async fn gated<T, Effect: Future<Output = Answer<T>>>(
        &self,
        terms: Terms<'_>,
        effect: impl FnOnce(CancellationToken) -> Effect,
    ) -> Result<AttemptEnd<Answer<T>>> {
        let action = &terms.entry.action;
        let Execution {
            attempts, timeout, ..
        } = terms.execution;
        let attempt = match self.pass(&terms).await? {
            Passage::Allowed { attempt } => attempt,
            Passage::Denied(reason) => return Ok(AttemptEnd::failing(CallError::Denied(reason))),
        };
        if attempt > attempts {
            let reason =
                format!("{action} was interrupted, and may be begun only {attempts} time(s)");
            return Ok(AttemptEnd::failing(CallError::Unavailable(reason)));
        }

        let stop = self.cancelled.child_token();
        let mut effect = pin!(effect(stop.clone()));
        let limit = if self.is_local {
            LOCAL_TRY_TIMEOUT
        } else {
            timeout
        };
        let answer = match tokio::time::timeout(limit, &mut effect).await {
            Ok(answer) => answer,
            Err(_) => {
                stop.cancel();
                effect.await
            }
        };
        Ok(match answer {
            Err(CallError::Cancelled) if self.cancelled.is_cancelled() => AttemptEnd::Stopped,
            Err(CallError::Cancelled) if self.is_local => AttemptEnd::too_slow(),
            Err(CallError::Cancelled) => {
                let reason = format!("{action} took more than {} s", timeout.as_secs());
                AttemptEnd::failing(CallError::TimedOut(reason))
            }
            Err(CallError::Unavailable(reason)) if attempt < attempts => {
                AttemptEnd::TryAgain(reason)
            }
            answer => AttemptEnd::Answered(answer),
        })
    }

    /// Decides on a call, and counts the decision.
    async fn pass(&self, terms: &Terms<'_>) -> Result<Passage> {
        let passage = self.decide(terms).await?;
        let outcome = match passage {
            Passage::Allowed { .. } => AuditOutcome::Allowed,
            Passage::Denied(_) => AuditOutcome::Denied,
        };
        let action = terms.entry.action.clone();
        metrics::counter!("airlock_call_attempts_total", "action" => action, "outcome" => outcome.as_str())
            .increment(1);
        Ok(passage)
    }

    async fn decide(&self, terms: &Terms<'_>) -> Result<Passage> {
        let Terms {
            entry,
            permission,
            budget,
            ..
        } = *terms;
        let rights = self
            .services
            .rights
            .check_caller(entry, permission.as_slice())
            .await;
        let allowed = match rights {
            Ok(()) => terms.screened.clone(),
            Err(Refusal::Fault(fault)) => return Err(fault),
            Err(refusal) => Err(refusal.to_string()),
        };
        let store = &self.services.store;
        if let Err(reason) = allowed {
            store
                .record(entry, &Verdict::Denied(reason.clone()))
                .await?;
            return Ok(Passage::Denied(reason));
        }
        // Only what is harmless to repeat is tried locally, so such a try is not counted.
        let counts_as_attempt = !self.is_local;
        Ok(match store.admit(entry, budget, counts_as_attempt).await? {
            Admission::Attempt(attempt) => Passage::Allowed { attempt },
            Admission::OverBudget(reason) => Passage::Denied(reason),
        })
    }
}
