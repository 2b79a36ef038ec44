//! Files come and go, and a bad one harms nothing else.

use serde_json::{Value, json};

use crate::support::*;

fn states(host: &Host) -> Vec<String> {
    host.plugins()
        .iter()
        .map(|entry| {
            format!(
                "{} {}",
                entry["file"].as_str().unwrap(),
                entry["state"].as_str().unwrap()
            )
        })
        .collect()
}

fn count_rows(host: &Host) -> Value {
    host.write("rows.json", "[{}, {}]");
    host.json(&["run", "row_count", "--rows", "rows.json"])["output"].take()
}

fn replaced(component: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut changed = component.to_vec();
    for start in
        (0..component.len()).filter(|start| component[*start..].starts_with(old.as_bytes()))
    {
        changed[start..start + old.len()].copy_from_slice(new.as_bytes());
    }
    changed
}

#[test]
fn a_broken_copy_leaves_the_last_good_one_serving() {
    let mut host = Host::new().started();
    let good = built_plugin("row_count");
    host.drop_in("Any Name", &good);

    assert_mentions(
        &host.drop_in("Any Name", &good[..good.len() / 2])["reason"],
        &["cut short"],
    );
    assert_eq!(
        states(&host),
        ["Any Name.wasm invalid", "Any Name.wasm ready"]
    );
    assert_eq!(count_rows(&host), json!(2));
    host.stop("TERM");
    host.start();
    assert_eq!(count_rows(&host), 2);

    host.write("data/plugins/Any Name.wasm", &good);
    await_that("the error is gone", || {
        states(&host) == ["Any Name.wasm ready"]
    });
}

#[test]
fn the_manifest_names_the_plugin() {
    let entry = SCRIPTED_HOST
        .get()
        .drop_in("Any Name", &built_plugin("row_count"));

    assert_eq!(entry["name"], "row_count");
    assert_eq!(entry["state"], "ready");
    assert_eq!(entry["phases"][0]["name"], "main");
}

#[test]
fn a_second_file_with_the_same_name_is_invalid_until_the_first_goes() {
    let host = Host::new().started();
    let first = built_plugin("row_count");
    host.drop_in("b", &first);
    assert_mentions(
        &host.drop_in("a", &replaced(&first, "Counts its rows", "Counts the rows"))["reason"],
        &["more than one file", "a.wasm, b.wasm"],
    );
    assert_eq!(states(&host), ["b.wasm ready", "a.wasm invalid"]);
    assert_eq!(count_rows(&host), json!(2));

    std::fs::remove_file(host.path("data/plugins/b.wasm")).unwrap();
    await_that("the other file serves", || {
        states(&host) == ["a.wasm ready"]
    });
}

#[test]
fn a_bad_file_is_invalid_with_its_reason() {
    let host = Host::new().started();
    let good = built_plugin("severity_digest");
    host.drop_in("good", &good);
    let lacks_a_case = r#"(component
        (import "airlock:workflow/workflow@1.0.0" (instance
            (type $level (enum "debug" "info" "error"))
            (export "level" (type $named (eq $level)))
            (export "log" (func (param "level" $named) (param "message" string)))))
        (instance $nothing)
        (export "airlock:plugin/plugin@1.0.0" (instance $nothing)))"#;
    let cases: [(Vec<u8>, &[&str]); 8] = [
        (Vec::new(), &["empty"]),
        (b"not wasm".to_vec(), &["not a WebAssembly file"]),
        (
            wat::parse_str("(module)").unwrap(),
            &["core module", "wasm32-wasip2"],
        ),
        (
            wat::parse_str("(component)").unwrap(),
            &["does not export airlock:plugin/plugin@1.0.0"],
        ),
        (
            wat::parse_str(r#"(component (import "wasi:http/types@0.2.0" (instance)))"#).unwrap(),
            &["wasi:http/types", "does not provide"],
        ),
        (
            replaced(&good, "workflow@1.0.0", "workflow@1.9.0"),
            &[
                "airlock:workflow/workflow@1.9.0",
                "has airlock:workflow/workflow@1.0.0",
            ],
        ),
        (
            wat::parse_str(lacks_a_case).unwrap(),
            &[
                "airlock:workflow/workflow@1.0.0",
                "`log`",
                "rebuild it with airlock-sdk 0.",
            ],
        ),
        (
            replaced(&built_plugin("row_count"), "output-schema", "output-scheme"),
            &["WIT differs", "rebuild it with airlock-sdk 0."],
        ),
    ];
    for (component, expected) in cases {
        let entry = host.drop_in("bad", &component);
        assert_eq!(entry["state"], "invalid");
        assert_mentions(&entry["reason"], expected);
    }
    assert_eq!(states(&host), ["bad.wasm invalid", "good.wasm ready"]);
}

#[test]
fn a_hostile_manifest_is_refused_at_load() {
    let host = Host::new().started();
    host.install("team_two", &Scripted::named("team_two").build());
    let team = Scripted::named("team");
    let with = |pointer, value| team.clone().with(pointer, value);
    let cases = [
        (
            with(
                "/phases/1/grants",
                json!({ "probe.agent": [], "probe.publish": [] }),
            ),
            "holds both an agent",
        ),
        (
            with("/settings", json!(["NEO4J_PASSWORD"])),
            "may read only public settings and its own AIRLOCK_PLUGIN_TEAM_*",
        ),
        (
            with("/settings", json!(["AIRLOCK_PLUGIN_TEAM_TWO_KEY"])),
            "belongs to the plugin team_two",
        ),
        (
            with("/phases/0/grants", json!({ "probe.read": [] })),
            "imports the query capability, but no phase declares",
        ),
        (
            with("/phases/2/grants", json!({ "root.everything": [] })),
            "which this host does not have",
        ),
        (with("/name", json!("query")), "name of a built-in"),
        (
            with("/version", json!("spins")),
            "`describe` failed: the plugin used up its fuel",
        ),
        (
            with("/version", json!("calls")),
            "`describe` may not call the host",
        ),
        (
            with("/parameters", json!({ "$ref": "file:///etc/hostname" })),
            "parameters schema is unusable",
        ),
    ];
    for (plugin, reason) in cases {
        let entry = host.drop_in("team", &plugin.build());
        assert_eq!(entry["state"], "invalid", "{reason}");
        assert_mentions(entry["reason"].as_str().unwrap(), &[reason]);
    }
}

#[test]
fn a_plugin_that_came_first_still_gets_no_other_plugins_settings() {
    let host = Host::new().started();
    host.install(
        "team",
        &Scripted::named("team")
            .with("/settings", json!(["AIRLOCK_PLUGIN_TEAM_TWO_KEY"]))
            .build(),
    );
    host.install("team_two", &Scripted::named("team_two").build());

    assert_mentions(
        host.airlock(&["run", "team"]).refusal(),
        &["belongs to the plugin team_two"],
    );
}

#[test]
fn only_regular_files_inside_the_folder_are_read() {
    let host = Host::new().started();
    host.write("outside.wasm", built_plugin("row_count"));
    host.write("data/plugins/.hidden.wasm", "junk");
    host.write("data/plugins/notes.txt", "junk");
    std::os::unix::fs::symlink(
        host.path("outside.wasm"),
        host.path("data/plugins/link.wasm"),
    )
    .unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(host.path("data/plugins/pipe.WASM"))
            .status()
            .unwrap()
            .success()
    );

    await_that("both are refused", || {
        states(&host) == ["link.wasm invalid", "pipe.WASM invalid"]
    });
}
