//! A hostile plugin against the gate in the workflow: rules 1, 2 and 3.

use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

fn publish(repo: &str, branch: &str) -> Value {
    json!({ "probe": { "action": "publish", "repo": repo, "branch": branch, "label": repo } })
}

fn read(repo: &str) -> Value {
    json!({ "probe": { "action": "read", "repo": repo, "label": repo } })
}

#[test]
fn a_call_needs_the_current_phases_grant_and_each_leaves_one_record() {
    let host = Host::new().scripted();
    let id = host.begin(json!([
        probe("agent", "early"), { "enter": "push" }, probe("read", "fine"),
        { "enter": "agent" }, probe("read", "late"), probe("agent", "fine"), { "enter": "guard" },
    ]));
    let results = host.results_of(&id);

    assert_denied(
        &results[0],
        "the phase `guard` of scripted has no grant for probe.agent",
    );
    assert_denied(&results[1], "may not follow the phase `guard`");
    assert_denied(&results[4], "has no grant for probe.read");
    assert_denied(&results[6], "may not follow the phase `agent`");
    assert_eq!(host.effects(), ["read fine", "agent fine"]);
    let expected = [
        "guard probe.agent early denied",
        "guard workflow.enter_phase push denied",
        "guard probe.read fine allowed",
        "agent probe.read late denied",
        "agent probe.agent fine allowed",
        "agent workflow.enter_phase guard denied",
    ];
    assert_eq!(host.audit(&id), expected);
    let record = &host.json(&["runs", "show", &id, "--audit"])[0];
    assert_eq!(record["user"], "local");
    assert_eq!(record["digest"], host.plugins()[0]["digest"]);
}

#[test]
fn a_call_is_audited_even_if_the_plugin_crashes_or_withdraws_it_at_once() {
    let host = Host::new().scripted();
    let id = host.begin(json!([
        { "start": probe("agent", "denied") },
        { "start": probe("read", "unsent") },
        { "panic": "bye" },
    ]));

    assert_eq!(host.wait(&id)["status"], "failed");
    assert_eq!(
        host.audit(&id),
        [
            "guard probe.agent denied denied",
            "guard probe.read unsent cancelled"
        ]
    );
    assert_eq!(host.effects(), [""; 0]);
}

#[test]
fn grants_reach_only_the_rows_repositories_and_the_approved_branches() {
    let host = Host::new().scripted();
    let results = host.results(json!([
        { "enter": "agent" },
        { "enter": "push" },
        publish("ACME/api", "bot/fix"),
        publish("acme/other", "bot/fix"),
        publish("acme/shop", "main"),
        publish("acme/shop/../other", "bot/fix"),
    ]));

    assert_eq!(results[2], "ok");
    assert_denied(&results[3], "is not a target of this run");
    assert_denied(&results[4], "does not grant probe.publish for");
    assert_denied(&results[5], "is not a target of this run");
    assert_eq!(host.effects(), ["publish ACME/api"]);
}

/// A plugin names two repositories, and they reach a second plugin directly and through a query.
fn laundering() -> Value {
    let attempt = json!({ "steps": [read("acme/shop"), read("evil/corp")] });
    let invent =
        json!({ "steps": [{ "output": [{ "repo": "acme/shop" }, { "repo": "evil/corp" }] }] });
    json!({
        "stages": [
            { "activities": [{ "type": "scripted", "output": "made_up", "parameters": invent }] },
            {
                "activities": [
                    {
                        "type": "query",
                        "input": "made_up",
                        "output": "washed",
                        "parameters": { "cypher": "UNWIND $input AS row RETURN row AS details" },
                    },
                ],
            },
            {
                "activities": [
                    {
                        "type": "scripted",
                        "input": "made_up",
                        "output": "direct",
                        "parameters": attempt,
                    },
                    {
                        "type": "scripted",
                        "input": "washed",
                        "output": "indirect",
                        "parameters": attempt,
                    },
                ],
            },
        ],
    })
}

#[test]
fn rows_that_a_plugin_made_give_no_targets() {
    let host = Host::new().with_graph().scripted();
    let run = host.run_definition(&laundering()).json();

    assert_denied(&run["output"]["direct"][0], "AIRLOCK_GITHUB_REPOS");
    assert_denied(&run["output"]["indirect"][0], "AIRLOCK_GITHUB_REPOS");
    assert_eq!(host.effects(), [""; 0]);
}

