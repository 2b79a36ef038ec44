//! The gate in the activity: check the present, write the audit record, and only then act.

use std::pin::pin;

use airlock_definition::BuiltInCall;
use airlock_engine::{Call, Caller, Reply};
use airlock_store::{Admission, AuditEntry, Budget, Verdict};
use airlock_types::{CallError, Execution, Refusal};
use anyhow::{Context, Result};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Done, LOCAL_PATIENCE};
use crate::task::{Answer, BOOKKEEPING};

/// What a call has to pass, besides the standing of its user and plugin.
struct Terms<'a> {
    permission: Option<&'a str>,
    screened: Result<(), String>,
    budget: Option<&'a Budget>,
    execution: Execution,
}

impl Attempt<'_> {
    pub async fn call_capability(
        &self,
        entry: &AuditEntry,
        budget: &Budget,
        call: &Call,
    ) -> Result<Done> {
        let capabilities = &self.services.capabilities;
        let (capability, action) = capabilities
            .action(&entry.action)
            .with_context(|| format!("this worker has no {}", entry.action))?;
        let terms = Terms {
            permission: Some(action.permission),
            screened: capability.screen(call),
            budget: Some(budget),
            execution: Execution {
                attempts: capability.attempts(call, action),
                ..action.execution
            },
        };
        let standing = self.services.rights.as_ref();
        self.gated(entry, terms, |cancelled| async move {
            let answer = capability
                .perform(
                    call,
                    &Caller {
                        entry,
                        standing,
                        cancelled,
                        home: &self.home.queue,
                    },
                )
                .await;
            answer.inspect(|reply| self.home.note(entry, &reply.handles))
        })
        .await
    }

    pub async fn call_built_in(&self, entry: &AuditEntry, call: BuiltInCall) -> Result<Done> {
        let built_ins = &self.services.built_ins;
        let Some(built_in) = built_ins.get(&entry.action) else {
            // One that this worker has never heard of may be a newer worker's, so the call waits for that.
            built_ins
                .execution_of(&entry.action)
                .with_context(|| format!("this worker has no {}", entry.action))?;
            let reason = format!(
                "{} is no longer listed in WORKFLOW_ACTIVITY_MODULES",
                entry.action
            );
            self.services
                .store
                .record(entry, &Verdict::Denied(reason.clone()))
                .await?;
            return Ok(Done::Answered(Err(CallError::Denied(reason))));
        };
        let terms = Terms {
            permission: built_in.permission(),
            screened: Ok(()),
            budget: None,
            execution: built_in.execution(),
        };
        self.gated(entry, terms, |stop| async move {
            let produced = stop
                .run_until_cancelled(built_in.run(call))
                .await
                .ok_or(CallError::Cancelled)??;
            Ok(Reply {
                value: produced.output,
                handles: Vec::new(),
                dropped: produced.dropped,
            })
        })
        .await
    }

    pub async fn admit_launch(&self, entry: &AuditEntry, budget: &Budget) -> Result<Done> {
        let terms = Terms {
            permission: None,
            screened: Ok(()),
            budget: Some(budget),
            execution: BOOKKEEPING,
        };
        self.gated(entry, terms, |_| async { Ok(Value::Null.into()) })
            .await
    }

    async fn gated<Effect: Future<Output = Answer>>(
        &self,
        entry: &AuditEntry,
        terms: Terms<'_>,
        effect: impl FnOnce(CancellationToken) -> Effect,
    ) -> Result<Done> {
        let Execution {
            attempts, timeout, ..
        } = terms.execution;
        let admitted = self.admit(entry, terms).await?;
        let outcome = if admitted.is_ok() {
            "allowed"
        } else {
            "denied"
        };
        metrics::counter!("airlock_call_attempts_total", "action" => entry.action.clone(), "outcome" => outcome)
            .increment(1);
        let attempt = match admitted {
            Ok(attempt) => attempt,
            Err(reason) => return Ok(Done::Answered(Err(CallError::Denied(reason)))),
        };
        if attempt > attempts {
            let reason = format!(
                "{} was interrupted, and may be begun only {attempts} time(s)",
                entry.action
            );
            return Ok(Done::Answered(Err(CallError::Unavailable(reason))));
        }

        let stop = self.cancelled.child_token();
        let mut effect = pin!(effect(stop.clone()));
        let answer = match tokio::time::timeout(
            if self.is_local {
                LOCAL_PATIENCE
            } else {
                timeout
            },
            &mut effect,
        )
        .await
        {
            Ok(answer) => answer,
            Err(_) => {
                stop.cancel();
                effect.await
            }
        };
        Ok(match answer {
            Err(CallError::Cancelled) if self.cancelled.is_cancelled() => Done::Stopped,
            Err(CallError::Cancelled) if self.is_local => Done::too_slow(),
            Err(CallError::Cancelled) => Done::Answered(Err(CallError::TimedOut(format!(
                "{} took more than {} s",
                entry.action,
                timeout.as_secs()
            )))),
            Err(CallError::Unavailable(reason)) if attempt < attempts => Done::TryAgain(reason),
            answer => Done::Answered(answer),
        })
    }

    /// Gives the number of this attempt, or the reason for the denial. Either is on record by then.
    async fn admit(&self, entry: &AuditEntry, terms: Terms<'_>) -> Result<Result<u32, String>> {
        let allowed = match self
            .services
            .rights
            .check_caller(entry, terms.permission.as_slice())
            .await
        {
            Ok(()) => terms.screened,
            Err(Refusal::Fault(fault)) => return Err(fault),
            Err(refusal) => Err(refusal.to_string()),
        };
        let store = &self.services.store;
        if let Err(reason) = allowed {
            store
                .record(entry, &Verdict::Denied(reason.clone()))
                .await?;
            return Ok(Err(reason));
        }
        // Only what is harmless to repeat is tried locally, so such a try is not counted.
        Ok(
            match store.admit(entry, terms.budget, !self.is_local).await? {
                Admission::Attempt(number) => Ok(number),
                Admission::OverBudget(reason) => Err(reason),
            },
        )
    }
}
