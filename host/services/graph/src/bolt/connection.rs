//! The handshake, the greeting, and messages in chunks.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Address, BoltError, malformed, packstream};

/// The magic number, then four offers: 5.4 down to 5.0, 4.4, and nothing more.
const HANDSHAKE: [u8; 20] = [
    0x60, 0x60, 0xB0, 0x17, 0, 4, 4, 5, 0, 0, 4, 4, 0, 0, 0, 0, 0, 0, 0, 0,
];
const AGENT: &str = concat!("airlock/", env!("CARGO_PKG_VERSION"));
const MAX_SUMMARY_BYTES: usize = 4 << 20;

const HELLO: u8 = 0x01;
const LOGON: u8 = 0x6A;
const SUCCESS: u8 = 0x70;
const RECORD: u8 = 0x71;
const FAILURE: u8 = 0x7F;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    stream: BufStream<Box<dyn Stream>>,
    server: String,
}

pub enum Response {
    Success(Map<String, Value>),
    Record(Vec<Value>),
    /// A record that was left unread. The connection is of no further use.
    TooLarge,
}

impl Connection {
    pub async fn open(
        address: &Address,
        credentials: Option<(&str, &str)>,
    ) -> Result<Self, BoltError> {
        let mut connection = Self {
            stream: BufStream::new(dial(address).await?),
            server: String::new(),
        };
        connection.stream.write_all(&HANDSHAKE).await?;
        connection.stream.flush().await?;
        let version = match connection.stream.read_u32().await?.to_be_bytes() {
            [0, 0, minor, major @ (4 | 5)] => (major, minor),
            _ => {
                return Err(BoltError::Protocol(
                    "does not speak Bolt 4.4 or 5; check the port and scheme in NEO4J_URI".into(),
                ));
            }
        };

        let authentication = match credentials {
            Some((user, password)) => {
                json!({ "scheme": "basic", "principal": user, "credentials": password })
            }
            None => json!({ "scheme": "none" }),
        };
        // From 5.1 on, authentication is a message of its own.
        let (mut hello, logon) = if version < (5, 1) {
            (authentication, None)
        } else {
            (json!({}), Some(authentication))
        };
        hello["user_agent"] = AGENT.into();
        // Without it, a time in the hour that a zone repeats is ambiguous.
        if version.0 == 4 {
            hello["patch_bolt"] = json!(["utc"]);
        }
        if version >= (5, 3) {
            hello["bolt_agent"] = json!({ "product": AGENT });
        }
        if address.routed {
            hello["routing"] = json!({ "address": format!("{}:{}", address.host, address.port) });
        }
        connection.send(HELLO, &[&hello]).await?;
        connection.server = connection
            .success()
            .await?
            .get("server")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        if let Some(logon) = logon {
            connection.send(LOGON, &[&logon]).await?;
            connection.success().await?;
        }
        Ok(connection)
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// Buffers a message. The next `receive` sends all that is buffered.
    pub async fn send(&mut self, tag: u8, fields: &[&Value]) -> Result<(), BoltError> {
        for chunk in packstream::encode_message(tag, fields)?.chunks(u16::MAX.into()) {
            self.stream.write_u16(chunk.len() as u16).await?;
            self.stream.write_all(chunk).await?;
        }
        Ok(self.stream.write_u16(0).await?)
    }

    pub async fn success(&mut self) -> Result<Map<String, Value>, BoltError> {
        match self.receive(0).await? {
            Response::Success(metadata) => Ok(metadata),
            Response::Record(_) | Response::TooLarge => Err(malformed()),
        }
    }

    pub async fn receive(&mut self, max_record_bytes: usize) -> Result<Response, BoltError> {
        self.stream.flush().await?;
        let mut message = Vec::new();
        loop {
            let length = usize::from(self.stream.read_u16().await?);
            // An empty chunk ends a message, or between messages keeps the connection alive.
            if length == 0 && !message.is_empty() {
                break;
            }
            let start = message.len();
            message.resize(start + length, 0);
            self.stream.read_exact(&mut message[start..]).await?;
            if message.len()
                > if message.get(1) == Some(&RECORD) {
                    max_record_bytes
                } else {
                    MAX_SUMMARY_BYTES
                }
            {
                return Ok(Response::TooLarge);
            }
        }
        match packstream::decode_message(&message)? {
            (SUCCESS, Value::Object(metadata)) => Ok(Response::Success(metadata)),
            (RECORD, Value::Array(values)) => Ok(Response::Record(values)),
            (FAILURE, metadata) => {
                let text = |key| metadata[key].as_str().unwrap_or_default().to_owned();
                Err(BoltError::Server {
                    code: text("code"),
                    message: text("message"),
                })
            }
            _ => Err(malformed()),
        }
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
    Ok(Box::new(
        TlsConnector::from(Arc::new(config))
            .connect(name, socket)
            .await?,
    ))
}
