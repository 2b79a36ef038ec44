//! What Airlock keeps outside Temporal. Queries go through `sqlx::Any`, in SQL that SQLite and
//! Postgres share.

mod audit;
mod blobs;
mod events;
mod plugins;
mod semaphores;
mod users;

use std::path::Path;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use sqlx::{AnyPool, SqlSafeStr};

pub use audit::{Admission, AuditEntry, AuditRecord, Budget, Verdict};
pub use blobs::BlobReference;
pub use events::{Event, EventKind};
pub use plugins::ServedPlugin;
pub use semaphores::{Ticket, TicketHolder};

const MIGRATIONS: &[(i64, &str, &str)] =
    &[(1, "plugins and runs", include_str!("../migrations/sqlite/0001_plugins_and_runs.sql"))];

/// `synchronous = FULL`, because an audit record has to outlast a power cut that follows its effect.
const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";

const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    /// One connection: writers queue here instead of sleeping on SQLite's lock.
    writer: AnyPool,
}

impl Store {
    /// Opens the SQLite database at `path`, creating and migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let open = async {
            sqlx::any::install_default_drivers();
            let file = std::path::absolute(path)?;
            let url =
                format!("sqlite://{}?mode=rwc", percent_encode(file.as_os_str().as_encoded_bytes(), UNSAFE_IN_PATH));
            let writer = pool(1).connect(url.as_str()).await?;
            migrator().run(&writer).await?;
            anyhow::Ok(Self { readers: pool(4).connect_lazy(url.as_str())?, writer })
        };
        open.await.with_context(|| format!("cannot open the store at {}", path.display()))
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

fn pool(connections: u32) -> AnyPoolOptions {
    AnyPoolOptions::new().max_connections(connections).test_before_acquire(false).after_connect(|connection, _| {
        Box::pin(async move { sqlx::raw_sql(PRAGMAS).execute(connection).await.map(drop) })
    })
}

fn migrator() -> Migrator {
    let migration = |&(version, name, sql): &(i64, &'static str, &'static str)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations(MIGRATIONS.iter().map(migration).collect())
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
