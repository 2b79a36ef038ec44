//! Timers, races, children, the semaphore and cancellation.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

const AN_HOUR: u32 = 3_600_000;

#[test]
fn a_timer_races_a_call_either_way() {
    let host = SCRIPTED_HOST.get();
    let results = host.results(json!([
        { "start": held("open", "never") },
        { "start": { "sleep": 50 } },
        { "race": [0, 1] },
        { "discard": 0 },
        { "start": { "sleep": AN_HOUR } },
        { "start": probe("read", "fast") },
        { "race": [2, 3] },
    ]));

    assert_eq!(results[2], 1);
    assert_eq!(results[6], 1);
}

#[test]
fn a_quick_call_that_turns_out_slow_moves_to_the_task_queue() {
    let host = Host::new().scripted();
    let id = host.begin(json!([held("read", "slow")]));
    await_that("the second try has begun", || {
        host.effects() == ["read slow", "stopped slow", "read slow"]
    });
    host.open("slow");

    assert_eq!(host.results_of(&id), json!(["ok"]));
    assert_eq!(host.audit(&id).len(), 1);
}

#[test]
fn a_continuation_is_still_the_same_run() {
    let host = Host::new().scripted();
    let child = json!({ "child": { "steps": [{ "version": null }] } });
    let id = host.begin(json!([
        child,
        {
            "continue": {
                "state": 7,
                "rows": [{ "n": 1 }],
                "steps": [{ "state": null }, { "rows": null }, child],
            },
        },
    ]));

    assert_eq!(host.results_of(&id), json!([7, [{ "n": 1 }], ["1"]]));
    assert_eq!(host.results_of(&format!("{id}:child:2")), json!(["1"]));
    let listed = eventually("Temporal lists the run's end", || {
        let listed = host.api().get("/runs");
        (listed[0]["status"] == "completed").then_some(listed)
    });
    assert_eq!(listed.as_array().unwrap().len(), 1);
}

fn in_turn(permits: u32, label: &str, last: Value) -> Value {
    json!({
        "start": { "child": { "steps": [{ "acquire": permits }, held("open", label), last] } },
    })
}

#[test]
fn any_end_of_a_holder_passes_its_permit_on() {
    let host = Host::new().scripted();
    let ends = [
        json!({ "release": null }),
        json!({ "panic": "holding it" }),
        json!({ "log": "ends holding it" }),
        json!({ "release": null }),
    ];
    let mut steps: Vec<_> = ends
        .into_iter()
        .zip(["a", "b", "c", "d"])
        .map(|(end, label)| in_turn(2, label, end))
        .collect();
    steps.push(json!({ "finish_all": null }));
    let id = host.begin(steps.into());

    for finished in 0..4 {
        let entered = (finished + 2).min(4);
        await_that("the next child has a permit", || {
            host.effects().len() >= entered
        });
        if entered < 4 {
            // A child that took no permit would show itself in this time.
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        assert_eq!(host.effects().len(), entered);
        host.open(host.effects()[finished].trim_start_matches("open "));
    }
    assert_eq!(host.results_of(&id)[4].as_array().unwrap().len(), 4);
}

/// A run that waited for the permit of a child, until that child was terminated.
struct Waiter {
    results: Value,
    events_after_it_began_to_wait: usize,
}

static WAITER: LazyLock<Waiter> = LazyLock::new(|| {
    let host = Host::new().scripted();
    let id = host.begin(json!([
        in_turn(1, "holder", json!({ "release": null })),
        held("open", "seen"),
        { "acquire": 1 },
    ]));
    host.await_effect("open holder");
    host.open("seen");
    let is_waiting = |event: &_| format!("{event:?}").contains("airlock.await_permit");
    eventually("the parent waits", || {
        host.history(&id).events.pop().filter(is_waiting)
    });
    let scheduled_at = host.history(&id).events.len();
    host.temporal(&[
        "workflow",
        "terminate",
        "--workflow-id",
        &format!("{id}:child:1"),
    ]);

    let results = host.results_of(&id);
    Waiter {
        results,
        events_after_it_began_to_wait: host.history(&id).events.len() - scheduled_at,
    }
});

#[test]
fn a_terminated_holder_loses_its_permit() {
    assert_eq!(WAITER.results[2], "ok");
}

#[test]
fn waiting_for_a_permit_adds_no_history() {
    // The child's end, the permit, its release and the run's end, with a workflow task for the
    // first two.
    assert_eq!(WAITER.events_after_it_began_to_wait, 11);
}

#[test]
fn a_waiter_that_gives_up_leaves_the_queue() {
    let host = SCRIPTED_HOST.get();
    let results = host.results(json!([
        { "acquire": 1 },
        { "start": { "acquire": 1 } },
        { "sleep": 200 },
        { "discard": 0 },
        { "release": null },
        { "acquire": 1 },
    ]));

    assert_eq!(results[5], "ok");
}

#[test]
fn a_semaphore_needs_a_permit() {
    let results = SCRIPTED_HOST.get().results(json!([{ "acquire": 0 }]));
    assert_mentions(&results[0], &["Invalid", "at least one permit"]);
}

#[test]
fn cancellation_lets_each_run_clean_up_from_the_child_upwards() {
    let host = Host::new().scripted();
    let tidy = |who: &str| {
        [
            probe("read", &format!("{who} carries on")),
            json!({ "clean_up": null }),
            probe("read", &format!("{who} cleans up")),
        ]
    };
    let continued = [&[held("open", "work")][..], &tidy("child")].concat();
    let child = json!({ "child": { "steps": [{ "continue": { "steps": continued } }] } });
    let id = host.begin([&[child][..], &tidy("parent")].concat().into());
    host.await_effect("open work");
    assert_eq!(host.airlock(&["runs", "cancel", &id]).code, Some(0));

    let ended = host.airlock(&["runs", "show", &id, "--wait", "--json"]);
    assert_eq!(ended.code, Some(1));
    assert_eq!(ended.json()["status"], "cancelled");
    assert_eq!(
        host.effects(),
        [
            "open work",
            "stopped work",
            "read child cleans up",
            "read parent cleans up"
        ]
    );
    assert_eq!(host.wait(&format!("{id}:child:1"))["status"], "cancelled");
    assert_mentions(
        host.airlock(&["runs", "cancel", &id]).refusal(),
        &["already ended"],
    );
}

#[test]
fn a_plugin_cannot_outlive_its_cancellation() {
    let host = Host::new().set("AIRLOCK_CLEANUP_SECONDS", 2).scripted();
    let id = host.begin(json!([
        { "log": "asleep" },
        { "sleep": AN_HOUR },
        { "clean_up": null },
        { "continue": { "steps": [{ "sleep": AN_HOUR }] } },
        { "sleep": AN_HOUR },
    ]));
    host.await_log("asleep");
    host.airlock(&["runs", "cancel", &id]);

    assert_eq!(host.wait(&id)["status"], "cancelled");
}

#[test]
fn a_run_that_ends_stops_the_children_it_has_only_just_started() {
    let host = SCRIPTED_HOST.get();
    let sleeper = json!({ "start": { "child": { "steps": [{ "sleep": AN_HOUR }] } } });
    let id = host.begin(
        json!([sleeper, { "sleep": 1 }, sleeper, sleeper, probe("read", "meanwhile"), sleeper]),
    );

    host.results_of(&id);
    assert_eq!(host.wait(&format!("{id}:child:1"))["status"], "cancelled");
}
