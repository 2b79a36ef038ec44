//! A run's history, folded into one entry for each activity and child.

use std::collections::HashMap;

use airlock_types::WorkflowId;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes as Event;
use temporalio_common::protos::temporal::api::history::v1::{
    HistoryEvent, MarkerRecordedEventAttributes,
};
use temporalio_common::protos::temporal::api::workflow::v1::PendingActivityInfo;

use crate::payloads::first;
use crate::recorded::{Performer, Recorded};
use crate::report::time;
use crate::{Activity, ExecutionStatus};

/// The payloads are unread, and the host's own steps are among the activities.
#[derive(Default)]
pub(crate) struct Fold {
    /// A child's workflow ID is this, and then the ID of its activity.
    prefix: String,
    pub activities: Vec<Activity>,
    by_id: HashMap<String, usize>,
    by_event: HashMap<i64, usize>,
    pub failure: Option<String>,
    event_id: i64,
    at: Option<DateTime<Utc>>,
}

/// What Temporal's core notes in the marker of a local activity.
#[derive(Deserialize)]
struct LocalActivity {
    activity_id: String,
    activity_type: String,
}

fn message(failure: Option<Failure>) -> Option<String> {
    std::iter::successors(failure.as_ref(), |failure| failure.cause.as_deref())
        .last()
        .map(|failure| failure.message.clone())
}

impl Fold {
    pub fn of(workflow_id: &WorkflowId, events: Vec<HistoryEvent>) -> Self {
        let mut fold = Self {
            prefix: format!("{workflow_id}:"),
            ..Self::default()
        };
        events.into_iter().for_each(|event| fold.apply(event));
        fold
    }

    fn apply(&mut self, event: HistoryEvent) {
        (self.event_id, self.at) = (event.event_id, time(event.event_time));
        let Some(event) = event.attributes else {
            return;
        };
        match event {
            Event::ActivityTaskScheduledEventAttributes(event) => self.open(
                Performer::Activity,
                event.activity_id,
                event.activity_type.unwrap_or_default().name,
                event.input,
            ),
            Event::StartChildWorkflowExecutionInitiatedEventAttributes(event) => {
                let id = event
                    .workflow_id
                    .trim_start_matches(&self.prefix)
                    .to_owned();
                self.open(
                    Performer::Child,
                    id,
                    event.workflow_type.unwrap_or_default().name,
                    event.input,
                );
            }
            Event::MarkerRecordedEventAttributes(marker) => self.apply_local(marker),
            Event::ActivityTaskStartedEventAttributes(event) => {
                self.start(event.scheduled_event_id, event.attempt, event.last_failure)
            }
            Event::ChildWorkflowExecutionStartedEventAttributes(event) => {
                self.start(event.initiated_event_id, 1, None)
            }
            Event::ActivityTaskCompletedEventAttributes(event) => self.close(
                event.scheduled_event_id,
                ExecutionStatus::Completed,
                event.result,
                None,
            ),
            Event::ActivityTaskFailedEventAttributes(event) => self.close(
                event.scheduled_event_id,
                ExecutionStatus::Failed,
                None,
                event.failure,
            ),
            Event::ActivityTaskTimedOutEventAttributes(event) => self.close(
                event.scheduled_event_id,
                ExecutionStatus::TimedOut,
                None,
                event.failure,
            ),
            Event::ActivityTaskCanceledEventAttributes(event) => self.close(
                event.scheduled_event_id,
                ExecutionStatus::Canceled,
                None,
                None,
            ),
            Event::ChildWorkflowExecutionCompletedEventAttributes(event) => self.close(
                event.initiated_event_id,
                ExecutionStatus::Completed,
                event.result,
                None,
            ),
            Event::ChildWorkflowExecutionFailedEventAttributes(event) => self.close(
                event.initiated_event_id,
                ExecutionStatus::Failed,
                None,
                event.failure,
            ),
            Event::ChildWorkflowExecutionCanceledEventAttributes(event) => self.close(
                event.initiated_event_id,
                ExecutionStatus::Canceled,
                None,
                None,
            ),
            Event::ChildWorkflowExecutionTerminatedEventAttributes(event) => self.close(
                event.initiated_event_id,
                ExecutionStatus::Terminated,
                None,
                None,
            ),
            Event::StartChildWorkflowExecutionFailedEventAttributes(event) => self.close(
                event.initiated_event_id,
                ExecutionStatus::Failed,
                None,
                None,
            ),
            Event::WorkflowExecutionFailedEventAttributes(event) => {
                self.failure = message(event.failure)
            }
            _ => {}
        }
    }

    /// A later entry under one ID replaces the earlier: a local try, or a plugin's preparation.
    fn open(
        &mut self,
        performer: Performer,
        activity_id: String,
        activity_type: String,
        input: Option<Payloads>,
    ) {
        let position = *self
            .by_id
            .entry(activity_id.clone())
            .or_insert(self.activities.len());
        self.by_event.insert(self.event_id, position);
        self.activities
            .resize_with(self.activities.len().max(position + 1), Activity::default);
        self.activities[position] = Activity {
            activity_id,
            activity_type,
            status: ExecutionStatus::Scheduled,
            attempts: 1,
            scheduled_at: self.at,
            recorded: Recorded {
                performer,
                input: first(input),
                result: None,
            },
            ..Activity::default()
        };
    }

    fn start(&mut self, opened_by: i64, attempts: i32, last_failure: Option<Failure>) {
        if let Some(activity) = self
            .by_event
            .get(&opened_by)
            .map(|position| &mut self.activities[*position])
        {
            (activity.status, activity.attempts, activity.started_at) =
                (ExecutionStatus::Running, attempts, self.at);
            activity.last_attempt_failure = message(last_failure);
        }
    }

    fn close(
        &mut self,
        opened_by: i64,
        status: ExecutionStatus,
        result: Option<Payloads>,
        failure: Option<Failure>,
    ) {
        if let Some(activity) = self
            .by_event
            .get(&opened_by)
            .map(|position| &mut self.activities[*position])
        {
            (
                activity.status,
                activity.closed_at,
                activity.recorded.result,
                activity.failure,
            ) = (status, self.at, first(result), message(failure));
        }
    }

    fn apply_local(&mut self, mut marker: MarkerRecordedEventAttributes) {
        let data = first(marker.details.remove("data")).unwrap_or_default();
        let Ok(local) = serde_json::from_slice::<LocalActivity>(&data.data) else {
            return;
        };
        self.open(
            Performer::Activity,
            local.activity_id,
            local.activity_type,
            marker.details.remove("input"),
        );
        self.start(self.event_id, 1, None);
        self.close(
            self.event_id,
            if marker.failure.is_some() {
                ExecutionStatus::Failed
            } else {
                ExecutionStatus::Completed
            },
            marker.details.remove("result"),
            marker.failure,
        );
    }

    /// History learns that an activity started only once it has ended.
    pub fn apply_pending(&mut self, pending: PendingActivityInfo) {
        if let Some(activity) = self
            .by_id
            .get(&pending.activity_id)
            .map(|position| &mut self.activities[*position])
        {
            activity.status = if pending.state() == PendingActivityState::Scheduled {
                ExecutionStatus::Scheduled
            } else {
                ExecutionStatus::Running
            };
            (activity.attempts, activity.started_at) =
                (pending.attempt, time(pending.last_started_time));
            activity.last_attempt_failure = message(pending.last_failure);
        }
    }
}
