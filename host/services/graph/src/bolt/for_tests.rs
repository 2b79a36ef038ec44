//! A Bolt server for tests, which plays back what it is told to.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::packstream::encode_message;
use super::tag;

/// All that a server sends on one connection.
pub struct Script(Vec<u8>);

impl Script {
    /// Begins with the handshake's answer.
    pub fn of_version(major: u8, minor: u8) -> Self {
        Self(vec![0, 0, minor, major])
    }

    /// Begins as a server of Bolt 5.4 with this name that accepts the login.
    pub fn logged_in(server: &str) -> Self {
        let hello = json!({ "server": server });
        Self::of_version(5, 4).success(hello).success(json!({}))
    }

    pub fn success(self, metadata: Value) -> Self {
        self.message(tag::SUCCESS, metadata)
    }

    pub fn failure(self, code: &str) -> Self {
        self.message(tag::FAILURE, json!({ "code": code, "message": "no" }))
    }

    /// Answers BEGIN.
    pub fn begun(self) -> Self {
        self.success(json!({}))
    }

    /// Answers an EXPLAIN with a plan of this type.
    pub fn plan(self, query_type: &str) -> Self {
        self.success(json!({}))
            .success(json!({ "type": query_type }))
    }

    /// Answers a query with these values of the column `n`, and then the ROLLBACK.
    pub fn column(mut self, values: &[Value]) -> Self {
        self = self.success(json!({ "fields": ["n"] }));
        for value in values {
            self = self.message(tag::RECORD, json!([value]));
        }
        self.success(json!({})).success(json!({}))
    }

    /// Adds an empty chunk, with which a server keeps a connection alive.
    pub fn keepalive(mut self) -> Self {
        self.0.extend([0, 0]);
        self
    }

    /// Adds a message, in chunks so small that most messages need several.
    fn message(mut self, tag: u8, field: Value) -> Self {
        for chunk in encode_message(tag, &[&field]).unwrap().chunks(7) {
            self.0.extend((chunk.len() as u16).to_be_bytes());
            self.0.extend(chunk);
        }
        self.keepalive()
    }
}

pub struct Server {
    pub uri: String,
    task: tokio::task::JoinHandle<Vec<Transcript>>,
}

/// What a client sent on one connection.
pub struct Transcript(Vec<u8>);

impl Server {
    /// Listens on loopback, and plays one script for each connection in turn.
    pub async fn start(scripts: Vec<Script>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let uri = format!("bolt://{}", listener.local_addr().unwrap());
        let task = tokio::spawn(async move {
            let mut transcripts = Vec::new();
            for script in scripts {
                let (stream, _) = listener.accept().await.unwrap();
                transcripts.push(play(script, stream).await);
            }
            transcripts
        });
        Self { uri, task }
    }

    /// Waits until the client has closed every connection, and gives what it sent on each.
    pub async fn transcripts(self) -> Vec<Transcript> {
        self.task.await.unwrap()
    }
}

async fn play(script: Script, mut stream: TcpStream) -> Transcript {
    stream.write_all(&script.0).await.unwrap();
    stream.shutdown().await.ok();
    let mut received = Vec::new();
    // A client that leaves rows unread resets the connection.
    stream.read_to_end(&mut received).await.ok();
    Transcript(received)
}

impl Transcript {
    /// Names the messages, each of which must fit one chunk.
    pub fn messages(&self) -> String {
        let mut names = Vec::new();
        let mut after_handshake = &self.0[20..];
        while let [high, low, _marker, tag, ..] = *after_handshake {
            names.push(match tag {
                tag::HELLO => "HELLO",
                tag::LOGON => "LOGON",
                tag::BEGIN => "BEGIN",
                tag::RUN => "RUN",
                tag::PULL => "PULL",
                tag::ROLLBACK => "ROLLBACK",
                _ => "UNKNOWN",
            });
            let length = usize::from(u16::from_be_bytes([high, low]));
            after_handshake = &after_handshake[2 + length + 2..];
        }
        names.join(" ")
    }

    pub fn contains(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.0).contains(text)
    }
}