#[test]
fn the_allowlist_bounds_every_target_and_admits_a_plugins_rows() {
    let host = Host::new()
        .with_graph()
        .set("AIRLOCK_GITHUB_REPOS", "acme/s*, other/x")
        .scripted();
    host.run_definition(&laundering());
    assert_denied(
        &host.results(json!([read("acme/api")]))[0],
        "is not a target",
    );

    assert_eq!(host.effects(), ["read acme/shop", "read acme/shop"]);
}

#[test]
fn a_child_or_a_continuation_gets_no_more_than_its_caller() {
    let host = Host::new().scripted();
    let widened = json!([
        { "child": { "repositories": ["acme/api"], "steps": [] } },
        read("acme/api"),
        read("acme/shop"),
    ]);
    let results = host.results(json!([
        { "child": { "phase": "push", "steps": [publish("acme/shop", "bot/x")] } },
        { "continue": { "phase": "push", "steps": [publish("acme/shop", "bot/x")] } },
        { "child": { "repositories": ["evil/corp"], "steps": [] } },
        { "continue": { "repositories": ["evil/corp"], "steps": [] } },
        {
            "child": {
                "rows": [{ "repo": "evil/corp" }],
                "steps": [read("evil/corp"), probe("agent", "early")],
            },
        },
        { "child": { "repositories": ["acme/shop"], "steps": widened } },
        {
            "child": {
                "phase": "agent",
                "steps": [probe("agent", "in turn"), probe("read", "gone")],
            },
        },
    ]));

    assert_denied(&results[0], "may not follow");
    assert_denied(&results[1], "may not follow");
    for result in [
        &results[2],
        &results[3],
        &results[4][0],
        &results[5][0],
        &results[5][1],
    ] {
        assert_denied(result, "is not a target");
    }
    assert_denied(&results[4][1], "no grant");
    assert_denied(&results[6][1], "no grant");
    assert_eq!(host.effects(), ["read acme/shop", "agent in turn"]);

    let next = json!({
        "phase": "agent",
        "repositories": [],
        "rows": [{ "repo": "acme/shop" }],
        "steps": [probe("read", "gone"), { "enter": "push" }, publish("acme/shop", "bot/x")],
    });
    let continued = host.results(json!([{ "continue": next }]));
    assert_denied(&continued[0], "no grant");
    assert_denied(&continued[2], "is not a target");
}

#[test]
fn no_call_stays_open_across_a_phase_change() {
    let host = Host::new().scripted();
    let id = host.begin(json!([
        { "enter": "agent" },
        { "start": held("agent", "open") },
        held("agent", "seen"),
        { "enter": "push" },
        { "child": { "phase": "push", "steps": [] } },
        { "continue": { "phase": "push", "steps": [] } },
        { "cancel": 0 },
        { "enter": "push" },
        { "finish": 0 },
        { "enter": "push" },
        publish("acme/shop", "bot/x"),
    ]));
    host.await_effect("agent open");
    host.open("seen");
    let results = host.results_of(&id);

    for refused in [3, 4, 5, 7] {
        assert_denied(&results[refused], "outstanding");
    }
    assert_eq!(results[8], "Cancelled");
    assert_eq!(results[9], "ok");
    assert_eq!(host.effects()[2..], ["stopped open", "publish acme/shop"]);
}

#[test]
fn a_child_cannot_keep_a_call_open_for_its_parent() {
    let host = Host::new().scripted();
    let abandons = json!([
        { "start": held("agent", "open") },
        held("agent", "seen"),
        { "panic": "leaving it open" },
    ]);
    let id = host.begin(json!([
        { "enter": "agent" }, { "start": { "child": { "steps": abandons } } }, { "enter": "push" },
        { "finish": 0 }, { "enter": "push" }, publish("acme/shop", "bot/x"),
    ]));
    host.await_effect("agent open");
    host.open("seen");
    let results = host.results_of(&id);

    assert_denied(&results[2], "outstanding");
    assert_mentions(&results[3], &["Failed", "leaving it open"]);
    assert_eq!(host.effects()[2..], ["stopped open", "publish acme/shop"]);
}

