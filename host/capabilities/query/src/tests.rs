//! Calls the capability with no guest, against a graph on loopback that plays back fixed bytes.

use std::time::Duration;

use airlock_engine::testing::Harness;
use airlock_graph::GraphSettings;
use airlock_types::CallError;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};

use super::*;
use crate::capability::ReadArguments;

const BOLT_4_4: &[u8] = b"\x00\x00\x04\x04";
const SUCCESS: &[u8] = b"\x00\x03\xB1\x70\xA0\x00\x00";
/// A success with `{"fields": ["n"]}`.
const COLUMN_N: &[u8] = b"\x00\x0D\xB1\x70\xA1\x86fields\x91\x81n\x00\x00";
const ROW_1: &[u8] = b"\x00\x04\xB1\x71\x91\x01\x00\x00";
const ROW_2: &[u8] = b"\x00\x04\xB1\x71\x91\x02\x00\x00";

fn harness_at(address: std::net::SocketAddr) -> Harness<Queries> {
    let settings = GraphSettings {
        uri: format!("bolt://{address}"),
        user: None,
        password: "".into(),
        database: None,
        timeout: Duration::from_secs(60),
        max_rows: 100,
        allowed_procedures: Vec::new(),
    };
    let graph = Arc::new(Graph::new(settings).unwrap());
    Harness::new(Queries { graph })
}

/// Makes a run whose graph answers one query, with the rows `{"n": 1}` and `{"n": 2}`.
async fn harness() -> Harness<Queries> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        // These answer the handshake, HELLO, BEGIN, RUN, PULL (three messages) and ROLLBACK.
        let script = [
            BOLT_4_4, SUCCESS, SUCCESS, COLUMN_N, ROW_1, ROW_2, SUCCESS, SUCCESS,
        ];
        stream.write_all(&script.concat()).await.unwrap();
        tokio::io::copy(&mut stream, &mut tokio::io::sink())
            .await
            .ok();
    });
    harness_at(address)
}

fn read(cypher: &str) -> ReadArguments {
    ReadArguments {
        cypher: cypher.into(),
        parameters: "{}".into(),
        max_rows: None,
    }
}

#[tokio::test]
async fn a_read_gives_its_rows() {
    let reply = harness()
        .await
        .call("read", read("RETURN 1"))
        .await
        .unwrap();
    assert_eq!(reply.value["rows"], json!([{ "n": 1 }, { "n": 2 }]));
}

#[tokio::test]
async fn rows_that_are_cut_are_reported() {
    let arguments = ReadArguments {
        max_rows: Some(1),
        ..read("RETURN 1")
    };
    let reply = harness().await.call("read", arguments).await.unwrap();
    let note = "the query's result was cut after 1 rows by max_rows (row_limit)";
    assert_eq!(reply.dropped, [note]);
}

#[tokio::test]
async fn a_write_is_denied() {
    let answer = harness().await.call("read", read("CREATE (n)")).await;
    assert!(matches!(answer, Err(CallError::Denied(_))), "{answer:?}");
}

#[tokio::test]
async fn parameters_that_are_no_object_are_invalid() {
    let arguments = ReadArguments {
        parameters: "[]".into(),
        ..read("RETURN 1")
    };
    let error = harness().await.call("read", arguments).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "invalid: the query's parameters must be an object"
    );
}

#[tokio::test]
async fn a_graph_that_is_down_is_unavailable() {
    // It holds the port, and never listens.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut harness = harness_at(socket.local_addr().unwrap());
    let error = harness.call("read", read("RETURN 1")).await.unwrap_err();
    let expected = "unavailable: cannot reach the graph";
    assert!(error.to_string().starts_with(expected), "{error}");
}

#[tokio::test]
async fn a_call_has_the_json_of_release_0_1_0() {
    let written = r#"{"cypher":"RETURN $n","parameters":"{\"n\":1}","max_rows":1}"#;
    let arguments: ReadArguments = serde_json::from_str(written).unwrap();
    assert_eq!(json!(arguments).to_string(), written);

    let reply = harness().await.call("read", arguments).await.unwrap();
    assert_eq!(
        reply.value.to_string(),
        r#"{"rows":[{"n":1}],"truncated":true}"#
    );
}
