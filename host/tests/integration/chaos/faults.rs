//! Each fault, with the runs that show that it has hit.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::runs::Kind::{self, Chat, Costly, Query, Remediation};
use super::runs::Started;
use crate::support::*;

const OUTAGE: Duration = Duration::from_secs(20);
/// What a call that cannot be repeated says when its worker is gone.
const LOST: &[&str] = &["was interrupted", "sandbox lost"];

pub struct Fault {
    pub name: &'static str,
    /// It starts a batch of this many runs around the fault, and gives them.
    pub inject: fn(&mut Cluster, usize) -> Vec<Started>,
    pub touches: &'static [Kind],
    pub causes: &'static [&'static str],
    pub is_quick: bool,
}

const fn quick(name: &'static str, inject: fn(&mut Cluster, usize) -> Vec<Started>) -> Fault {
    Fault {
        name,
        inject,
        touches: &[],
        causes: &[],
        is_quick: true,
    }
}

const fn losing(
    name: &'static str,
    inject: fn(&mut Cluster, usize) -> Vec<Started>,
    touches: &'static [Kind],
) -> Fault {
    Fault {
        name,
        inject,
        touches,
        causes: LOST,
        is_quick: false,
    }
}

pub const FAULTS: [Fault; 12] = [
    Fault {
        is_quick: true,
        ..losing(
            "killing a worker",
            kill_worker,
            &[Costly, Chat, Remediation],
        )
    },
    losing(
        "pausing a worker",
        pause_worker,
        &[Costly, Chat, Remediation],
    ),
    losing(
        "restarting Temporal",
        |cluster, batch| outage(cluster, batch, Cluster::stop_temporal_for),
        &[Costly, Chat, Remediation],
    ),
    Fault {
        causes: &["the store failed", "was interrupted"],
        ..losing(
            "restarting Postgres",
            |cluster, batch| outage(cluster, batch, Cluster::stop_postgres_for),
            &[Costly, Chat, Remediation],
        )
    },
    quick("killing a server", kill_server),
    quick("losing the store's reply", lose_commit),
    quick("losing GitHub's replies", lose_github_replies),
    quick("terminating a parent", terminate_parent),
    quick("replacing, disabling and deleting a plugin", change_plugin),
    Fault {
        touches: &[Query],
        causes: &["cannot reach the graph"],
        ..quick("cutting the graph", cut_graph)
    },
    Fault {
        touches: &[Chat],
        causes: &["Overloaded"],
        is_quick: false,
        ..quick("failing the model", fail_model)
    },
    Fault {
        touches: &[Remediation],
        causes: &["401", "REMEDIATION_GITHUB_TOKEN is wrong"],
        is_quick: false,
        ..quick("failing GitHub", fail_github)
    },
];

/// A run that waits in a call. Gives its ID, its label and its worker.
fn hold(cluster: &mut Cluster, plugin: &str, then: Value) -> (String, String, usize) {
    let label = cluster.label();
    let id = cluster.begin_steps(plugin, json!([held("open", &label), then]));
    let worker = cluster.worker_with(&format!("open {label}"));
    (id, label, worker)
}

fn await_second_attempt(cluster: &Cluster, id: &str, label: &str) {
    let began = Instant::now();
    await_that("the call is tried again", || {
        cluster
            .effects()
            .iter()
            .filter(|line| **line == format!("open {label}"))
            .count()
            > 1
    });
    println!(
        "a call in flight was tried again after {:.1?}",
        began.elapsed()
    );
    cluster.open(label);
    assert_eq!(cluster.ended(id)["output"][0], json!({ "handle": 0 }));
}

fn kill_worker(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let (id, label, worker) = hold(cluster, "scripted", json!({ "sleep": 1 }));
    let runs = cluster.begin_batch(batch);
    cluster.workers[worker].stop("KILL");
    await_second_attempt(cluster, &id, &label);
    cluster.workers[worker].start();
    runs
}

fn pause_worker(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let (id, label, worker) = hold(cluster, "scripted", json!({ "sleep": 1 }));
    let runs = cluster.begin_batch(batch);
    cluster.workers[worker].signal("STOP");
    await_second_attempt(cluster, &id, &label);
    cluster.workers[worker].signal("CONT");
    runs
}

fn outage(
    cluster: &mut Cluster,
    batch: usize,
    stop_for: fn(&mut Cluster, Duration),
) -> Vec<Started> {
    let runs = cluster.begin_batch(batch);
    let (session, _) = cluster.begin_chat("slowly");
    stop_for(cluster, OUTAGE);
    let ended = cluster.ended(&session);
    assert_eq!(
        ended["status"], "completed",
        "an agent's session outlasts the outage: {ended}"
    );
    runs
}

