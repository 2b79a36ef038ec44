//! Holds the types against the JSON that each release wrote. Those files never change.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use airlock_protocol::task::*;
use airlock_protocol::{Answer, BlobReference, RunResult, Start};

/// Reads each line of a file of release 0.1.0, and checks that it is written back byte for byte.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned>(name: &str) -> Vec<T> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("golden/0.1.0");
    let text = std::fs::read_to_string(folder.join(format!("{name}.jsonl"))).unwrap();
    assert!(!text.is_empty(), "{name} is empty");
    let mut values = Vec::new();
    for line in text.lines() {
        let value: T = serde_json::from_str(line).unwrap();
        assert_eq!(serde_json::to_string(&value).unwrap(), line);
        values.push(value);
    }
    values
}

#[track_caller]
fn answers<T: TypedTask>(name: &str) -> Vec<T::Value> {
    let answers = round_trip::<Answer<T::Value>>(name);
    answers
        .into_iter()
        .flatten()
        .map(|reply| reply.value)
        .collect()
}

#[test]
fn the_inputs_of_workflows_are_unchanged() {
    round_trip::<Start>("starts");
}

#[test]
fn the_results_of_workflows_are_unchanged() {
    round_trip::<RunResult>("results");
}

#[test]
fn a_reference_to_a_large_value_is_unchanged() {
    round_trip::<BlobReference>("references");
}

#[test]
fn the_inputs_of_activities_are_unchanged() {
    let assignments = round_trip::<Assignment>("assignments");
    let names: BTreeSet<_> = assignments
        .iter()
        .map(|assignment| assignment.task.name())
        .collect();
    let expected = [
        "airlock.await_permit",
        "airlock.conclude",
        "airlock.join_queue",
        "airlock.leave_queues",
        "airlock.notify",
        "airlock.plan",
        "airlock.poll",
        "airlock.prepare",
        "airlock.record",
        "airlock.release",
        "airlock.resolve",
        "airlock.take_slot",
        "log",
        "probe.open",
        "workflow.start_child",
    ];
    assert_eq!(names, expected.into());
}

#[test]
fn the_answer_of_each_task_is_unchanged() {
    answers::<CallCapability>("call_answers");
    answers::<CallBuiltIn>("call_answers");
    answers::<Release>("empty_answers");
    answers::<AdmitLaunch>("empty_answers");
    answers::<Record>("empty_answers");
    answers::<AwaitPermit>("empty_answers");
    answers::<LeaveQueues>("empty_answers");
    answers::<Notify>("empty_answers");
    answers::<MakePlan>("plan_answers");
    answers::<Prepare>("prepare_answers");
    answers::<TakeSlot>("take_slot_answers");
    answers::<Resolve>("resolve_answers");
    answers::<Conclude>("conclude_answers");
    answers::<Poll>("poll_answers");
}

#[test]
fn a_place_in_a_queue_is_true_or_a_number() {
    let places = answers::<JoinQueue>("join_queue_answers");
    assert_eq!(places, [QueuePlace::HoldsPermit, QueuePlace::Behind(3)]);
}