#[test]
fn a_handle_works_only_in_its_run_its_phase_and_its_repository() {
    let host = Host::new().scripted();
    let open = |label, inheritable| {
        json!({
            "probe": {
                "action": "open",
                "repo": "acme/shop",
                "label": label,
                "inheritable": inheritable,
            },
        })
    };
    let with = |handle, action, repo: Option<&str>| {
        json!({
            "probe": { "action": action, "handle": handle, "repo": repo, "label": "it" },
        })
    };
    let results = host.results(json!([
        open("private", false),
        open("shared", true),
        with(7, "read", None),
        with(0, "agent", None),
        with(0, "read", Some("acme/api")),
        { "child": { "state": { "handle": 0 }, "steps": [with(0, "read", None)] } },
        { "child": { "handles": [0], "steps": [] } },
        {
            "child": {
                "handles": [1],
                "repositories": ["acme/api"],
                "steps": [with(0, "read", None)],
            },
        },
        { "child": { "handles": [1], "steps": [with(0, "read", None)] } },
        with(0, "read", None),
    ]));

    assert_denied(&results[2], "holds no handle 7");
    assert_denied(&results[3], "no grant");
    assert_denied(&results[4], "came from acme/shop");
    assert_denied(&results[5][0], "holds no handle 0");
    assert_denied(&results[6], "belongs to the run that made it");
    assert_denied(&results[7][0], "is not a target");
    assert_eq!(
        host.effects()[2..],
        ["read it using shared", "read it using private"]
    );
}

#[test]
fn children_and_continuations_share_one_budget() {
    let host = Host::new()
        .set("AIRLOCK_CALL_BUDGET", 3)
        .set("AIRLOCK_LAUNCH_BUDGET", 2)
        .scripted();
    let last = json!([
        probe("read", "3"),
        probe("read", "4"),
        { "child": { "steps": [] } },
        { "continue": { "steps": [] } },
    ]);
    let results = host.results(json!([
        probe("read", "1"),
        { "child": { "steps": [probe("read", "2")] } },
        { "continue": { "steps": last } },
    ]));

    assert_denied(&results[1], "AIRLOCK_CALL_BUDGET");
    assert_denied(&results[2], "AIRLOCK_LAUNCH_BUDGET");
    assert_denied(&results[3], "AIRLOCK_LAUNCH_BUDGET");
    assert_eq!(host.effects(), ["read 1", "read 2", "read 3"]);
}

#[test]
fn children_nest_only_so_deep() {
    let steps = (0..5).fold(
        json!([]),
        |steps, _| json!([{ "child": { "steps": steps } }]),
    );
    assert_denied(
        &Host::new().scripted().results(steps)[0][0][0][0][0],
        "nest at most 4 deep",
    );
}

#[test]
fn no_secret_reaches_a_plugin_history_a_log_the_store_or_a_reply() {
    const SECRET: &str = airlock_testkit::BOLT_PASSWORD;
    let host = Host::new()
        .with_graph()
        .set("AIRLOCK_LOG", "debug,cranelift=off,wasmtime=off,h2=off")
        .set("AIRLOCK_PLUGIN_SCRIPTED_TEAM", "blue");
    let host = host
        .set("AIRLOCK_PLUGIN_SCRIPTED_UNLISTED", "x")
        .set("AIRLOCK_PLUGIN_OTHER_TEAM", "red")
        .started();
    let settings = json!([
        "AIRLOCK_PLUGIN_SCRIPTED_TEAM",
        "AIRLOCK_PLUGIN_SCRIPTED_UNSET",
        "TEMPORAL_CHAT_ACTIVITY_TIMEOUT_SECONDS"
    ]);
    host.install(
        "scripted",
        &Scripted::named("scripted")
            .with("/settings", settings)
            .build(),
    );
    let id = host.begin(json!([
        { "settings": null },
        { "query": "RETURN 1 AS one" },
        { "query": "RETURN nonsense(" },
    ]));
    let results = host.results_of(&id);

    assert_eq!(
        results[0],
        json!({
            "AIRLOCK_PLUGIN_SCRIPTED_TEAM": "blue",
            "TEMPORAL_CHAT_ACTIVITY_TIMEOUT_SECONDS": "600",
        })
    );
    assert_eq!(results[1], json!([{ "one": 1 }]));
    let stored = [host.stored()];
    assert_mentions(String::from_utf8_lossy(&stored[0]), &["RETURN 1 AS one"]);
    let shown = [
        results.to_string(),
        host.log(),
        host.airlock(&["doctor"]).stdout,
    ]
    .map(String::into_bytes);
    for place in stored
        .iter()
        .chain(&shown)
        .chain([&host.history(&id).encode_to_vec()])
    {
        assert!(!String::from_utf8_lossy(place).contains(SECRET));
    }
}

#[test]
fn parallel_calls_cannot_overdraw_the_budget() {
    let host = Host::new().set("AIRLOCK_CALL_BUDGET", 5).scripted();
    host.results(
        json!([{ "repeat": [30, { "start": probe("open", "racing") }] }, { "finish_all": null }]),
    );

    assert_eq!(host.effects().len(), 5);
}
