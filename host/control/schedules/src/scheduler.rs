//! Makes Temporal's Schedules agree with the store. Each step can be repeated, so any crash or
//! outage is put right by the next round.

use std::collections::HashMap;
use std::time::Instant;

use airlock_definition::{StoredWorkflow, Timing, Workflow};
use airlock_protocol::{Cause, slot_of};
use airlock_runs::payloads::Packed;
use airlock_store::{Document, Kind, LastRun, ScheduleSync, SchedulesPaused};
use airlock_types::{Refusal, StoredWorkflowId};
use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_common::protos::temporal::api::common::v1::Memo;
use temporalio_common::protos::temporal::api::schedule::v1::{
    SchedulePatch, ScheduleSpec, TriggerImmediatelyRequest,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    CreateScheduleRequest, DeleteScheduleRequest, DescribeScheduleRequest,
    DescribeScheduleResponse, ListSchedulesRequest, UpdateScheduleRequest,
};
use uuid::Uuid;

use crate::Workflows;
use crate::spec::Wanted;

const ID_PREFIX: &str = "seizu-workflow-schedule:";
const OWNER_MEMO: &str = "airlock_installation";

impl Workflows {
    pub(crate) async fn reconcile_all(&self) -> Result<()> {
        let began = Instant::now();
        let (mut listed, mut recorded, documents) = tokio::try_join!(
            self.list_schedules(),
            self.store.notes::<ScheduleSync>(),
            self.store.documents(Kind::Workflow, "")
        )?;
        let SchedulesPaused(all_paused) = self.store.note("").await?;
        for document in &documents {
            let (id, (wanted, paused_reason)) =
                (&document.key.id, self.wanted(document, all_paused).await?);
            let sync = recorded.remove(id).unwrap_or_default();
            let is_recorded = (sync.version, sync.error, sync.paused_reason)
                == (document.version, None, paused_reason);
            if listed.remove(id) != wanted.map(|wanted| wanted.notes()) || !is_recorded {
                self.reconcile(id).await?;
            }
        }
        for orphan in listed.keys() {
            self.reconcile(orphan).await.unwrap_or_else(|error| {
                tracing::warn!(
                    orphan,
                    "a deleted workflow's schedule stays for now: {error:#}"
                )
            });
        }
        self.free_dead_slots(&documents).await?;
        metrics::gauge!("airlock_reconcile_seconds").set(began.elapsed());
        metrics::gauge!("airlock_schedules").set(documents.len() as f64);
        Ok(())
    }

    /// Or the workflow of a terminated run would show as running until its next run.
    async fn free_dead_slots(&self, workflows: &[Document]) -> Result<()> {
        let taken = self.store.queue_lengths().await?;
        for slot in workflows
            .iter()
            .map(|workflow| slot_of(&workflow.key.id.as_str().into()))
            .filter(|slot| taken.contains_key(slot))
        {
            self.runs
                .evict_ended(self.store.queue(&slot).await?)
                .await?;
        }
        Ok(())
    }

    /// When its schedule fires next, were it not paused.
    pub fn next_run(&self, id: &StoredWorkflowId, workflow: &Workflow) -> Option<DateTime<Utc>> {
        let timing = workflow.schedule.as_ref()?.timing().ok()?;
        let phase = if matches!(timing, Timing::Every(_)) {
            *self.phases.lock().get(id.as_str())?
        } else {
            0
        };
        timing
            .firings(Utc::now(), DateTime::from_timestamp(phase, 0)?, 1)
            .pop()
    }

    fn note_phase(&self, id: &str, spec: Option<&ScheduleSpec>) {
        if let Some(interval) = spec.and_then(|spec| spec.interval.first()) {
            self.phases.lock().insert(
                id.to_owned(),
                interval.phase.map_or(0, |phase| phase.seconds),
            );
        }
    }

    /// A refusal by Temporal is recorded with the workflow. It is an error only if that was deleted.
    pub(crate) async fn reconcile(&self, id: &str) -> Result<()> {
        let _scheduling = self.scheduling.lock().await;
        let Some(document) = self.store.document(&Kind::Workflow.key(id)).await? else {
            return self.remove_schedule(id).await;
        };
        let (wanted, paused_reason) = self
            .wanted(&document, self.store.note::<SchedulesPaused>("").await?.0)
            .await?;
        let applied = match wanted {
            Some(wanted) => self.write_schedule(id, document.version, &wanted).await,
            None => self.remove_schedule(id).await,
        };
        let error = applied.err().map(|error| format!("{error:#}"));
        let synced_at = error.is_none().then(Utc::now);
        self.store
            .set_note(
                id,
                &ScheduleSync {
                    version: document.version,
                    error,
                    paused_reason,
                    synced_at,
                },
            )
            .await
    }

    /// Also gives the reason why the workflow cannot run, if there is one.
    async fn wanted(
        &self,
        document: &Document,
        all_paused: bool,
    ) -> Result<(Option<Wanted>, Option<String>)> {
        let StoredWorkflow { workflow, .. } = document.read()?;
        let paused_reason = match self.planner.check_workflow(&workflow).await {
            Ok(unavailable) => {
                unavailable.or(all_paused.then(|| "all schedules are paused".into()))
            }
            Err(Refusal::Fault(fault)) => return Err(fault),
            Err(mistake) => Some(mistake.to_string()),
        };
        let task_queue = &self.runs.temporal().settings.task_queue;
        Ok((
            Wanted::of(
                &workflow,
                paused_reason.is_none(),
                self.settings.watch_poll,
                task_queue,
            )?,
            paused_reason,
        ))
    }

