//! Tells people of a stored workflow's bad end.

use std::collections::BTreeSet;
use std::time::Duration;

use airlock_protocol::task::Notify;
use airlock_protocol::{AuditEntry, Notice, Task, TicketHolder};
use airlock_store::{Admission, Event, EventKind};
use airlock_types::names::shorten;
use airlock_types::{CallError, LogLevel, StoredWorkflowId};
use anyhow::Result;

use super::attempt::{Attempt, AttemptEnd, Attempted, Perform};
use super::conclusion::RunEnd;

const SEND_TIMEOUT: Duration = Duration::from_secs(50);
const MAX_CAUSE_BYTES: usize = 1500;

/// A notice passes no gate, since a run that failed for want of rights must be heard of too.
impl Perform<Notify> for Attempt<'_> {
    async fn perform(&self, task: Notify) -> Attempted<Notify> {
        let sent = match self.services.store.admit(&task.entry, None, true).await? {
            Admission::Attempt(1) => self.send(&task).await,
            _ => Err(CallError::Failed(
                "its worker was stopped, and it is never sent twice".into(),
            )),
        };
        if let Err(error) = sent {
            self.report_unsent(&task, &error).await;
        }
        Ok(AttemptEnd::with(()))
    }
}

impl Attempt<'_> {
    /// Makes a task for each who is to hear of this run's end.
    pub async fn notices_of(
        &self,
        id: &StoredWorkflowId,
        run: &TicketHolder,
        end: &RunEnd,
    ) -> Result<Vec<Task>> {
        let Some(stored) = self.stored_workflow(id).await? else {
            return Ok(Vec::new());
        };
        let mut recipients: BTreeSet<_> = self.services.notifier.for_all().recipients().collect();
        if let Some(own) = &stored.workflow.on_failure {
            recipients.extend(own.recipients());
        }
        let notice = Notice {
            workflow: stored.workflow.name,
            workflow_id: id.clone(),
            run: run.workflow_id.clone(),
            status: end.status,
            cause: shorten(&end.error, MAX_CAUSE_BYTES),
        };
        let mut tasks = Vec::new();
        for recipient in recipients {
            let target = format!("{recipient:?}");
            let entry = AuditEntry {
                run_id: run.run_id.clone(),
                workflow_id: run.workflow_id.clone(),
                ..AuditEntry::outside_a_run(&run.workflow_id, &stored.actor, "notify", &target)
            };
            tasks.push(Task::Notify(Notify {
                entry,
                recipient,
                notice: notice.clone(),
            }));
        }
        Ok(tasks)
    }

    async fn send(&self, task: &Notify) -> Result<(), CallError> {
        let sending = self.services.notifier.send(&task.recipient, &task.notice);
        let timed = tokio::time::timeout(SEND_TIMEOUT, sending).await;
        timed.unwrap_or_else(|_| Err(CallError::TimedOut("no answer".into())))
    }

    /// Puts a notice's failure into the log, the metrics and the run's own events.
    async fn report_unsent(&self, task: &Notify, error: &CallError) {
        let Notify {
            entry,
            recipient,
            notice,
        } = task;
        let message = format!("the notification of {recipient:?} failed: {error}");
        tracing::warn!(run = notice.run.as_str(), "{message}");
        metrics::counter!("airlock_notifications_failed_total").increment(1);
        let event = Event {
            workflow_id: notice.run.clone(),
            number: 0,
            at: chrono::Utc::now(),
            kind: EventKind::Log {
                level: LogLevel::Warning,
                message,
            },
        };
        // The run numbers its own events, so this one counts in a series of its own.
        let series = format!("{} {}", entry.run_id, entry.target);
        self.services
            .store
            .add_events(&entry.root, &series, &[event])
            .await
            .ok();
    }
}
