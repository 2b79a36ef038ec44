use std::sync::Arc;
use std::time::Duration;

use airlock_engine::{
    CallEnd, CallId, CallKind, CallRequest, Driver, Launch, Operation, PhaseChange, Stop,
};
use airlock_policy::Action;
use airlock_protocol::task::{CallCapability, Record};
use airlock_protocol::{Task, Verdict};
use airlock_types::CallError;
use serde_json::{Value, json};

use super::PluginDriver;
use crate::workflow::harness::{AWAIT_REPLY, ERASE, Harness, READ, WRITE, sample_start};

type Guest = Arc<PluginDriver>;

const MINUTE: Operation = Operation::Timer(Duration::from_secs(60));

async fn start(guest: &Guest, action: &'static Action, text: &str) -> Result<CallId, Stop> {
    let request = CallRequest::new(action, "a note", &text);
    guest.start(Operation::Call(request)).await
}

/// Collects a call, and gives its value or the text of its error.
async fn finish(guest: &Guest, call: CallId) -> Result<Value, Stop> {
    Ok(
        match guest.finish(call, CallKind::Capability("notes")).await? {
            CallEnd::Finished(finished) => finished.value,
            CallEnd::Failed(error) => error.to_string().into(),
        },
    )
}

async fn call(guest: Guest, action: &'static Action) -> Result<Value, Stop> {
    let call = start(&guest, action, "").await?;
    finish(&guest, call).await
}

async fn sleep(guest: Guest) -> Result<Value, Stop> {
    let timer = guest.start(MINUTE).await?;
    guest.finish(timer, CallKind::Timer).await?;
    Ok(Value::Null)
}

async fn calling(action: &'static Action) -> Harness {
    Harness::of_guest(sample_start(), move |guest| call(guest, action)).await
}

#[tokio::test]
async fn a_calls_answer_reaches_the_guest() {
    let mut run = calling(&READ).await;
    run.begin().await;

    assert_eq!(run.answer(1, "hello").await, ["completed"]);
    assert_eq!(run.result().await.output, "hello");
}

#[tokio::test]
async fn a_quick_read_is_tried_inside_the_workflow_task() {
    assert_eq!(calling(&READ).await.begin().await, ["local 1 notes.read"]);
}

#[tokio::test]
async fn a_write_is_in_history_before_it_runs() {
    assert_eq!(
        calling(&WRITE).await.begin().await,
        ["activity 1 notes.write"]
    );
}

#[tokio::test]
async fn a_run_of_driver_version_1_still_writes_inside_the_workflow_task() {
    let mut start = sample_start();
    start.scope.driver_version = 1;
    let mut run = Harness::of_guest(start, |guest| call(guest, &WRITE)).await;

    assert_eq!(run.begin().await, ["local 1 notes.write"]);
}

#[tokio::test]
async fn a_call_is_stamped_with_its_user_phase_and_version() {
    let mut run = calling(&WRITE).await;
    run.begin().await;

    let Task::Call(CallCapability { entry, call, .. }) = run.task(1).await else {
        panic!("the task is no call");
    };
    assert_eq!(entry.user.as_str(), "tester");
    assert_eq!(entry.phase.as_deref(), Some("first"));
    assert_eq!(call.version.as_deref(), Some("1.0.0"));
}

#[tokio::test]
async fn a_call_that_the_phase_does_not_grant_is_only_audited() {
    let mut run = calling(&ERASE).await;

    assert_eq!(run.begin().await, ["local 2 airlock.record"]);
    let Task::Record(Record(records)) = run.task(2).await else {
        panic!("the task is no record");
    };
    assert!(matches!(&records[..], [(entry, Verdict::Denied(_))] if entry.action == "notes.erase"));
}

#[tokio::test]
async fn the_next_phase_brings_its_own_grants() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        guest.enter_phase("second".into()).await?;
        call(guest, &ERASE).await
    })
    .await;

    assert_eq!(run.begin().await, ["activity 1 notes.erase"]);
}