    async fn write_schedule(&self, id: &str, version: i64, wanted: &Wanted) -> Result<()> {
        let temporal = self.runs.temporal();
        let LastRun { last_run_at, .. } = self.store.note(id).await?;
        let (schedule, is_due) = wanted.schedule(id, last_run_at)?;
        let patch = is_due.then(|| SchedulePatch {
            trigger_immediately: Some(TriggerImmediatelyRequest::default()),
            ..Default::default()
        });
        let (namespace, schedule_id, request_id) = (
            temporal.namespace(),
            format!("{ID_PREFIX}{id}"),
            Uuid::new_v4().to_string(),
        );
        let Some(existing) = self.describe_schedule(id).await? else {
            self.note_phase(id, schedule.spec.as_ref());
            let memo = Memo {
                fields: [(OWNER_MEMO.into(), Packed::inline(&self.installation)?)].into(),
            };
            let request = CreateScheduleRequest {
                namespace,
                schedule_id,
                schedule: Some(schedule),
                initial_patch: patch,
                memo: Some(memo),
                request_id,
                ..Default::default()
            };
            return self.done(
                temporal
                    .service()
                    .create_schedule(request.into_request())
                    .await,
                Code::AlreadyExists,
            );
        };
        ensure!(
            self.owns(existing.memo.as_ref()),
            "the schedule {schedule_id} was not made by this Airlock, and is left alone"
        );
        if existing
            .schedule
            .and_then(|schedule| schedule.state)
            .is_some_and(|state| state.notes == wanted.notes())
        {
            return Ok(());
        }
        // First, and under an ID that two servers agree on, so that it is neither lost nor doubled.
        if is_due && !wanted.is_watch {
            let marker = format!(
                "run:due-{version}-{}",
                last_run_at.map_or(0, |at| at.timestamp())
            );
            match self
                .runs
                .start_stored(&id.into(), &marker, Cause::Schedule)
                .await
            {
                Ok(_) | Err(Refusal::Conflict(_)) => {}
                Err(refusal) => return Err(refusal.into()),
            }
        }
        self.note_phase(id, schedule.spec.as_ref());
        let update = UpdateScheduleRequest {
            namespace,
            schedule_id,
            schedule: Some(schedule),
            conflict_token: existing.conflict_token,
            request_id,
            ..Default::default()
        };
        self.done(
            temporal
                .service()
                .update_schedule(update.into_request())
                .await,
            Code::Ok,
        )
    }

    pub(crate) async fn remove_schedule(&self, id: &str) -> Result<()> {
        if !self
            .describe_schedule(id)
            .await?
            .is_some_and(|existing| self.owns(existing.memo.as_ref()))
        {
            return Ok(());
        }
        let temporal = self.runs.temporal();
        let request = DeleteScheduleRequest {
            namespace: temporal.namespace(),
            schedule_id: format!("{ID_PREFIX}{id}"),
            ..Default::default()
        };
        self.done(
            temporal
                .service()
                .delete_schedule(request.into_request())
                .await,
            Code::NotFound,
        )
    }

    async fn describe_schedule(&self, id: &str) -> Result<Option<DescribeScheduleResponse>> {
        let temporal = self.runs.temporal();
        let request = DescribeScheduleRequest {
            namespace: temporal.namespace(),
            schedule_id: format!("{ID_PREFIX}{id}"),
        };
        match temporal
            .service()
            .describe_schedule(request.into_request())
            .await
        {
            Ok(described) => Ok(Some(described.into_inner())),
            missing => self.done(missing, Code::NotFound).map(|()| None),
        }
    }

    /// The notes of this installation's schedules, by workflow. A listing may lag, so it only says
    /// where to look.
    async fn list_schedules(&self) -> Result<HashMap<String, String>> {
        let temporal = self.runs.temporal();
        let mut request = ListSchedulesRequest {
            namespace: temporal.namespace(),
            maximum_page_size: 1000,
            ..Default::default()
        };
        let mut notes = HashMap::new();
        loop {
            let listed = temporal
                .service()
                .list_schedules(request.clone().into_request())
                .await;
            let page = listed
                .map_err(|status| temporal.failure(&status))?
                .into_inner();
            let ours = page
                .schedules
                .into_iter()
                .filter(|entry| self.owns(entry.memo.as_ref()));
            notes.extend(ours.filter_map(|entry| {
                let (id, info) = (
                    entry.schedule_id.strip_prefix(ID_PREFIX)?,
                    entry.info.unwrap_or_default(),
                );
                self.note_phase(id, info.spec.as_ref());
                Some((id.to_owned(), info.notes))
            }));
            request.next_page_token = page.next_page_token;
            if request.next_page_token.is_empty() {
                return Ok(notes);
            }
        }
    }

    fn owns(&self, memo: Option<&Memo>) -> bool {
        let owner = memo.and_then(|memo| memo.fields.get(OWNER_MEMO));
        owner.is_some_and(|owner| {
            serde_json::from_slice::<String>(&owner.data)
                .is_ok_and(|owner| owner == self.installation)
        })
    }

    /// `harmless` is the code with which Temporal says that another process was first.
    fn done<T>(&self, result: Result<T, Status>, harmless: Code) -> Result<()> {
        match result {
            Err(status) if status.code() != harmless => Err(self.runs.temporal().failure(&status)),
            _ => Ok(()),
        }
    }
}
