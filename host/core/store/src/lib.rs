//! What Airlock keeps outside Temporal. Queries go through `sqlx::Any`, in SQL that SQLite and
//! Postgres share.

mod audit;
mod backup;
mod blobs;
mod chats;
mod documents;
mod events;
mod leases;
mod notes;
mod plugins;
mod reports;
mod retention;
mod schema;
mod semaphores;
mod sessions;
mod spend;
mod state;
mod tokens;
mod users;
mod versions;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;

use chrono::{DateTime, Utc};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use sqlx::{Any, AnyPool, Transaction};
use uuid::Uuid;

pub use audit::{Admission, AuditFilter, AuditRecord};
pub use backup::{Backup, Counts};
pub use blobs::Removed;
pub use chats::{ChatEnding, ChatSession};
pub use documents::{Change, Document, Key, Kind, Stamp};
pub use events::{Event, EventKind};
pub use leases::Lease;
pub use notes::{
    Dashboard, HandledSyncs, LastRun, Note, Offer, Restored, RunError, ScheduleSync,
    SchedulesPaused, Signer, WatchError,
};
pub use plugins::{NoComponent, ServedPlugin};
pub use retention::Remains;
pub use schema::Schema;
pub use state::{StateWrite, Swap, Written};
pub use tokens::{TOKEN_PREFIX, Token, new_secret};
pub use users::{Identity, OWN_ISSUER, Profile};
pub use versions::Version;

const POSTGRES_CONNECTIONS: u32 = 10;

/// `synchronous = FULL`, because an audit record has to outlast a power cut that follows its effect.
const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";

const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    /// For SQLite, one connection: writers queue here instead of sleeping on SQLite's lock.
    writer: AnyPool,
    is_postgres: bool,
}

impl Store {
    /// Opens the SQLite database at `path`, creating and migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, Schema::Migrated).await
    }

    pub async fn open_with(path: &Path, schema: Schema) -> Result<Self> {
        let open = async {
            sqlx::any::install_default_drivers();
            let file = std::path::absolute(path)?;
            let url = format!(
                "sqlite://{}?mode=rwc",
                percent_encode(file.as_os_str().as_encoded_bytes(), UNSAFE_IN_PATH)
            );
            let writer = sqlite_pool(1).connect(url.as_str()).await?;
            schema.ensure(&writer, false).await?;
            anyhow::Ok(Self {
                readers: sqlite_pool(4).connect_lazy(url.as_str())?,
                writer,
                is_postgres: false,
            })
        };
        open.await
            .with_context(|| format!("cannot open the store at {}", path.display()))
    }

    /// A store with no tables, for commands that describe capabilities and never use them.
    pub fn unopened() -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = pool(1).connect_lazy("sqlite::memory:")?;
        Ok(Self {
            readers: pool.clone(),
            writer: pool,
            is_postgres: false,
        })
    }

    /// Connects to Postgres, and migrates it under a lock, so that hosts may start together.
    pub async fn connect(url: &SecretString, schema: Schema) -> Result<Self> {
        let url = url.expose_secret();
        anyhow::ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "AIRLOCK_DATABASE_URL must start with postgres://"
        );
        let connect = async {
            sqlx::any::install_default_drivers();
            let pool = pool(POSTGRES_CONNECTIONS).connect(url).await?;
            schema.ensure(&pool, true).await?;
            anyhow::Ok(Self {
                readers: pool.clone(),
                writer: pool,
                is_postgres: true,
            })
        };
        let address = url
            .rsplit(['@'])
            .next()
            .unwrap_or_default()
            .split('?')
            .next()
            .unwrap_or_default();
        connect.await.with_context(|| {
            format!("cannot open the store at {address}; check AIRLOCK_DATABASE_URL")
        })
    }

    /// A transaction that no other with this `key` overlaps. SQLite has one writer anyway.
    async fn exclusively(&self, key: &str) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.writer.begin().await?;
        if self.is_postgres {
            sqlx::query("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))")
                .bind(key)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

fn pool(connections: u32) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(Duration::from_secs(10))
}

fn sqlite_pool(connections: u32) -> AnyPoolOptions {
    pool(connections)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(PRAGMAS).execute(connection).await.map(drop) })
        })
}

/// A decimal string, as in Seizu. It is random, so that it cannot be the ID of one of Seizu's schedules.
pub fn new_id() -> String {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    id_from(high ^ low)
}

/// The same for the same `seed`.
pub fn derived_id(seed: &str) -> String {
    id_from(
        Sha256::digest(seed)
            .iter()
            .fold(0, |bits, byte| bits << 8 | u64::from(*byte)),
    )
}

fn id_from(bits: u64) -> String {
    ((bits >> 2) | (1 << 62)).to_string()
}

fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn time(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

/// Reads a column of text as one of the typed identifiers.
fn identifier<T: From<String>>(row: &sqlx::any::AnyRow, column: &str) -> Result<T> {
    Ok(sqlx::Row::try_get::<String, _>(row, column)?.into())
}
