//! `airlock plugin replay`.

use std::sync::LazyLock;

use serde_json::json;

use crate::support::*;

/// Replays of one run, on its own code and then on other code with the host stopped.
struct Replays {
    own_code: Output,
    other_output: Output,
    other_calls: Output,
    other_manifest: Output,
    effects: Vec<String>,
}

static REPLAYS: LazyLock<Replays> = LazyLock::new(|| {
    let mut host = Host::new().scripted();
    let large = json!({ "probe": { "action": "open", "label": "large", "reply_bytes": 9000 } });
    let steps = json!([
        probe("read", "first"),
        { "log": "half way" },
        large,
        { "child": { "steps": [] } },
        { "sleep": 1 },
        { "version": null },
    ]);
    let id = host.begin(steps);
    host.results_of(&id);
    let own_code = host.probing(&[
        "plugin", "replay", &id, "--save", "run.json", "--data", "data",
    ]);
    host.stop("TERM");

    let with_code = |component: Vec<u8>| {
        host.write("new.wasm", component);
        host.probing(&[
            "plugin", "replay", "run.json", "--with", "new.wasm", "--data", "data",
        ])
    };
    let changed = |pointer, value| Scripted::named("scripted").with(pointer, value).build();
    Replays {
        own_code,
        other_output: with_code(changed("/version", json!("2"))),
        other_calls: with_code(built_plugin("row_count")),
        other_manifest: with_code(changed("/phases/2/next", json!(["guard"]))),
        effects: host.effects(),
    }
});

#[test]
fn a_replay_shows_each_call() {
    assert_mentions(
        &REPLAYS.own_code.stdout,
        &[
            "1  [guard] probe.read",
            "info: half way",
            "workflow.start_child",
            "The run replays.",
        ],
    );
}

#[test]
fn a_replay_names_an_output_that_differs() {
    assert_mentions(
        &REPLAYS.other_output.stdout,
        &[
            "differs at call 5",
            r#"recorded: return {"output":["ok",null,"#,
            r#""2"]"#,
        ],
    );
    assert_eq!(REPLAYS.other_output.code, Some(1));
}

#[test]
fn a_replay_names_the_first_call_that_differs() {
    assert_mentions(
        &REPLAYS.other_calls.stdout,
        &["differs at call 1", "recorded: probe.read"],
    );
}

#[test]
fn other_code_that_makes_the_same_calls_replays() {
    assert_eq!(REPLAYS.other_manifest.code, Some(0));
}

#[test]
fn a_replay_has_no_effect() {
    assert_eq!(REPLAYS.effects.len(), 2);
}
