//! `query`, against a real Bolt server.

use serde_json::{Value, json};

use crate::support::*;

fn query(host: &Host, parameters: Value) -> Value {
    host.run_definition(&json!({
        "stages": [
            {
                "activities": [
                    { "type": "query", "output": "found", "parameters": parameters },
                ],
            },
        ],
    }))
    .json()
}

#[track_caller]
fn rows(host: &Host, cypher: &str) -> Value {
    let mut run = query(host, json!({ "cypher": cypher }));
    assert_eq!(run["status"], "success", "{run}");
    run["output"]["found"].take()
}

#[test]
fn every_bolt_type_has_its_json_form_at_any_depth() {
    const PROPERTIES: &str = "{at: datetime('2026-03-01T08:15:00+02:00'), days: \
        [date('2026-03-01')], age: duration('P3D')}";
    let properties =
        json!({ "at": "2026-03-01T08:15:00+02:00", "days": ["2026-03-01"], "age": "P3D" });
    Server::bolt().cypher(&format!(
        "CREATE (:Typed {PROPERTIES})-[:LINKS {{weight: 1.5}}]->(:Target {{id: 2}})"
    ));
    let host = GRAPH_HOST.get();

    assert_eq!(
        rows(&host, &format!("RETURN {PROPERTIES} AS details")),
        json!([{ "details": properties }])
    );
    let link = json!({ "type": "LINKS", "properties": { "weight": 1.5 } });
    let back = json!({ "type": "LINKS", "properties": { "weight": 1.5 }, "direction": "backward" });
    assert_eq!(
        rows(
            &host,
            "MATCH p = (:Target)<-[r]-(n:Typed) RETURN n, {deep: [r]} AS r, p"
        ),
        json!([{ "n": properties, "r": { "deep": [link] }, "p": [{ "id": 2 }, back, properties] }])
    );
    let others = [
        ("time('08:15:00+02:00')", json!("08:15:00+02:00")),
        ("localtime('08:15:00.5')", json!("08:15:00.5")),
        (
            "localdatetime('2026-03-01T08:15:00')",
            json!("2026-03-01T08:15:00"),
        ),
        (
            "datetime('2026-07-01T08:15:00+02:00[Europe/Paris]')",
            json!("2026-07-01T08:15:00+02:00[Europe/Paris]"),
        ),
        ("duration('P1Y2M3DT4H5M6.5S')", json!("P1Y2M3DT4H5M6.5S")),
        (
            "point({x: 1, y: 2})",
            json!({ "srid": 7203, "x": 1.0, "y": 2.0 }),
        ),
        (
            "point({x: 1, y: 2, z: 3})",
            json!({ "srid": 9157, "x": 1.0, "y": 2.0, "z": 3.0 }),
        ),
        ("[0.0 / 0.0, -1.0 / 0.0]", json!(["NaN", "-Infinity"])),
        (
            "[9223372036854775807, -17, 40000, null, true, 'é']",
            json!([i64::MAX, -17, 40_000, null, true, "é"]),
        ),
    ];
    let (expressions, expected): (Vec<_>, Vec<_>) = others.into_iter().unzip();
    assert_eq!(
        rows(
            &host,
            &format!("RETURN [{}] AS every", expressions.join(", "))
        )[0]["every"],
        json!(expected)
    );
}

#[test]
fn parameters_stay_data() {
    let value = json!({
        "text": "') CREATE (n) //",
        "long": "x".repeat(70_000),
        "numbers": [1, -2.5, 1_u64 << 40],
    });
    let parameters =
        json!({ "cypher": "RETURN $v AS a", "parameters": [{ "name": "v", "value": value }] });
    let run = query(&GRAPH_HOST.get(), parameters);

    assert_eq!(run["output"]["found"][0]["a"], value);
}

#[test]
fn columns_keep_their_order() {
    let found = rows(&GRAPH_HOST.get(), "RETURN 1 AS z, 2 AS a");

    let columns: Vec<&String> = found[0].as_object().unwrap().keys().collect();
    assert_eq!(columns, ["z", "a"]);
}

#[test]
fn a_write_that_a_plugin_sends_is_denied() {
    let host = GRAPH_HOST.get();
    let writes = [
        "CREATE (:Forbidden)",
        "CREATE INDEX FOR (n:Forbidden) ON (n.x)",
        "CALL { MERGE (:Forbidden) } RETURN 1",
    ];
    let id = host.begin(
        writes
            .iter()
            .map(|write| json!({ "query": write }))
            .collect(),
    );
    for result in host.results_of(&id).as_array().unwrap() {
        assert_denied(result, "read-only");
    }
    assert!(
        host.audit(&id)
            .iter()
            .all(|record| record.ends_with("denied"))
    );
    assert_nothing_was_written();
}

