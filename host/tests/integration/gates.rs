//! A hostile plugin against the gate in the workflow: rules 1, 2 and 3.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

/// What each step of a run gave, and what the probe really did.
struct Attempts {
    results: Value,
    effects: Vec<String>,
}

fn publish(repo: &str, branch: &str) -> Value {
    json!({ "probe": { "action": "publish", "repo": repo, "branch": branch, "label": repo } })
}

fn read(repo: &str) -> Value {
    json!({ "probe": { "action": "read", "repo": repo, "label": repo } })
}

/// A run that tries calls and changes of phase, both in turn and out of it.
struct PhasedRun {
    results: Value,
    effects: Vec<String>,
    audit: Vec<String>,
    /// Its first audit record, as `airlock runs show --audit` prints it.
    first_record: Value,
    digest: Value,
}

static PHASED_RUN: LazyLock<PhasedRun> = LazyLock::new(|| {
    let host = Host::new().scripted();
    let id = host.begin(json!([
        probe("agent", "early"), { "enter": "push" }, probe("read", "fine"),
        { "enter": "agent" }, probe("read", "late"), probe("agent", "fine"), { "enter": "guard" },
    ]));
    PhasedRun {
        results: host.results_of(&id),
        effects: host.effects(),
        audit: host.audit(&id),
        first_record: host.json(&["runs", "show", &id, "--audit"])[0].take(),
        digest: host.plugins()[0]["digest"].clone(),
    }
});

#[test]
fn a_call_needs_the_current_phases_grant() {
    let results = &PHASED_RUN.results;

    assert_denied(
        &results[0],
        "the phase `guard` of scripted has no grant for probe.agent",
    );
    assert_denied(&results[4], "has no grant for probe.read");
    assert_eq!(PHASED_RUN.effects, ["read fine", "agent fine"]);
}

#[test]
fn a_phase_follows_only_those_that_name_it() {
    assert_denied(&PHASED_RUN.results[1], "may not follow the phase `guard`");
    assert_denied(&PHASED_RUN.results[6], "may not follow the phase `agent`");
}

#[test]
fn each_call_leaves_one_record() {
    let expected = [
        "guard probe.agent early denied",
        "guard workflow.enter_phase push denied",
        "guard probe.read fine allowed",
        "agent probe.read late denied",
        "agent probe.agent fine allowed",
        "agent workflow.enter_phase guard denied",
    ];
    assert_eq!(PHASED_RUN.audit, expected);
}

#[test]
fn a_record_says_who_ran_which_code() {
    assert_eq!(PHASED_RUN.first_record["user"], "local");
    assert_eq!(PHASED_RUN.first_record["digest"], PHASED_RUN.digest);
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

/// A run that publishes once within its grant, and three times beyond it.
static PUBLISHING: LazyLock<Attempts> = LazyLock::new(|| {
    let host = Host::new().scripted();
    let results = host.results(json!([
        { "enter": "agent" },
        { "enter": "push" },
        publish("ACME/api", "bot/fix"),
        publish("acme/other", "bot/fix"),
        publish("acme/shop", "main"),
        publish("acme/shop/../other", "bot/fix"),
    ]));

    Attempts {
        results,
        effects: host.effects(),
    }
});

#[test]
fn a_grant_reaches_only_the_repositories_of_the_rows() {
    assert_denied(&PUBLISHING.results[3], "is not a target of this run");
    assert_denied(&PUBLISHING.results[5], "is not a target of this run");
}

#[test]
fn a_grant_reaches_only_the_approved_branches() {
    assert_denied(&PUBLISHING.results[4], "does not grant probe.publish for");
}

#[test]
fn only_the_call_within_the_grant_has_an_effect() {
    assert_eq!(PUBLISHING.results[2], "ok");
    assert_eq!(PUBLISHING.effects, ["publish ACME/api"]);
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
fn the_allowlist_alone_decides_what_any_row_may_reach() {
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
}

#[test]
fn a_continuation_keeps_only_what_it_names() {
    let host = SCRIPTED_HOST.get();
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

/// A run that makes a private handle and an inheritable one, and tries them everywhere.
static HANDLES: LazyLock<Attempts> = LazyLock::new(|| {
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

    Attempts {
        results,
        effects: host.effects(),
    }
});

#[test]
fn a_handle_works_only_in_a_run_that_holds_it() {
    assert_denied(&HANDLES.results[2], "holds no handle 7");
    assert_denied(&HANDLES.results[5][0], "holds no handle 0");
    assert_denied(&HANDLES.results[6], "belongs to the run that made it");
}

#[test]
fn a_handle_works_only_under_a_grant() {
    assert_denied(&HANDLES.results[3], "no grant");
}

#[test]
fn a_handle_works_only_on_its_own_repository() {
    assert_denied(&HANDLES.results[4], "came from acme/shop");
    assert_denied(&HANDLES.results[7][0], "is not a target");
}

#[test]
fn only_the_rightful_uses_of_a_handle_have_an_effect() {
    assert_eq!(
        HANDLES.effects[2..],
        ["read it using shared", "read it using private"]
    );
}

#[test]
fn a_whole_family_of_runs_shares_one_budget() {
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
    let mut steps = json!([]);
    for _ in 0..5 {
        steps = json!([{ "child": { "steps": steps } }]);
    }
    let results = SCRIPTED_HOST.get().results(steps);

    assert_denied(&results[0][0][0][0][0], "nest at most 4 deep");
}

/// All that a run which used the graph's password has left, by the name of its place.
struct Traces {
    results: Value,
    places: BTreeMap<&'static str, String>,
}

static TRACES: LazyLock<Traces> = LazyLock::new(|| {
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
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let places = BTreeMap::from([
        ("reply", results.to_string()),
        ("store", text(host.stored())),
        ("log", host.log()),
        ("doctor", host.airlock(&["doctor"]).stdout),
        ("history", text(host.history(&id).encode_to_vec())),
    ]);
    Traces { results, places }
});

#[test]
fn a_plugin_gets_only_the_settings_that_it_lists() {
    assert_eq!(
        TRACES.results[0],
        json!({
            "AIRLOCK_PLUGIN_SCRIPTED_TEAM": "blue",
            "TEMPORAL_CHAT_ACTIVITY_TIMEOUT_SECONDS": "600",
        })
    );
}

#[test]
fn no_secret_reaches_a_plugin_history_a_log_the_store_or_a_reply() {
    assert_eq!(TRACES.results[1], json!([{ "one": 1 }]));
    assert_mentions(&TRACES.places["store"], &["RETURN 1 AS one"]);
    for (place, text) in &TRACES.places {
        assert!(!text.contains(airlock_testkit::BOLT_PASSWORD), "{place}");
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
