use serde_json::json;

use super::*;
use crate::bolt::for_tests::{Script, Server};

const NEO4J: &str = "Neo4j/5.26.0";
const OTHER: &str = "Another/1.0";

/// Makes a client whose cap is three rows.
fn graph(server: &Server) -> Graph {
    let settings = GraphSettings {
        uri: server.uri.clone(),
        user: Some("reader".into()),
        password: "hunter2".into(),
        database: None,
        timeout: Duration::from_secs(60),
        max_rows: 3,
        allowed_procedures: Vec::new(),
    };
    Graph::new(settings).unwrap()
}

fn query() -> Query {
    Query {
        cypher: "MATCH (n) RETURN n".into(),
        parameters: Map::new(),
        max_rows: None,
        max_bytes: 1000,
    }
}

fn numbers(count: usize) -> Vec<Value> {
    (1..=count).map(Value::from).collect()
}

/// Scripts a connection that answers one query with these values.
fn answering(values: &[Value]) -> Script {
    Script::logged_in(OTHER).begun().column(values)
}

async fn read(script: Script, query: Query) -> Result<QueryRows, CallError> {
    let server = Server::start(vec![script]).await;
    graph(&server).read(&query).await
}

/// Runs one query, and names the messages that the server was sent.
async fn messages_sent(script: Script) -> String {
    let server = Server::start(vec![script]).await;
    graph(&server).read(&query()).await.ok();
    server.transcripts().await[0].messages()
}

/// Runs two queries, and gives the rows of the second.
async fn second_read(scripts: Vec<Script>) -> Vec<Value> {
    let server = Server::start(scripts).await;
    let graph = graph(&server);
    graph.read(&query()).await.unwrap();
    graph.read(&query()).await.unwrap().rows
}

#[tokio::test]
async fn each_record_becomes_an_object() {
    let found = read(answering(&numbers(2)), query()).await.unwrap();
    assert_eq!(found.rows, [json!({ "n": 1 }), json!({ "n": 2 })]);
}

#[tokio::test]
async fn a_query_is_rolled_back() {
    let messages = messages_sent(answering(&[])).await;
    assert_eq!(messages, "HELLO LOGON BEGIN RUN PULL ROLLBACK");
}

#[tokio::test]
async fn a_write_is_refused_before_any_connection() {
    let server = Server::start(vec![Script::of_version(0, 0)]).await;
    let write = Query {
        cypher: "CREATE (n)".into(),
        ..query()
    };
    let answer = graph(&server).read(&write).await;
    assert!(matches!(answer, Err(CallError::Denied(_))), "{answer:?}");
}

#[tokio::test]
async fn neo4j_runs_a_query_whose_plan_only_reads() {
    let script = Script::logged_in(NEO4J)
        .begun()
        .plan("r")
        .column(&numbers(1));
    assert_eq!(
        read(script, query()).await.unwrap().rows,
        [json!({ "n": 1 })]
    );
}

#[tokio::test]
async fn any_other_plan_is_denied() {
    for query_type in ["w", "rw", "s", ""] {
        let script = Script::logged_in(NEO4J).begun().plan(query_type);
        let answer = read(script, query()).await;
        assert!(matches!(answer, Err(CallError::Denied(_))), "{answer:?}");
    }
}

#[tokio::test]
async fn neo4j_is_sent_only_the_explain_of_a_query_that_is_denied() {
    let server = Server::start(vec![Script::logged_in(NEO4J).begun().plan("rw")]).await;
    graph(&server).read(&query()).await.unwrap_err();
    let transcript = &server.transcripts().await[0];
    assert_eq!(transcript.messages(), "HELLO LOGON BEGIN RUN PULL");
    assert!(transcript.contains("EXPLAIN MATCH (n) RETURN n"));
}

#[tokio::test]
async fn before_bolt_5_1_the_login_is_part_of_the_greeting() {
    let script = Script::of_version(4, 4)
        .success(json!({}))
        .begun()
        .column(&[]);
    let server = Server::start(vec![script]).await;
    graph(&server).read(&query()).await.unwrap();
    let transcript = &server.transcripts().await[0];
    assert_eq!(transcript.messages(), "HELLO BEGIN RUN PULL ROLLBACK");
    assert!(transcript.contains("hunter2"));
}

