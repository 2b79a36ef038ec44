//! Makes Temporal's Schedules agree with the store. All of it can be repeated, so any crash or
//! outage is put right by the next round.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use airlock_definition::{StoredWorkflow, Timing, Workflow};
use airlock_protocol::{Cause, slot_of};
use airlock_store::{Document, Kind, LastRun, ScheduleSync, SchedulesPaused};
use airlock_types::{Refusal, StoredWorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use temporalio_common::protos::temporal::api::schedule::v1::ScheduleSpec;

use crate::Workflows;
use crate::saving::id_of;
use crate::spec::WantedSchedule;

/// How long a save waits for its schedule. After that, the schedule is shown as `pending`.
const SYNC_TIMEOUT: Duration = Duration::from_secs(3);

/// What the store asks for one workflow.
struct WantedState {
    /// `None` for a workflow that runs only when asked.
    schedule: Option<WantedSchedule>,
    /// Why the workflow cannot run, if it cannot.
    paused_reason: Option<String>,
}

impl Workflows {
    /// Says when a workflow's schedule would fire next, were it not paused.
    pub fn next_run(&self, id: &StoredWorkflowId, workflow: &Workflow) -> Option<DateTime<Utc>> {
        let timing = workflow.schedule.as_ref()?.timing().ok()?;
        let offset = match timing {
            Timing::Every(_) => *self.interval_offsets.lock().get(id)?,
            Timing::At { .. } => 0,
        };
        let counted_from = DateTime::from_timestamp(offset, 0)?;
        timing.firings(Utc::now(), counted_from, 1).pop()
    }

    /// Reconciles these workflows in the background, and waits a short while for that to end.
    pub(crate) async fn sync_soon(self: &Arc<Self>, ids: Vec<StoredWorkflowId>) {
        let workflows = self.clone();
        let syncing = tokio::spawn(async move {
            for id in ids {
                if let Err(error) = workflows.reconcile(&id).await {
                    tracing::warn!(
                        id = id.as_str(),
                        "the schedule waits for the next round: {error:#}"
                    );
                }
            }
        });
        tokio::time::timeout(SYNC_TIMEOUT, syncing).await.ok();
    }

    /// Does one round: reconciles each workflow whose schedule differs, and each orphaned schedule.
    pub(crate) async fn reconcile_all(&self) -> Result<()> {
        let began = Instant::now();
        let (mut listed_notes, mut syncs, documents) = tokio::try_join!(
            self.list_notes(),
            self.store.notes::<ScheduleSync>(),
            self.store.documents(Kind::Workflow, "")
        )?;
        let all_paused: SchedulesPaused = self.store.note("").await?;
        for document in &documents {
            let id = id_of(document);
            // A newer server may have saved it, and then that one keeps its schedule.
            let stored: StoredWorkflow = match document.read() {
                Ok(stored) => stored,
                Err(error) => {
                    tracing::warn!(
                        id = id.as_str(),
                        "this server cannot read a workflow: {error:#}"
                    );
                    listed_notes.remove(&id);
                    continue;
                }
            };
            let wanted = self.wanted_state(&stored.workflow, &all_paused).await?;
            let wanted_notes = wanted.schedule.map(|schedule| schedule.notes());
            let temporal_agrees = listed_notes.remove(&id) == wanted_notes;
            let sync = syncs.remove(id.as_str()).unwrap_or_default();
            let is_recorded = sync.version == document.version
                && sync.error.is_none()
                && sync.paused_reason == wanted.paused_reason;
            if !temporal_agrees || !is_recorded {
                self.reconcile(&id).await?;
            }
        }
        for orphan in listed_notes.keys() {
            if let Err(error) = self.reconcile(orphan).await {
                tracing::warn!(
                    orphan = orphan.as_str(),
                    "a deleted workflow's schedule stays for now: {error:#}"
                );
            }
        }
        self.free_dead_slots(&documents).await?;
        metrics::gauge!("airlock_reconcile_seconds").set(began.elapsed());
        metrics::gauge!("airlock_schedules").set(documents.len() as f64);
        Ok(())
    }

    /// Makes one schedule agree with its workflow, and notes in the store how that went.
    ///
    /// A refusal by Temporal goes into that note. It is an error only if the workflow was deleted.
    async fn reconcile(&self, id: &StoredWorkflowId) -> Result<()> {
        let _scheduling = self.scheduling.lock().await;
        let Some(document) = self.store.document(&Kind::Workflow.key(id)).await? else {
            return self.schedules.delete(id).await;
        };
        let all_paused: SchedulesPaused = self.store.note("").await?;
        let StoredWorkflow { workflow, .. } = document.read()?;
        let wanted = self.wanted_state(&workflow, &all_paused).await?;
        let written = match &wanted.schedule {
            Some(schedule) => self.write_schedule(id, document.version, schedule).await,
            None => self.schedules.delete(id).await,
        };
        let sync = ScheduleSync {
            version: document.version,
            synced_at: written.is_ok().then(Utc::now),
            error: written.err().map(|error| format!("{error:#}")),
            paused_reason: wanted.paused_reason,
        };
        self.store.set_note(id, &sync).await
    }

    async fn wanted_state(
        &self,
        workflow: &Workflow,
        all_paused: &SchedulesPaused,
    ) -> Result<WantedState> {
        let paused_reason = match self.planner.check_workflow(workflow).await {
            Ok(Some(unavailable)) => Some(unavailable),
            Ok(None) if all_paused.0 => Some("all schedules are paused".into()),
            Ok(None) => None,
            Err(Refusal::Fault(fault)) => return Err(fault),
            Err(mistake) => Some(mistake.to_string()),
        };
        let mut schedule = self.schedule_for(workflow)?;
        if paused_reason.is_some() {
            schedule = schedule.map(WantedSchedule::paused);
        }
        Ok(WantedState {
            schedule,
            paused_reason,
        })
    }

    /// Gives the schedule that a workflow asks for, or `None` for one that runs only when asked.
    pub(crate) fn schedule_for(&self, workflow: &Workflow) -> Result<Option<WantedSchedule>> {
        let task_queue = &self.runs.temporal().settings.task_queue;
        WantedSchedule::of(workflow, self.settings.watch_poll, task_queue)
    }

    async fn write_schedule(
        &self,
        id: &StoredWorkflowId,
        version: i64,
        wanted: &WantedSchedule,
    ) -> Result<()> {
        let LastRun { last_run_at, .. } = self.store.note(id).await?;
        let dated = wanted.dated(id, last_run_at, Utc::now())?;
        let Some(existing) = self.schedules.find(id).await? else {
            self.note_interval_offset(id, dated.schedule.spec.as_ref());
            return self.schedules.create(id, dated).await;
        };
        if existing.notes == wanted.notes() {
            return Ok(());
        }
        // The run comes first, so that a crash before the update cannot lose it.
        if dated.is_due && !wanted.is_watch {
            self.start_due_run(id, version, last_run_at).await?;
        }
        self.note_interval_offset(id, dated.schedule.spec.as_ref());
        self.schedules.update(id, existing, dated.schedule).await
    }

    /// Starts an overdue run, under an ID that two servers agree on, so that it is not doubled.
    async fn start_due_run(
        &self,
        id: &StoredWorkflowId,
        version: i64,
        last_run_at: Option<DateTime<Utc>>,
    ) -> Result<()> {
        let last_run_seconds = last_run_at.map_or(0, |at| at.timestamp());
        let marker = format!("run:due-{version}-{last_run_seconds}");
        match self.runs.start_stored(id, &marker, Cause::Schedule).await {
            Ok(_) | Err(Refusal::Conflict(_)) => Ok(()),
            Err(refusal) => Err(refusal.into()),
        }
    }

    /// Takes the runs that have ended out of their workflows' slots.
    ///
    /// A terminated run cannot leave by itself, and its workflow would show as running until its
    /// next run.
    async fn free_dead_slots(&self, workflows: &[Document]) -> Result<()> {
        let queue_lengths = self.store.queue_lengths().await?;
        for workflow in workflows {
            let slot = slot_of(&id_of(workflow));
            if queue_lengths.contains_key(&slot) {
                let queue = self.store.queue(&slot).await?;
                self.runs.evict_ended(queue).await?;
            }
        }
        Ok(())
    }

    /// Lists the notes of each workflow's schedule, and remembers the offsets of their intervals.
    async fn list_notes(&self) -> Result<HashMap<StoredWorkflowId, String>> {
        let mut notes = HashMap::new();
        for (id, listed) in self.schedules.list().await? {
            self.note_interval_offset(&id, listed.spec.as_ref());
            notes.insert(id, listed.notes);
        }
        Ok(notes)
    }

    fn note_interval_offset(&self, id: &StoredWorkflowId, spec: Option<&ScheduleSpec>) {
        if let Some(interval) = spec.and_then(|spec| spec.interval.first()) {
            let offset = interval.phase.unwrap_or_default().seconds;
            self.interval_offsets.lock().insert(id.clone(), offset);
        }
    }
}
