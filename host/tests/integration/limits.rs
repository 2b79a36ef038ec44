//! Rule 8: guests are deterministic and bounded.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use temporalio_common::protos::temporal::api::enums::v1::EventType;

use crate::support::*;

/// Checks that `step` fails its run for this cause, with no failed workflow task, while a run
/// beside it goes on.
#[track_caller]
fn assert_breach(step: Value, cause: &[&str]) {
    static BYSTANDERS: AtomicUsize = AtomicUsize::new(0);
    let host = SCRIPTED_HOST.get();
    let label = format!("bystander-{}", BYSTANDERS.fetch_add(1, Ordering::Relaxed));
    let bystander = host.begin(json!([held("open", &label)]));

    let id = host.begin(json!([{ "sleep": 1 }, step]));
    let run = host.wait(&id);
    assert_eq!(run["status"], "failed", "{run}");
    assert_mentions(&run["error"], cause);
    assert_eq!(host.count_events(&id, EventType::WorkflowTaskFailed), 0);

    host.open(&label);
    assert_eq!(host.results_of(&bystander), json!([{ "handle": 0 }]));
}

#[test]
fn filling_memory_for_ever_uses_up_the_fuel() {
    assert_breach(
        json!({ "fill": null }),
        &["used up its fuel", "guest backtrace"],
    );
}

#[test]
fn a_launch_may_be_only_so_large() {
    assert_breach(
        json!({ "launch_large": 5_000_000 }),
        &["in one call; the limit is 4194304"],
    );
}

#[test]
fn a_guest_gets_only_so_much_memory() {
    assert_breach(
        json!({ "hog": null }),
        &["more than 128 MB of memory", "guest backtrace"],
    );
}

#[test]
fn a_panic_is_shown_with_its_backtrace() {
    assert_breach(
        json!({ "panic": "boom" }),
        &["crashed", "boom", "mischief::explode"],
    );
}

#[test]
fn endless_recursion_is_a_crash() {
    assert_breach(
        json!({ "recurse": null }),
        &["crashed", "mischief::recurse"],
    );
}

#[test]
fn a_step_may_call_the_host_only_so_often() {
    assert_breach(
        json!({ "pester": null }),
        &["called the host more than 100000 times"],
    );
}

#[test]
fn a_guest_cannot_put_its_thread_to_sleep() {
    assert_breach(json!({ "thread_sleep": null }), &["workflow::sleep"]);
}

#[test]
fn an_output_may_be_only_so_large() {
    assert_breach(
        json!({ "raw_output": ["1234567890", 1_000_000] }),
        &["10000000 bytes", "limit is 1000000"],
    );
}

#[test]
fn an_output_must_be_json() {
    assert_breach(
        json!({ "raw_output": ["[", 1000] }),
        &["the output is not JSON"],
    );
}

#[test]
fn only_an_open_call_can_be_finished() {
    assert_breach(
        json!({ "finish_as_timer": 99 }),
        &["call 99, which is not open"],
    );
}

#[test]
fn only_so_many_calls_may_be_open() {
    assert_breach(
        json!({ "repeat": [6000, { "start": { "sleep": 1000 } }] }),
        &["5000 calls open"],
    );
}

#[test]
fn an_endless_loop_uses_up_the_fuel() {
    // Little fuel, so that it ends before the time limit does on a busy machine too.
    let host = Host::new().set("AIRLOCK_STEP_FUEL", 50_000_000).scripted();
    let id = host.begin(json!([{ "sleep": 1 }, { "spin": null }]));

    assert_mentions(
        &host.wait(&id)["error"],
        &["used up its fuel", "guest backtrace", "mischief::commit"],
    );
    assert_eq!(host.count_events(&id, EventType::WorkflowTaskFailed), 0);
}

static SMALL_HOST: SharedHost =
    SharedHost::new(|| Host::new().set("AIRLOCK_MEMORY_MB", 16).scripted());

#[test]
fn limits_hold_in_a_child() {
    let results = SMALL_HOST
        .get()
        .results(json!([{ "child": { "steps": [{ "hog": null }] } }]));

    assert_mentions(&results[0], &["Failed", "more than 16 MB"]);
}

#[test]
fn limits_hold_in_a_continuation() {
    let host = SMALL_HOST.get();
    let id = host.begin(json!([{ "continue": { "steps": [{ "hog": null }] } }]));

    assert_mentions(&host.wait(&id)["error"], &["more than 16 MB"]);
}

#[test]
fn other_runs_go_on_while_more_guests_spin_than_there_are_cores() {
    let host = Host::new()
        .set("AIRLOCK_STEP_FUEL", 20_000_000_000_u64)
        .scripted();
    let cores = std::thread::available_parallelism().unwrap().get();
    let spinners: Vec<_> = (0..=cores)
        .map(|_| host.begin(json!([{ "spin": null }])))
        .collect();

    assert_eq!(
        host.results(json!([{ "sleep": 1 }, probe("read", "meanwhile")])),
        json!(["ok", "ok"])
    );
    assert!(
        spinners
            .iter()
            .all(|id| host.api().get(&format!("/runs/{id}"))["status"] == "running")
    );
}

#[test]
fn each_step_gets_new_fuel_but_a_whole_run_does_not() {
    let host = Host::new().set("AIRLOCK_STEP_FUEL", 10_000_000).scripted();
    let steps =
        |count| json!(vec![[json!({ "work": 300_000 }), json!({ "sleep": 1 })]; count].concat());

    host.results(steps(5));
    assert_mentions(
        &host.wait(&host.begin(steps(40)))["error"],
        &["fuel of a whole run"],
    );
}

#[test]
fn a_guest_sees_nothing_of_the_machine() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let results = SCRIPTED_HOST
        .get()
        .results(json!([{ "look_around": listener.local_addr().unwrap().to_string() }]));

    let expected = json!({
        "variables": 0,
        "file": false,
        "listen": false,
        "connect": false,
        "nan": 0x7FF8_0000_0000_0000_u64,
    });
    assert_eq!(results[0], expected);
}

#[test]
fn a_large_launch_draws_more_of_the_budget() {
    let results = Host::new()
        .set("AIRLOCK_LAUNCH_BUDGET", 4)
        .scripted()
        .results(json!(vec![json!({ "launch_large": 1_000_000 }); 2]));

    assert_eq!(results[0], json!([]));
    assert_denied(&results[1], "AIRLOCK_LAUNCH_BUDGET");
}

#[test]
fn large_guests_do_not_all_stay_in_memory_while_they_wait() {
    let host = Host::new().caching_runs().scripted();
    let child = json!({ "child": { "steps": [{ "hold": 100 }, held("open", "parked")] } });
    let id = host.begin(json!([{ "repeat": [15, { "start": child }] }, { "finish_all": null }]));
    await_that("all of them wait", || host.effects().len() == 15);
    await_that("most of their 1,500 MB is given back", || {
        host.resident_megabytes() < 900
    });
    host.open("parked");

    assert_eq!(
        host.results_of(&id)[1],
        json!(vec![json!([100 << 20, { "handle": 0 }]); 15])
    );
}
