//! What a workflow's Temporal Schedule should be.

use std::collections::BTreeSet;
use std::time::Duration;

use airlock_definition::{Calendar, Timing, Workflow};
use airlock_protocol::labels::{DEFINITION_WORKFLOW, POLL_WORKFLOW};
use airlock_protocol::{Cause, Start};
use airlock_runs::memos::root_memo;
use airlock_runs::payloads::Packed;
use airlock_runs::run_prefix;
use airlock_runs::timeouts::{WORKFLOW_TASK_TIMEOUT, proto_duration};
use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payloads, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::ScheduleOverlapPolicy;
use temporalio_common::protos::temporal::api::schedule::v1::schedule_action::Action;
use temporalio_common::protos::temporal::api::schedule::v1::{
    IntervalSpec, Range, Schedule, ScheduleAction, SchedulePolicies, ScheduleSpec, ScheduleState,
    StructuredCalendarSpec,
};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflow::v1::NewWorkflowExecutionInfo;

/// Temporal's least.
const MIN_CATCH_UP: Duration = Duration::from_secs(10);
/// Keeps the tick that an interval is counted from in the past, even if Temporal's clock is behind.
const CLOCK_MARGIN_SECONDS: i64 = 2;

#[derive(Serialize)]
pub struct Wanted {
    timing: Timing,
    pub is_watch: bool,
    paused: bool,
    task_queue: String,
}

impl Wanted {
    /// None for a workflow that only runs when asked.
    pub fn of(
        workflow: &Workflow,
        can_run: bool,
        watch_poll: Duration,
        task_queue: &str,
    ) -> Result<Option<Self>> {
        let is_watch = !workflow.watch_scans.is_empty();
        let timing = match &workflow.schedule {
            Some(schedule) => schedule.timing().map_err(|reason| anyhow!(reason))?,
            None if is_watch => Timing::Every(watch_poll),
            None => return Ok(None),
        };
        Ok(Some(Self {
            timing,
            is_watch,
            paused: !workflow.enabled || !can_run,
            task_queue: task_queue.to_owned(),
        }))
    }

    /// Kept in the schedule's notes. A listing shows them, so an unchanged schedule costs no call of its own.
    pub fn notes(&self) -> String {
        let digest = Sha256::digest(serde_json::json!(self).to_string());
        format!(
            "Managed by Airlock; edit the workflow instead ({})",
            hex::encode(&digest[..8])
        )
    }

    /// The whole schedule, and whether it should also fire at once.
    pub fn schedule(
        &self,
        workflow: &str,
        last_run_at: Option<DateTime<Utc>>,
    ) -> Result<(Schedule, bool)> {
        let (spec, catch_up, is_due) = match &self.timing {
            Timing::Every(interval) => {
                let (now, seconds) = (Utc::now().timestamp(), i64::try_from(interval.as_secs())?);
                let recent = last_run_at
                    .map(|at| at.timestamp())
                    .filter(|at| at + seconds > now && !self.is_watch);
                let phase = Duration::from_secs(
                    (recent.unwrap_or(now) - CLOCK_MARGIN_SECONDS)
                        .rem_euclid(seconds)
                        .unsigned_abs(),
                );
                let every = IntervalSpec {
                    interval: proto_duration(*interval),
                    phase: proto_duration(phase),
                };
                (
                    ScheduleSpec {
                        interval: vec![every],
                        ..Default::default()
                    },
                    *interval,
                    recent.is_none(),
                )
            }
            Timing::At {
                calendars,
                timezone,
                catch_up,
            } => {
                let structured_calendar = calendars.iter().map(structured).collect();
                (
                    ScheduleSpec {
                        structured_calendar,
                        timezone_name: timezone.clone(),
                        ..Default::default()
                    },
                    *catch_up,
                    false,
                )
            }
        };
        // A run that meets another takes the one waiting place or is skipped, whatever started it.
        let overlap = if self.is_watch {
            ScheduleOverlapPolicy::Skip
        } else {
            ScheduleOverlapPolicy::AllowAll
        };
        let catchup_window = proto_duration(catch_up.max(MIN_CATCH_UP));
        let schedule = Schedule {
            spec: Some(spec),
            action: Some(ScheduleAction {
                action: Some(Action::StartWorkflow(self.action(workflow.to_owned())?)),
            }),
            policies: Some(SchedulePolicies {
                overlap_policy: overlap.into(),
                catchup_window,
                ..Default::default()
            }),
            state: Some(ScheduleState {
                notes: self.notes(),
                paused: self.paused,
                ..Default::default()
            }),
        };
        Ok((schedule, is_due && !self.paused))
    }

    /// Polls carry no mark of Airlock's, and so are not listed as runs.
    fn action(&self, workflow: String) -> Result<NewWorkflowExecutionInfo> {
        let (workflow_id, name, memo, start) = match self.is_watch {
            true => (
                format!("seizu-workflow-poll:{workflow}"),
                POLL_WORKFLOW,
                None,
                Start::Poll {
                    workflow: workflow.into(),
                },
            ),
            false => (
                run_prefix(&workflow),
                DEFINITION_WORKFLOW,
                Some(root_memo(&Default::default())),
                Start::Stored {
                    workflow: workflow.into(),
                    cause: Cause::Schedule,
                    retry: None,
                },
            ),
        };
        Ok(NewWorkflowExecutionInfo {
            workflow_id,
            workflow_type: Some(WorkflowType { name: name.into() }),
            task_queue: Some(TaskQueue {
                name: self.task_queue.clone(),
                ..Default::default()
            }),
            input: Some(Payloads {
                payloads: vec![Packed::inline(&start)?],
            }),
            workflow_task_timeout: proto_duration(WORKFLOW_TASK_TIMEOUT),
            memo: memo.map(|fields| Memo { fields }),
            ..Default::default()
        })
    }
}

fn structured(calendar: &Calendar) -> StructuredCalendarSpec {
    let ranges = |values: &BTreeSet<u16>| {
        let values = Vec::from_iter(values.iter().copied().map(i32::from));
        values
            .chunk_by(|one, next| one + 1 == *next)
            .map(|run| Range {
                start: run[0],
                end: run[run.len() - 1],
                step: 1,
            })
            .collect()
    };
    StructuredCalendarSpec {
        second: ranges(&[0].into()),
        minute: ranges(&calendar.minutes),
        hour: ranges(&calendar.hours),
        day_of_month: ranges(&calendar.days_of_month),
        month: ranges(&calendar.months),
        day_of_week: ranges(&calendar.days_of_week),
        year: ranges(&calendar.years),
        comment: String::new(),
    }
}