#[tokio::test]
async fn a_server_of_another_version_is_refused() {
    let error = read(Script::of_version(3, 0), query()).await.unwrap_err();
    assert!(
        error.to_string().contains("does not speak Bolt 4.4 or 5"),
        "{error}"
    );
}

#[tokio::test]
async fn a_keepalive_between_messages_is_passed_over() {
    let script = Script::logged_in(OTHER)
        .begun()
        .keepalive()
        .column(&numbers(1));
    assert_eq!(read(script, query()).await.unwrap().rows.len(), 1);
}

#[tokio::test]
async fn rows_that_just_fit_the_cap_are_not_cut() {
    assert_eq!(
        read(answering(&numbers(3)), query()).await.unwrap().cut,
        None
    );
}

#[tokio::test]
async fn a_cut_names_the_lower_limit_on_rows() {
    let by_the_cap = format!("after 3 rows by {QUERY_ROWS_SETTING} (row_limit)");
    let cases = [
        (None, by_the_cap.as_str()),
        (Some(9), by_the_cap.as_str()),
        (Some(2), "after 2 rows by max_rows (row_limit)"),
    ];
    for (max_rows, expected) in cases {
        let limited = Query {
            max_rows,
            ..query()
        };
        let found = read(answering(&numbers(4)), limited).await.unwrap();
        assert_eq!(
            found.cut,
            Some(format!("the query's result was cut {expected}"))
        );
    }
}

#[tokio::test]
async fn the_limit_on_bytes_keeps_whole_rows() {
    let max_bytes = r#"[{"n":1},{"n":2}]"#.len();
    let limited = Query {
        max_bytes,
        ..query()
    };
    let cut = read(answering(&numbers(3)), limited)
        .await
        .unwrap()
        .cut
        .unwrap();
    assert!(cut.ends_with("after 2 rows by WORKFLOW_RESULT_MAX_BYTES, 17 (byte_limit)"));
}

#[tokio::test]
async fn a_record_far_above_the_limit_is_a_cut() {
    let huge = Value::from("x".repeat(10_000));
    let cut = read(answering(&[huge]), query())
        .await
        .unwrap()
        .cut
        .unwrap();
    assert!(cut.ends_with("after 0 rows by WORKFLOW_RESULT_MAX_BYTES, 1000 (byte_limit)"));
}

#[tokio::test]
async fn a_connection_is_used_again() {
    let script = answering(&[]).begun().column(&[json!("again")]);
    assert_eq!(second_read(vec![script]).await, [json!({ "n": "again" })]);
}

#[tokio::test]
async fn a_connection_that_cannot_serve_again_is_replaced() {
    let closed = answering(&[]);
    let expired = answering(&[]).failure("Neo.ClientError.Security.AuthorizationExpired");
    let cut = answering(&numbers(4)).begun().column(&[json!("old")]);
    for first in [closed, expired, cut] {
        let rows = second_read(vec![first, answering(&[json!("new")])]).await;
        assert_eq!(rows, [json!({ "n": "new" })]);
    }
}

#[tokio::test]
async fn each_failure_of_the_server_has_its_error() {
    let cases = [
        (
            "Neo.ClientError.Statement.SyntaxError",
            "invalid: the graph answered",
        ),
        (
            "Neo.TransientError.General.OutOfMemory",
            "unavailable: the graph answered",
        ),
        ("Neo.DatabaseError.General.Unknown", "the graph answered"),
        (
            "Neo.ClientError.Transaction.TransactionTimedOut",
            "timed out: ",
        ),
        (
            "Neo.TransientError.Security.AuthProviderTimeout",
            "unavailable: the graph at",
        ),
    ];
    for (code, start) in cases {
        let error = read(Script::logged_in(OTHER).failure(code), query())
            .await
            .unwrap_err();
        assert!(error.to_string().starts_with(start), "{error}");
    }
}

#[tokio::test]
async fn a_refused_login_is_reported_without_the_servers_words() {
    let script = Script::of_version(5, 0).failure("Neo.ClientError.Security.Unauthorized");
    let error = read(script, query()).await.unwrap_err().to_string();
    assert!(
        error.ends_with("Unauthorized); check NEO4J_USER and NEO4J_PASSWORD"),
        "{error}"
    );
}
