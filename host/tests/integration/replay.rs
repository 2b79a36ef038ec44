//! `airlock plugin replay`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_replay_shows_each_call_with_no_effect_and_names_the_first_that_differs() {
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
    let shown = host
        .probing(&[
            "plugin", "replay", &id, "--save", "run.json", "--data", "data",
        ])
        .stdout;
    assert_mentions(
        shown,
        &[
            "1  [guard] probe.read",
            "info: half way",
            "workflow.start_child",
            "The run replays.",
        ],
    );
    host.stop("TERM");

    let with_code = |component: Vec<u8>| {
        host.write("new.wasm", component);
        host.probing(&[
            "plugin", "replay", "run.json", "--with", "new.wasm", "--data", "data",
        ])
    };
    let output = with_code(
        Scripted::named("scripted")
            .with("/version", json!("2"))
            .build(),
    );
    assert_mentions(
        &output.stdout,
        &[
            "differs at call 5",
            r#"recorded: return {"output":["ok",null,"#,
            r#""2"]"#,
        ],
    );
    assert_eq!(output.code, Some(1));
    assert_mentions(
        with_code(built_plugin("row_count")).stdout,
        &["differs at call 1", "recorded: probe.read"],
    );
    assert_eq!(
        with_code(
            Scripted::named("scripted")
                .with("/phases/2/next", json!(["guard"]))
                .build()
        )
        .code,
        Some(0)
    );
    assert_eq!(host.effects().len(), 2);
}
