//! `airlock backup` and `restore`.

use std::sync::LazyLock;

use serde_json::json;

use crate::support::*;

/// A host with the same Temporal queue, an empty Postgres database and an empty folder.
fn elsewhere(host: &Host) -> Host {
    let fresh = Host::new();
    let database = new_postgres_database(&format!(
        "{}_restored",
        fresh.settings["TEMPORAL_TASK_QUEUE"]
    ));
    fresh
        .set("AIRLOCK_DATABASE_URL", database)
        .set("TEMPORAL_TASK_QUEUE", &host.settings["TEMPORAL_TASK_QUEUE"])
}

#[test]
fn a_backup_with_a_run_in_flight_restores_whole_into_postgres_where_the_run_finishes() {
    let mut host = Host::new().scripted();
    let api = host.api();
    let large = json!([{ "text": "é\u{0}".repeat(5000) }]);
    let steps = with(
        scripted(
            "done",
            json!([held("open", "work"), { "log": "after" }, { "rows": null }]),
        ),
        "input",
        json!("found"),
    );
    let id = api.create(&workflow("slow", &[rows(large.clone()), steps]));
    let report = api.ok("POST /reports", &json!({ "name": "kept" }))["report_id"]
        .as_str()
        .unwrap()
        .to_owned();
    api.ok(
        &format!("POST /reports/{report}/versions"),
        &json!({ "config": { "rows": [] }, "comment": "second" }),
    );
    let (_, run) = api.run(&id);
    host.await_effect("open work");
    let counts = host.json(&["backup", "all.gz", "--data", "data"]);
    let paths = [
        format!("/workflows/{id}/versions"),
        format!("/reports/{report}/versions"),
        "/plugins".into(),
    ];
    let before = paths.clone().map(|path| api.get(&path));
    let lost = host.begin_with_rows(
        json!([probe("read", "lost"), { "sleep": 4000 }]),
        large.clone(),
    );
    host.await_effect("read lost");
    host.stop("KILL");

    let target = elsewhere(&host);
    let file = host.path("all.gz");
    assert_eq!(
        target.json(&["restore", file.to_str().unwrap(), "--data", "data"]),
        counts
    );
    target.open("work");
    let target = target.started();
    assert_eq!(paths.map(|path| target.api().get(&path)), before);
    assert_eq!(target.wait(&run)["output"]["done"][2], large);
    assert_mentions(
        &target.wait(&lost)["error"],
        &["a large value of this run is not in the store"],
    );
}

/// Two backups of a host with one plugin.
struct Backups {
    /// Taken while it had no workflow.
    earlier: Vec<u8>,
    /// Taken once it had one.
    later: Vec<u8>,
}

static BACKUPS: LazyLock<Backups> = LazyLock::new(|| {
    let host = Host::new().scripted();
    let back_up = |file: &str| {
        host.json(&["backup", file, "--data", "data"]);
        std::fs::read(host.path(file)).unwrap()
    };
    let earlier = back_up("earlier.gz");
    host.api().create(&workflow("later", &[rows(json!([]))]));
    let later = back_up("later.gz");
    Backups { earlier, later }
});

/// Gives a host that has not started, with both backups in its folder.
fn with_backups() -> Host {
    let host = Host::new();
    host.write("good.gz", &BACKUPS.earlier);
    host.write("later.gz", &BACKUPS.later);
    host
}

#[test]
fn a_damaged_backup_is_refused_before_anything_is_written() {
    let host = Host::new();
    let good = &BACKUPS.earlier;
    let mut altered = good.clone();
    altered[good.len() / 2] ^= 1;
    for damaged in [
        &good[..good.len() / 2],
        &good[..good.len() - 1],
        &altered,
        &[&good[..], &good[..]].concat(),
    ] {
        host.write("bad.gz", damaged);
        assert_mentions(
            host.airlock(&["restore", "bad.gz", "--data", "new", "--force"])
                .refusal(),
            &["cut off or altered"],
        );
        assert!(!host.path("new").exists());
    }
}

#[test]
fn a_restore_brings_the_plugin_files_back() {
    let host = with_backups();
    host.json(&["restore", "good.gz", "--data", "new", "--force"]);
    let files = std::fs::read_dir(host.path("new/plugins"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(files.collect::<Vec<_>>(), ["scripted.wasm"]);
}

#[test]
fn a_file_that_is_no_backup_is_refused() {
    let host = Host::new();
    host.write("log", "INFO airlock: the plugin is ready\n");
    assert_mentions(
        host.airlock(&["restore", "log", "--data", "data"])
            .refusal(),
        &["not a backup"],
    );
}

#[test]
fn a_store_with_data_is_replaced_only_by_force() {
    let host = with_backups();
    host.json(&["restore", "later.gz", "--data", "data"]);

    assert_mentions(
        host.airlock(&["restore", "good.gz", "--data", "data"])
            .refusal(),
        &["has data", "--force"],
    );
    assert_eq!(host.sql("SELECT * FROM documents").len(), 1);
    host.json(&["restore", "good.gz", "--data", "data", "--force"]);
    assert_eq!(host.sql("SELECT * FROM documents").len(), 0);
    assert_eq!(host.sql("SELECT * FROM approvals").len(), 1);
}

#[test]
fn a_store_of_a_newer_version_is_refused() {
    let host = with_backups();
    host.json(&["restore", "good.gz", "--data", "data"]);
    host.sql("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 1");
    assert_mentions(
        host.airlock(&["dev", "--data", "data"]).refusal(),
        &["a newer Airlock", "into a new store"],
    );
    assert_mentions(
        host.airlock(&["backup", "later.gz", "--data", "data"])
            .refusal(),
        &["another version"],
    );
}
