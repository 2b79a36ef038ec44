//! The handshake, the greeting, and messages in chunks.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::packstream::{self, Message};
use super::{Address, BoltError, malformed, tag};

const HANDSHAKE: [[u8; 4]; 5] = [
    [0x60, 0x60, 0xB0, 0x17], // The magic number. Four offers follow.
    [0, 4, 4, 5],             // 5.4, and the four minor versions before it.
    [0, 0, 4, 4],             // 4.4.
    [0, 0, 0, 0],
    [0, 0, 0, 0],
];
const AGENT: &str = concat!("airlock/", env!("CARGO_PKG_VERSION"));
/// Bounds every message that is not a record.
const MAX_SUMMARY_BYTES: usize = 4 << 20;
const MAX_CHUNK_BYTES: usize = u16::MAX as usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    major: u8,
    minor: u8,
}

impl Version {
    /// From this version on, authentication is a message of its own.
    const WITH_LOGON: Self = Self { major: 5, minor: 1 };
    /// From this version on, the greeting must name the driver.
    const WITH_BOLT_AGENT: Self = Self { major: 5, minor: 3 };
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Login<'a> {
    pub user: &'a str,
    pub password: &'a str,
}

/// A connection that has greeted its server and logged in.
pub struct Connection {
    stream: BufStream<Box<dyn Stream>>,
    server: String,
}

/// A message from the server, other than a failure.
pub enum Response {
    Success(Map<String, Value>),
    Record(Vec<Value>),
    /// A message that was left unread. The connection is of no further use.
    TooLarge,
}

impl Connection {
    /// Connects, agrees on a version, and logs in.
    pub async fn open(address: &Address, login: Option<Login<'_>>) -> Result<Self, BoltError> {
        let mut connection = Self {
            stream: BufStream::new(dial(address).await?),
            server: String::new(),
        };
        let version = connection.shake_hands().await?;
        let authentication = authentication(login);
        if version < Version::WITH_LOGON {
            connection.greet(authentication, version, address).await?;
        } else {
            connection.greet(json!({}), version, address).await?;
            connection.send(tag::LOGON, &[&authentication]).await?;
            connection.success().await?;
        }
        Ok(connection)
    }

    async fn shake_hands(&mut self) -> Result<Version, BoltError> {
        self.stream.write_all(HANDSHAKE.as_flattened()).await?;
        self.stream.flush().await?;
        match self.stream.read_u32().await?.to_be_bytes() {
            [0, 0, minor, major @ (4 | 5)] => Ok(Version { major, minor }),
            _ => Err(BoltError::Protocol(
                "does not speak Bolt 4.4 or 5; check the port and scheme in NEO4J_URI".into(),
            )),
        }
    }

    /// Sends HELLO with the fields of `hello` and those that `version` needs, and learns the
    /// server's name.
    async fn greet(
        &mut self,
        mut hello: Value,
        version: Version,
        address: &Address,
    ) -> Result<(), BoltError> {
        hello["user_agent"] = AGENT.into();
        // Without this patch, a time in the hour that a zone repeats is ambiguous.
        if version.major == 4 {
            hello["patch_bolt"] = json!(["utc"]);
        }
        if version >= Version::WITH_BOLT_AGENT {
            hello["bolt_agent"] = json!({ "product": AGENT });
        }
        if address.routed {
            hello["routing"] = json!({ "address": format!("{}:{}", address.host, address.port) });
        }
        self.send(tag::HELLO, &[&hello]).await?;
        let mut metadata = self.success().await?;
        if let Some(Value::String(server)) = metadata.remove("server") {
            self.server = server;
        }
        Ok(())
    }

    /// Gives the name by which the server introduced itself, such as `Neo4j/5.26.0`.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Buffers a message. The next `receive` sends all that is buffered.
    pub async fn send(&mut self, tag: u8, fields: &[&Value]) -> Result<(), BoltError> {
        let message = packstream::encode_message(tag, fields)?;
        for chunk in message.chunks(MAX_CHUNK_BYTES) {
            self.stream.write_u16(chunk.len() as u16).await?;
            self.stream.write_all(chunk).await?;
        }
        self.stream.write_u16(0).await?;
        Ok(())
    }

    /// Receives a message that must be a success, and gives its metadata.
    pub async fn success(&mut self) -> Result<Map<String, Value>, BoltError> {
        match self.receive(0).await? {
            Response::Success(metadata) => Ok(metadata),
            Response::Record(_) | Response::TooLarge => Err(malformed()),
        }
    }

    /// Receives the next message. It stops reading a record that passes `max_record_bytes`.
    pub async fn receive(&mut self, max_record_bytes: usize) -> Result<Response, BoltError> {
        self.stream.flush().await?;
        let mut bytes = Vec::new();
        loop {
            let length = usize::from(self.stream.read_u16().await?);
            // An empty chunk ends a message, or between messages keeps the connection alive.
            if length == 0 && !bytes.is_empty() {
                return Response::of(packstream::decode_message(&bytes)?);
            }
            let start = bytes.len();
            bytes.resize(start + length, 0);
            self.stream.read_exact(&mut bytes[start..]).await?;
            let max_bytes = match bytes[..] {
                [_, tag::RECORD, ..] => max_record_bytes,
                _ => MAX_SUMMARY_BYTES,
            };
            if bytes.len() > max_bytes {
                return Ok(Response::TooLarge);
            }
        }
    }
}

impl Response {
    fn of(message: Message) -> Result<Self, BoltError> {
        match (message.tag, message.field) {
            (tag::SUCCESS, Value::Object(metadata)) => Ok(Self::Success(metadata)),
            (tag::RECORD, Value::Array(values)) => Ok(Self::Record(values)),
            (tag::FAILURE, metadata) => Err(BoltError::Server {
                code: metadata["code"].as_str().unwrap_or_default().to_owned(),
                message: metadata["message"].as_str().unwrap_or_default().to_owned(),
            }),
            _ => Err(malformed()),
        }
    }
}

fn authentication(login: Option<Login<'_>>) -> Value {
    match login {
        Some(Login { user, password }) => {
            json!({ "scheme": "basic", "principal": user, "credentials": password })
        }
        None => json!({ "scheme": "none" }),
    }
}

async fn dial(address: &Address) -> io::Result<Box<dyn Stream>> {
    let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
    socket.set_nodelay(true)?;
    if !address.tls {
        return Ok(Box::new(socket));
    }
    let config = ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
    let name = address.host.clone().try_into().map_err(io::Error::other)?;
    let connector = TlsConnector::from(Arc::new(config));
    Ok(Box::new(connector.connect(name, socket).await?))
}