#[test]
fn a_write_in_a_definition_is_refused_before_a_run() {
    let host = GRAPH_HOST.get();
    let definition = json!({
        "stages": [
            {
                "activities": [
                    {
                        "type": "query",
                        "output": "x",
                        "parameters": { "cypher": "CREATE (:Forbidden)" },
                    },
                ],
            },
        ],
    });
    assert_mentions(
        host.run_definition(&definition).refusal(),
        &["Stage 1 activity 1 ('query')", "CREATE is refused"],
    );

    assert_nothing_was_written();
}

fn assert_nothing_was_written() {
    let labels = Server::bolt().cypher("CALL db.labels()");
    assert!(!labels.to_string().contains("Forbidden"));
}

#[test]
fn a_word_of_a_write_may_stand_in_a_string_or_a_comment() {
    let host = GRAPH_HOST.get();
    assert_eq!(
        rows(
            &host,
            "CALL { RETURN 'CREATE' AS word } /* DELETE */ RETURN word"
        ),
        json!([{ "word": "CREATE" }])
    );
}

#[test]
fn a_write_that_the_operator_lets_through_is_still_rolled_back() {
    Server::bolt().cypher("CREATE (:RolledBack {id: 0})");
    let host = Host::new()
        .with_graph()
        .set("QUERY_VALIDATOR_ALLOWED_PROCEDURES", "apoc.merge.")
        .started();

    assert_eq!(
        rows(
            &host,
            "CALL apoc.merge.node(['RolledBack'], {id: 1}, {}) YIELD node RETURN node.id AS id"
        ),
        json!([{ "id": 1 }])
    );
    assert_eq!(
        Server::bolt().cypher("MATCH (n:RolledBack) RETURN n.id"),
        json!([[0]])
    );
}

#[test]
fn a_cap_that_cuts_rows_is_named() {
    let host = Host::new()
        .with_graph()
        .set("WORKFLOW_QUERY_MAX_ROWS", 20)
        .set("WORKFLOW_RESULT_MAX_BYTES", 1000)
        .started();
    let wide = format!(
        "UNWIND range(1, 9) AS n RETURN '{}' AS text",
        "x".repeat(300)
    );
    for (parameters, kept, reason) in [
        (
            json!({ "cypher": "UNWIND range(1, 21) AS n RETURN n", "max_rows": 500 }),
            20,
            "WORKFLOW_QUERY_MAX_ROWS (row_limit)",
        ),
        (
            json!({ "cypher": "UNWIND range(1, 21) AS n RETURN n", "max_rows": 3 }),
            3,
            "max_rows (row_limit)",
        ),
        (json!({ "cypher": wide }), 3, "byte_limit"),
        (
            json!({ "cypher": "RETURN range(1, 100000) AS huge" }),
            0,
            "byte_limit",
        ),
    ] {
        let run = query(&host, parameters);
        assert_eq!(run["status"], "success_with_errors");
        assert_eq!(run["output"]["found"].as_array().unwrap().len(), kept);
        assert_mentions(&run["error"], &[reason]);
    }
    assert_eq!(
        rows(&host, "UNWIND range(1, 20) AS n RETURN n")
            .as_array()
            .unwrap()
            .len(),
        20
    );
}

#[test]
fn a_slow_wrong_or_deep_query_fails_with_its_cause() {
    let host = Host::new()
        .with_graph()
        .set("NEO4J_QUERY_TIMEOUT", 2)
        .started();
    for (cypher, cause) in [
        (
            "RETURN apoc.util.sleep(8000)",
            "more than 2 s (NEO4J_QUERY_TIMEOUT)",
        ),
        ("RETURN nonsense(", "SyntaxError"),
        (
            "RETURN reduce(x = [], i IN range(1, 200) | [x]) AS deep",
            "nested more than",
        ),
    ] {
        let run = query(&host, json!({ "cypher": cypher }));
        assert_eq!(run["status"], "failed");
        assert_mentions(&run["error"], &["Stage 1 activity 1 ('query')", cause]);
    }
}

#[test]
fn an_unreachable_graph_or_a_wrong_password_is_named_with_the_address() {
    for (host, remedy) in [
        (Host::new(), "check NEO4J_URI"),
        (
            Host::new().with_graph().set("NEO4J_USER", "nobody"),
            "check NEO4J_USER",
        ),
    ] {
        let host = host.started();
        assert_mentions(
            &query(&host, json!({ "cypher": "RETURN 1" }))["error"],
            &[&host.settings["NEO4J_URI"], remedy],
        );
        let doctor = host.airlock(&["doctor"]);
        assert_eq!(doctor.code, Some(1));
        assert_mentions(doctor.stdout, &[&host.settings["NEO4J_URI"], remedy]);
    }
}