#[tokio::test]
async fn a_phase_cannot_be_left_while_one_of_its_calls_is_open() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        let open = start(&guest, &WRITE, "").await?;
        let change = guest.enter_phase("second".into()).await?;
        finish(&guest, open).await?;
        Ok(matches!(change, PhaseChange::Refused(CallError::Denied(_))).into())
    })
    .await;
    run.begin().await;
    // The refusal is call 2, and its audit record call 3.
    run.answer(3, ()).await;
    run.answer(1, ()).await;

    assert_eq!(run.result().await.output, true);
}

#[tokio::test]
async fn a_child_starts_only_once_its_launch_is_admitted() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        let launch = Launch {
            json_bytes: 0,
            parameters: json!({}),
            rows: Vec::new(),
            state: Value::Null,
            phase: None,
            repositories: None,
            handles: Vec::new(),
        };
        let child = guest.start(Operation::Child(launch)).await?;
        guest.finish(child, CallKind::Child).await?;
        Ok(Value::Null)
    })
    .await;

    assert_eq!(run.begin().await, ["local 2 workflow.start_child"]);
    assert_eq!(run.answer(2, ()).await, ["child run:child:1"]);
}

#[tokio::test]
async fn a_call_that_may_stay_pending_does_not_queue_behind_others() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        for _ in 0..501 {
            start(&guest, &WRITE, "").await?;
        }
        call(guest, &AWAIT_REPLY).await
    })
    .await;

    let commands = run.begin().await;

    assert_eq!(commands.len(), 501);
    assert_eq!(commands[500], "activity 502 notes.await_reply");
}

#[tokio::test]
async fn the_large_input_of_a_call_that_queued_in_a_replay_is_stored_once_it_is_sent() {
    let large = "large".repeat(1000);
    let text = large.clone();
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        for _ in 0..500 {
            start(&guest, &WRITE, "").await?;
        }
        let queued = start(&guest, &WRITE, &text).await?;
        finish(&guest, queued).await
    })
    .await;
    run.is_replaying = true;
    run.begin().await;
    run.is_replaying = false;

    assert_eq!(run.answer(1, ()).await, ["activity 501 notes.write"]);
    assert!(matches!(run.task(501).await, Task::Call(task) if task.call.arguments == large));
}

#[tokio::test]
async fn a_timer_that_the_guest_leaves_open_is_cancelled() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        guest.start(MINUTE).await?;
        sleep(guest).await
    })
    .await;
    run.begin().await;

    assert_eq!(run.fire(2).await, ["cancel timer 1", "completed"]);
}

#[tokio::test]
async fn a_cancelled_run_waits_for_its_activity_to_stop() {
    let mut run = calling(&WRITE).await;
    run.begin().await;

    assert_eq!(run.cancel().await, ["cancel activity 1", "timer 2"]);
}

#[tokio::test]
async fn a_guest_that_cleans_up_for_too_long_is_stopped() {
    let mut run = Harness::of_guest(sample_start(), |guest| async move {
        sleep(guest.clone()).await?;
        guest.begin_cleanup();
        sleep(guest).await
    })
    .await;
    run.begin().await;
    assert_eq!(run.cancel().await, ["cancel timer 1", "timer 2", "timer 3"]);

    assert_eq!(run.fire(2).await, ["cancel timer 3", "cancelled"]);
}

#[tokio::test]
async fn a_history_past_its_limit_fails_the_run_and_names_the_setting() {
    let mut run = Harness::of_guest(sample_start(), sleep).await;
    run.begin().await;
    run.history_length = sample_start().scope.limits.history_events + 1;

    let commands = run.fire(1).await;

    let ending = commands.last().unwrap();
    assert!(
        ending.starts_with("failed") && ending.contains("AIRLOCK_HISTORY_EVENTS"),
        "{ending}"
    );
}

#[tokio::test]
async fn a_breach_that_only_a_replay_meets_is_a_fault_and_no_failure() {
    let breach = |_| async { Err(Stop::Breach("it ran out of fuel".into())) };
    let mut run = Harness::of_guest(sample_start(), breach).await;
    run.is_replaying = true;

    let fault = run.try_step(Vec::new()).await.unwrap_err();

    assert_eq!(
        fault.to_string(),
        "on replay, and not at first, it ran out of fuel"
    );
}
