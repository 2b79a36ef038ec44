use std::time::{Duration, Instant};

use airlock_definition::QUERY_ROWS_SETTING;
use airlock_types::CallError;
use airlock_types::names::shorten;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use crate::bolt::{Address, BoltError, Connection, Cut, Read};
use crate::cypher;

const MAX_CONNECTIONS: usize = 32;
/// Firewalls and load balancers drop a quiet connection without a word, and a query on it would hang.
const MAX_IDLE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct GraphSettings {
    pub uri: String,
    /// No user means no authentication.
    pub user: Option<String>,
    pub password: SecretString,
    /// The server's default if None.
    pub database: Option<String>,
    pub timeout: Duration,
    pub max_rows: usize,
    /// Names, or prefixes that end in a dot.
    pub allowed_procedures: Vec<String>,
}

/// The graph database. It connects only when a query needs it.
pub struct Graph {
    settings: GraphSettings,
    address: Address,
    idle: Mutex<Vec<(Connection, Instant)>>,
    places: Semaphore,
}

pub struct Query {
    pub cypher: String,
    pub parameters: Map<String, Value>,
    pub max_rows: Option<usize>,
    pub max_bytes: usize,
}

impl Graph {
    pub fn new(settings: GraphSettings) -> Result<Self, String> {
        let address = Address::parse(&settings.uri)?;
        Ok(Self {
            settings,
            address,
            idle: Mutex::default(),
            places: Semaphore::new(MAX_CONNECTIONS),
        })
    }

    pub fn check_read_only(&self, cypher: &str) -> Result<(), String> {
        cypher::check_read_only(cypher, &self.settings.allowed_procedures)
    }

    /// The rows, and what cut them if anything did.
    pub async fn read(&self, query: &Query) -> Result<(Vec<Value>, Option<String>), CallError> {
        self.read_up_to(self.settings.max_rows, query).await
    }

    pub async fn read_up_to(
        &self,
        cap: usize,
        query: &Query,
    ) -> Result<(Vec<Value>, Option<String>), CallError> {
        self.check_read_only(&query.cypher)
            .map_err(CallError::Denied)?;
        let timeout = self.settings.timeout;
        let (max_rows, rows_limit) = match query.max_rows {
            Some(asked) if asked < cap => (asked, "max_rows"),
            _ => (cap, QUERY_ROWS_SETTING),
        };
        let Query {
            cypher,
            parameters,
            max_bytes,
            ..
        } = query;
        let read = Read {
            cypher,
            parameters,
            database: self.settings.database.as_deref(),
            timeout,
            max_rows,
            max_bytes: *max_bytes,
        };

        let _place = self.places.acquire().await;
        let finished = tokio::time::timeout(timeout, self.read_on_any_connection(&read)).await;
        let (rows, cut) = finished
            .unwrap_or(Err(BoltError::TimedOut))
            .map_err(|error| self.explain(error))?;
        let cut = cut.map(|cut| match cut {
            Cut::Rows => format!("the query's result was cut after {max_rows} rows by {rows_limit} (row_limit)"),
            Cut::Bytes => format!(
                "the query's result was cut after {} rows by WORKFLOW_RESULT_MAX_BYTES, {max_bytes} (byte_limit)",
                rows.len()
            ),
        });
        Ok((rows, cut))
    }

    /// A connection goes back to the pool only after a clean rollback. Dropping one, on an error, a
    /// timeout or a cancellation, closes it, and the server then rolls back by itself.
    async fn read_on_any_connection(
        &self,
        read: &Read<'_>,
    ) -> Result<(Vec<Value>, Option<Cut>), BoltError> {
        loop {
            let idle = self.take_idle();
            let was_idle = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            match connection.read(read).await {
                // The server closed it while it was idle, and so probably the others too.
                Err(BoltError::Io(_)) if was_idle => self.idle.lock().clear(),
                // The server's own copy of the login is too old, and a new connection renews it.
                Err(BoltError::Server { code, .. })
                    if was_idle && code.ends_with(".AuthorizationExpired") =>
                {
                    self.idle.lock().clear()
                }
                Ok((rows, None)) => {
                    self.idle.lock().push((connection, Instant::now()));
                    return Ok((rows, None));
                }
                other => return other,
            }
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn connect(&self) -> Result<Connection, BoltError> {
        let credentials = self
            .settings
            .user
            .as_deref()
            .map(|user| (user, self.settings.password.expose_secret()));
        let connecting = tokio::time::timeout(
            CONNECT_TIMEOUT,
            Connection::open(&self.address, credentials),
        );
        connecting.await.map_err(std::io::Error::from)?
    }

    pub async fn describe_server(&self) -> Result<String, CallError> {
        let connection = self.connect().await.map_err(|error| self.explain(error))?;
        self.read(&Query {
            cypher: "RETURN 1".into(),
            parameters: Map::new(),
            max_rows: None,
            max_bytes: 1024,
        })
        .await?;
        Ok(format!("{} at {}", connection.server(), self.settings.uri))
    }

    fn explain(&self, error: BoltError) -> CallError {
        let GraphSettings { uri, timeout, .. } = &self.settings;
        let timed_out = || {
            CallError::TimedOut(format!(
                "the graph at {uri} took more than {} s (NEO4J_QUERY_TIMEOUT)",
                timeout.as_secs()
            ))
        };
        match error {
            BoltError::Io(error) => CallError::Unavailable(format!(
                "cannot reach the graph at {uri} ({error}); start it, or check NEO4J_URI"
            )),
            BoltError::Protocol(reason) => CallError::Failed(format!("the graph at {uri} {reason}")),
            BoltError::NotARead => CallError::Denied(
                "Neo4j's plan for the query is not read-only; it counts a DBMS procedure as a write".into(),
            ),
            BoltError::Parameter(reason) => CallError::Invalid(reason),
            BoltError::TimedOut => timed_out(),
            BoltError::Server { code, .. } if code.contains("TransactionTimedOut") => timed_out(),
            // The server's own words are left out, as they may repeat what was sent.
            BoltError::Server { code, .. } if code.contains(".TransientError.Security.") => {
                CallError::Unavailable(format!("the graph at {uri} could not check the login ({code})"))
            }
            BoltError::Server { code, .. } if code.contains(".Security.") => CallError::Failed(format!(
                "the graph at {uri} refused access ({code}); check NEO4J_USER and NEO4J_PASSWORD"
            )),
            BoltError::Server { code, message } => {
                let reason = format!("the graph answered {code}: {}", shorten(&message, 1000));
                match code.split('.').nth(1) {
                    Some("TransientError") => CallError::Unavailable(reason),
                    Some("ClientError") => CallError::Invalid(reason),
                    _ => CallError::Failed(reason),
                }
            }
        }
    }
}
