//! Runs that overlap, and share a plugin's state.

use serde_json::{Value, json};

use crate::support::*;

fn host_with(plugin: &str) -> Host {
    let host = Host::new().started();
    host.install(plugin, &built_plugin(plugin));
    host
}

/// Starts several runs with the same request before it waits for any. Gives their outputs.
fn overlapping(host: &Host, runs: usize, request: &Value) -> Vec<Value> {
    let started: Vec<_> = (0..runs)
        .map(|_| host.api().ok("POST /runs", request))
        .collect();
    let output_of = |run: &Value| host.results_of(run["workflow_id"].as_str().unwrap());
    started.iter().map(output_of).collect()
}

#[test]
fn overlapping_runs_open_one_ticket() {
    let host = host_with("ticket_once");
    let desk = Desk::start();
    host.allow(&desk, &[]);
    let row = json!({ "repo": "acme/shop", "cve_id": "CVE-1" });
    let request =
        json!({ "type": "ticket_once", "parameters": { "url": desk.url }, "rows": [row, row] });

    let outputs = overlapping(&host, 6, &request);

    assert_eq!(desk.seen("key"), ["acme/shop/CVE-1"]);
    let count = |list: &str| -> usize {
        outputs
            .iter()
            .map(|output| output[list].as_array().unwrap().len())
            .sum()
    };
    assert_eq!([count("opened"), count("already_open")], [1, 11]);
}

#[test]
fn overlapping_runs_lose_no_count() {
    let host = host_with("tally");
    overlapping(
        &host,
        5,
        &json!({ "type": "tally", "rows": [{ "name": "a" }, { "name": "a" }] }),
    );
    let run = host.run_plugin("tally", json!({}), json!([]));
    assert_eq!(run["output"], json!([["a", 10]]));
}

#[test]
fn keys_are_listed_in_the_order_of_their_bytes() {
    let rows = ["é", "a b", "B", "ab"].map(|name| json!({ "name": name }));
    let run = host_with("tally").run_plugin("tally", json!({}), json!(rows));
    assert_eq!(
        run["output"],
        json!([["B", 1], ["a b", 1], ["ab", 1], ["é", 1]])
    );
}