fn kill_server(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let (id, label, _) = hold(cluster, "scripted", json!({ "sleep": 1 }));
    let runs = cluster.begin_batch(batch);
    let server = if cluster.dice.below(2) == 0 {
        &mut cluster.scene.host
    } else {
        &mut cluster.second_server
    };
    server.stop("KILL");
    server.start();
    cluster.open(&label);
    assert_eq!(cluster.ended(&id)["status"], "completed");
    runs
}

fn lose_commit(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let runs = cluster.begin_batch(batch);
    let label = cluster.label();
    cluster.to_store.lose_commit_of(&format!("{label}audited"));
    let id = cluster.begin_steps(
        "scripted",
        json!([{ "enter": "agent" }, probe("agent", &format!("{label}audited"))]),
    );
    assert_mentions(cluster.ended(&id), &["was interrupted"]);
    assert!(cluster.to_store.has_lost_it());
    assert!(!cluster.effects().iter().any(|line| line.contains(&label)));
    runs
}

fn lose_github_replies(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    cluster.scene.github.world().garble = Some("POST /api/v3/repos/acme/shop/pulls");
    let id = cluster.begin_remediation();
    await_that("a reply is lost", || {
        cluster.scene.github.world().garble.is_none()
    });
    cluster.scene.github.world().garble = Some("POST /api/v3/repos/acme/shop/issues");
    let runs = cluster.begin_batch(batch);
    assert_mentions(cluster.ended(&id), &["failures_commented"]);
    assert_eq!(cluster.scene.github.world().garble, None);
    runs
}

fn terminate_parent(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let api = cluster.scene.host.api();
    let label = cluster.label();
    let stored = api.create(&workflow(
        &label,
        &[scripted("held", json!([held("open", &label)]))],
    ));
    let (_, parent) = api.run(&stored);
    cluster.worker_with(&format!("open {label}"));
    let runs = cluster.begin_batch(batch);
    cluster
        .scene
        .host
        .temporal(&["workflow", "terminate", "--workflow-id", &parent]);
    assert_eq!(
        cluster.ended(&format!("{parent}:stage:1:activity:1:held:scripted"))["status"],
        "cancelled"
    );
    cluster.open(&label);
    assert_eq!(cluster.ended(&api.run(&stored).1)["status"], "success");
    runs
}

fn change_plugin(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let [replaced, disabled, deleted] = [
        json!({ "version": null }),
        probe("read", "denied"),
        json!({ "version": null }),
    ]
    .map(|then| hold(cluster, "victim", then));
    let runs = cluster.begin_batch(batch);
    let host = &cluster.scene.host;
    let next_step = |(id, label, _): (String, String, usize)| {
        cluster.open(&label);
        cluster.ended(&id)["output"][1].take()
    };
    assert_eq!(
        host.drop_in(
            "victim",
            &Scripted::named("victim")
                .with("/version", json!("2"))
                .build()
        )["state"],
        "ready"
    );
    assert_eq!(next_step(replaced), "1");
    host.json(&["plugin", "disable", "victim"]);
    assert_denied(&next_step(disabled), "is disabled");
    std::fs::remove_file(host.path("data/plugins/victim.wasm")).unwrap();
    await_that("the plugin is gone", || {
        host.plugins().iter().all(|entry| entry["name"] != "victim")
    });
    assert_eq!(next_step(deleted), "1");
    runs
}

fn cut_graph(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let (id, label, _) = hold(cluster, "scripted", json!({ "query": "RETURN 1" }));
    let runs = cluster.begin_batch(batch);
    cluster.to_graph.cut(true);
    cluster.open(&label);
    assert_mentions(cluster.ended(&id), &["cannot reach the graph"]);
    cluster.to_graph.cut(false);
    runs
}

fn fail_model(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let runs = cluster.begin_batch(batch);
    let (id, _) = cluster.begin_chat("slowly");
    cluster.model_is_down.store(true, Ordering::Relaxed);
    assert_mentions(cluster.ended(&id), &["completed_with_errors", "Overloaded"]);
    cluster.model_is_down.store(false, Ordering::Relaxed);
    runs
}

fn fail_github(cluster: &mut Cluster, batch: usize) -> Vec<Started> {
    let runs = cluster.begin_batch(batch);
    let id = cluster.begin_remediation();
    let permissions = std::mem::take(&mut cluster.scene.github.world().permissions);
    assert_mentions(cluster.ended(&id), &["completed_with_errors", "401"]);
    cluster.scene.github.world().permissions = permissions;
    runs
}
