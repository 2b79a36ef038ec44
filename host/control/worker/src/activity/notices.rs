use std::collections::BTreeSet;
use std::time::Duration;

use airlock_definition::{Notice, Recipient};
use airlock_store::{Admission, AuditEntry, Event, EventKind, TicketHolder};
use airlock_types::CallError;
use airlock_types::names::shorten;
use anyhow::Result;
use serde_json::Value;

use super::attempt::{Attempt, Done};
use crate::task::Task;

const TIMEOUT: Duration = Duration::from_secs(50);
const MAX_CAUSE_BYTES: usize = 1500;

impl Attempt<'_> {
    pub async fn notices_of(
        &self,
        id: &str,
        run: &TicketHolder,
        status: &str,
        cause: &str,
    ) -> Result<Vec<Task>> {
        let notifier = &self.services.notifier;
        let Some((document, workflow)) = self.workflow(id).await? else {
            return Ok(Vec::new());
        };
        let recipients = BTreeSet::from_iter(
            workflow
                .on_failure
                .iter()
                .chain([notifier.for_all()])
                .flat_map(|whom| whom.recipients()),
        );
        let notice = Notice {
            workflow: workflow.name,
            workflow_id: id.into(),
            run: run.workflow_id.clone(),
            status: status.into(),
            cause: shorten(cause, MAX_CAUSE_BYTES),
        };
        let task = |recipient: Recipient| {
            let entry = AuditEntry::outside_a_run(
                &run.workflow_id,
                &document.actor(),
                "notify",
                &format!("{recipient:?}"),
            );
            let entry = AuditEntry {
                run_id: run.run_id.clone(),
                workflow_id: run.workflow_id.clone(),
                ..entry
            };
            Task::Notify {
                entry,
                recipient,
                notice: notice.clone(),
            }
        };
        Ok(recipients.into_iter().map(task).collect())
    }

    /// It passes no gate, since a run that failed for want of rights must be heard of too. Its audit record keeps it to once.
    pub async fn notify(
        &self,
        entry: &AuditEntry,
        recipient: &Recipient,
        notice: &Notice,
    ) -> Result<Done> {
        let store = &self.services.store;
        let sent = match store.admit(entry, None, true).await? {
            Admission::Attempt(1) => {
                tokio::time::timeout(TIMEOUT, self.services.notifier.send(recipient, notice))
                    .await
                    .unwrap_or(Err(CallError::TimedOut("no answer".into())))
            }

            _ => Err(CallError::Failed(
                "its worker was stopped, and it is never sent twice".into(),
            )),
        };
        if let Err(error) = sent {
            let message = format!("the notification of {recipient:?} failed: {error}");
            tracing::warn!(run = notice.run, "{message}");
            metrics::counter!("airlock_notifications_failed_total").increment(1);
            let event = Event {
                workflow_id: notice.run.clone(),
                number: 0,
                at: chrono::Utc::now(),
                kind: EventKind::Log {
                    level: "warning".into(),
                    message,
                },
            };
            store
                .add_events(
                    &entry.root,
                    &format!("{} {}", entry.run_id, entry.target),
                    &[event],
                )
                .await
                .ok();
        }
        Ok(Done::with(Value::Null))
    }
}
