//! Rule 8: guests are deterministic and bounded.

use std::net::TcpListener;

use serde_json::{Value, json};
use temporalio_common::protos::temporal::api::enums::v1::EventType;

use crate::support::*;

#[test]
fn a_guest_that_breaks_a_limit_fails_alone_and_once() {
    let cases: [(Value, &[&str]); 11] = [
        (json!({ "fill": null }), &["the plugin"]),
        (
            json!({ "launch_large": 5_000_000 }),
            &["in one call; the limit is 4194304"],
        ),
        (
            json!({ "hog": null }),
            &["more than 128 MB of memory", "guest backtrace"],
        ),
        (
            json!({ "panic": "boom" }),
            &["crashed", "boom", "mischief::explode"],
        ),
        (
            json!({ "recurse": null }),
            &["crashed", "mischief::recurse"],
        ),
        (
            json!({ "pester": null }),
            &["called the host more than 100000 times"],
        ),
        (json!({ "thread_sleep": null }), &["workflow::sleep"]),
        (
            json!({ "raw_output": ["1234567890", 1_000_000] }),
            &["10000000 bytes", "limit is 1000000"],
        ),
        (
            json!({ "raw_output": ["[", 1000] }),
            &["the output is not JSON"],
        ),
        (
            json!({ "finish_as_timer": 99 }),
            &["call 99, which is not open"],
        ),
        (
            json!({ "repeat": [6000, { "start": { "sleep": 1000 } }] }),
            &["5000 calls open"],
        ),
    ];
    let host = Host::new().scripted();
    let bystander = host.begin(json!([held("open", "bystander")]));
    for (step, expected) in cases {
        let id = host.begin(json!([{ "sleep": 1 }, step]));
        let run = host.wait(&id);
        assert_eq!(run["status"], "failed", "{run}");
        assert_mentions(&run["error"], expected);
        assert_eq!(host.count_events(&id, EventType::WorkflowTaskFailed), 0);
    }
    host.open("bystander");
    assert_eq!(host.results_of(&bystander), json!([{ "handle": 0 }]));
}

#[test]
fn an_endless_loop_runs_out_of_fuel_and_fails_once() {
    // Little fuel, so that it ends before the time limit does on a busy machine too.
    let host = Host::new().set("AIRLOCK_STEP_FUEL", 50_000_000).scripted();
    let id = host.begin(json!([{ "sleep": 1 }, { "spin": null }]));

    assert_mentions(
        &host.wait(&id)["error"],
        &["used up its fuel", "guest backtrace", "mischief::commit"],
    );
    assert_eq!(host.count_events(&id, EventType::WorkflowTaskFailed), 0);
}

#[test]
fn limits_hold_in_a_child_and_in_a_continuation() {
    let host = Host::new().set("AIRLOCK_MEMORY_MB", 16).scripted();
    let hog = json!({ "steps": [{ "hog": null }] });

    assert_mentions(
        &host.results(json!([{ "child": hog }]))[0],
        &["Failed", "more than 16 MB"],
    );
    assert_mentions(
        &host.wait(&host.begin(json!([{ "continue": hog }])))["error"],
        &["more than 16 MB"],
    );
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
            .all(|id| host.json(&["runs", "show", id])["status"] == "running")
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
fn a_guest_has_no_files_sockets_or_variables_and_one_nan() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let results = Host::new()
        .scripted()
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
    let host = Host::new().scripted();
    let child = json!({ "child": { "steps": [{ "hold": 100 }, held("open", "parked")] } });
    let id = host.begin(json!([{ "repeat": [15, { "start": child }] }, { "finish_all": null }]));
    eventually("all of them wait", || {
        (host.effects().len() == 15).then_some(())
    });
    eventually("most of their 1,500 MB is given back", || {
        (host.resident_megabytes() < 900).then_some(())
    });
    host.open("parked");

    assert_eq!(
        host.results_of(&id)[1],
        json!(vec![json!([100 << 20, { "handle": 0 }]); 15])
    );
}
