//! The steps around a stored workflow's stages. Each can be repeated.

use airlock_catalog::RUN_PERMISSION;
use airlock_definition::{StoredWorkflow, Watch, Workflow};
use airlock_engine::Reply;
use airlock_runs::protocol::{Cause, slot_of};
use airlock_store::{
    Document, HandledSyncs, Kind, LastRun, RunError, SchedulesPaused, Ticket, WatchError,
};
use airlock_types::names::shorten;
use airlock_types::{CallError, Refusal};
use anyhow::Result;
use chrono::Utc;
use serde_json::json;

use super::attempt::{Attempt, Done};
use crate::task::{Conclusion, Resolved, Slot};

/// One that runs, and one that waits.
const SLOTS: usize = 2;
const ERRORS_KEPT: usize = 5;

impl Attempt<'_> {
    pub async fn take_slot(&self, ticket: &Ticket) -> Result<Done> {
        let store = &self.services.store;
        self.free_dead_slots(&ticket.semaphore).await?;
        store.join_queue(ticket, SLOTS).await?;
        Ok(Done::with(json!(match store
            .queue(&ticket.semaphore)
            .await?
            .iter()
            .position(|holder| *holder == ticket.holder)
        {
            Some(0) => Slot::Running,
            Some(_) => Slot::Waiting,
            None => Slot::Full,
        })))
    }

    /// A waiter that was terminated would keep the waiting place until its turn.
    async fn free_dead_slots(&self, semaphore: &str) -> Result<()> {
        if self
            .runs()
            .evict_ended(self.services.store.queue(semaphore).await?)
            .await?
        {
            self.hand_out_permits(semaphore).await?;
        }
        Ok(())
    }

    /// Only the run that holds the slot gets here, so nothing else writes the workflow's notes.
    pub async fn resolve(&self, id: &str, cause: &Cause, run_id: &str) -> Result<Done> {
        let store = &self.services.store;
        let skip = |reason: &str| Ok(Done::with(json!(Resolved::Skip(reason.into()))));
        let Some((document, workflow)) = self.workflow(id).await? else {
            return skip("the workflow was deleted");
        };
        if !workflow.enabled && !matches!(cause, Cause::Manual) {
            return skip("the workflow is disabled");
        }
        if !matches!(cause, Cause::Manual) && store.note::<SchedulesPaused>("").await?.0 {
            return skip("all schedules are paused");
        }
        if matches!(cause, Cause::Watch) {
            let mut handled: HandledSyncs = store.note(id).await?;
            if handled.taken_by != run_id {
                match self
                    .take_new_syncs(&document, &workflow, &mut handled)
                    .await?
                {
                    Ok(true) => {
                        store
                            .set_note(
                                id,
                                &HandledSyncs {
                                    taken_by: run_id.to_owned(),
                                    ..handled
                                },
                            )
                            .await?
                    }
                    Ok(false) => return skip("an earlier run has handled every sync"),
                    Err(error) => return Ok(Done::Answered(Err(error))),
                }
            }
        }
        store
            .set_note(
                id,
                &LastRun {
                    last_run_at: Some(Utc::now()),
                    ..store.note(id).await?
                },
            )
            .await?;
        let actor = document.actor();
        Ok(Done::with(json!(Resolved::Run {
            actor,
            definition: workflow.definition().into()
        })))
    }

    pub async fn poll(&self, id: &str, poll_id: &str) -> Result<Done> {
        let store = &self.services.store;
        let Some((document, workflow)) = self.workflow(id).await? else {
            return Ok(Done::with(false));
        };
        let found = self
            .take_new_syncs(&document, &workflow, &mut store.note(id).await?)
            .await?;
        let error = WatchError(found.as_ref().err().map(ToString::to_string));
        if store.note::<WatchError>(id).await? != error {
            store.set_note(id, &error).await?;
        }
        match found {
            Ok(true) => self.free_dead_slots(&slot_of(id)).await?,
            Ok(false) => return Ok(Done::with(false)),
            Err(error) => {
                tracing::warn!(
                    workflow = workflow.name,
                    "a watch can start no run: {error}"
                );
                return Ok(Done::Answered(Err(error)));
            }
        }
        // A run reads the syncs when its turn comes, so one that waits will have these too.
        if store.queue(&slot_of(id)).await?.len() >= SLOTS {
            return Ok(Done::with(false));
        }
        let time = poll_id.trim_start_matches(&format!("seizu-workflow-poll:{id}-"));
        self.start_once(id, &format!("run:{time}"), Cause::Watch)
            .await?;
        Ok(Done::with(true))
    }

    /// Starts what the run triggers, notes its end, and gives up its slot.
    pub async fn conclude(
        &self,
        id: &str,
        cause: &Cause,
        ticket: Ticket,
        conclusion: Conclusion,
    ) -> Result<Done> {
        let (store, run_id) = (&self.services.store, &ticket.holder.run_id);
        let mut untriggered = Vec::new();
        let ending = match conclusion {
            Conclusion::Completed { errors, triggers } => {
                untriggered = self.trigger(id, run_id, cause, &triggers).await?;
                let errors = [errors, untriggered.clone()].concat();
                Some((
                    if errors.is_empty() {
                        "success"
                    } else {
                        "success_with_errors"
                    },
                    errors.join("\n"),
                ))
            }
            Conclusion::Failed(error) => Some(("failure", error)),
            Conclusion::Nothing => None,
        };
        let notices = match &ending {
            Some((status, cause)) if *status != "success" => {
                self.notices_of(id, &ticket.holder, status, cause).await?
            }
            _ => Vec::new(),
        };
        let mut last: LastRun = store.note(id).await?;
        let holds_slot = store.queue(&ticket.semaphore).await?.first() == Some(&ticket.holder);
        if let Some((status, error)) = ending.filter(|_| holds_slot && last.concluded_by != *run_id)
        {
            last.last_success_at = error.is_empty().then(Utc::now).or(last.last_success_at);
            last.last_errors.insert(
                0,
                RunError {
                    timestamp: Utc::now(),
                    error: shorten(&error, 4000),
                },
            );
            last.last_errors
                .truncate(if error.is_empty() { 0 } else { ERRORS_KEPT });
            store
                .set_note(
                    id,
                    &LastRun {
                        last_run_status: Some(status.into()),
                        concluded_by: run_id.clone(),
                        ..last
                    },
                )
                .await?;
        }
        self.leave_queues(&[ticket]).await?;
        Ok(Done::Answered(Ok(Reply {
            value: json!((!notices.is_empty()).then_some(notices)),
            dropped: untriggered,
            handles: Vec::new(),
        })))
    }

    /// Gives a note for each target that could not be started.
    async fn trigger(
        &self,
        id: &str,
        run_id: &str,
        cause: &Cause,
        targets: &[String],
    ) -> Result<Vec<String>> {
        let Some((document, _)) = self.workflow(id).await?.filter(|_| !targets.is_empty()) else {
            return Ok(Vec::new());
        };
        match self
            .services
            .rights
            .check_standing(&document.actor(), &[RUN_PERMISSION], None)
            .await
        {
            Err(Refusal::Fault(fault)) => return Err(fault),
            Err(refusal) => return Ok(vec![format!("nothing was triggered, as {refusal}")]),
            Ok(()) => {}
        }
        let mut chain = if let Cause::Triggered { chain } = cause {
            chain.clone()
        } else {
            Vec::new()
        };
        chain.push(id.to_owned());
        let mut notes = Vec::new();
        for target in targets {
            match self
                .services
                .store
                .find(Kind::Workflow, target)
                .await?
                .as_slice()
            {
                // Saving refuses a cycle, but a rename or two edits at once can still close one.
                [found] if chain.contains(&found.key.id) => notes.push(format!(
                    "{target:?} was not triggered, as it led to this run"
                )),
                [found] => {
                    self.start_once(
                        &found.key.id,
                        &format!("trigger:{id}:{run_id}"),
                        Cause::Triggered {
                            chain: chain.clone(),
                        },
                    )
                    .await?
                }
                found => notes.push(format!(
                    "{target:?} was not triggered, as {} workflows have that ID or name",
                    found.len()
                )),
            }
        }
        Ok(notes)
    }

    async fn start_once(&self, id: &str, marker: &str, cause: Cause) -> Result<()> {
        match self.runs().start_stored(id, marker, cause).await {
            Ok(_) | Err(Refusal::Conflict(_)) => Ok(()),
            Err(refusal) => Err(refusal.into()),
        }
    }

    pub async fn workflow(&self, id: &str) -> Result<Option<(Document, Workflow)>> {
        let Some(document) = self
            .services
            .store
            .document(&Kind::Workflow.key(id))
            .await?
        else {
            return Ok(None);
        };
        let StoredWorkflow { workflow, .. } = document.read()?;
        Ok(Some((document, workflow)))
    }

    /// Takes none while a run would be refused, so that they are still there once it would not.
    async fn take_new_syncs(
        &self,
        document: &Document,
        workflow: &Workflow,
        handled: &mut HandledSyncs,
    ) -> Result<Result<bool, CallError>> {
        Ok(
            match self
                .services
                .planner
                .plan(&workflow.definition(), &document.actor())
                .await
            {
                Err(Refusal::Fault(fault)) => return Err(fault),
                Err(refusal) => Err(CallError::Denied(refusal.to_string())),
                Ok(_) => (self.services.graph.syncs().await).and_then(|syncs| {
                    Watch::take_new(&workflow.watch_scans, &syncs, &mut handled.stamps)
                        .map_err(CallError::Invalid)
                }),
            },
        )
    }
}
