//! The store's tables, by migrations.

use anyhow::{Result, ensure};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, AssertSqlSafe, SqlSafeStr};

const MIGRATIONS: &[(i64, &str, &str)] = &[
    (
        1,
        "plugins and runs",
        include_str!("../migrations/0001_plugins_and_runs.sql"),
    ),
    (
        2,
        "workflows and identity",
        include_str!("../migrations/0002_workflows_and_identity.sql"),
    ),
    (
        3,
        "chat sessions",
        include_str!("../migrations/0003_chat_sessions.sql"),
    ),
    (
        4,
        "agent spend",
        include_str!("../migrations/0004_agent_spend.sql"),
    ),
    (5, "leases", include_str!("../migrations/0005_leases.sql")),
    (
        6,
        "sessions",
        include_str!("../migrations/0006_sessions.sql"),
    ),
    (
        7,
        "plugin state",
        include_str!("../migrations/0007_plugin_state.sql"),
    ),
    (
        8,
        "plugin versions",
        include_str!("../migrations/0008_plugin_versions.sql"),
    ),
    (
        9,
        "state swaps",
        include_str!("../migrations/0009_state_swaps.sql"),
    ),
];
/// Migrations are written for SQLite. These are all that Postgres spells otherwise.
const IN_POSTGRES: [(&str, &str); 2] = [
    (" BLOB", " BYTEA"),
    ("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY"),
];

#[derive(Clone, Copy)]
pub enum Schema {
    Migrated,
    /// For a backup, which must not upgrade a store that older hosts still use.
    Untouched,
}

impl Schema {
    pub(crate) async fn ensure(self, pool: &AnyPool, is_postgres: bool) -> Result<()> {
        match self {
            Self::Migrated => migrator(is_postgres, i64::MAX)
                .run(pool)
                .await
                .map_err(explain),
            Self::Untouched => {
                let found: i64 = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations")
                    .fetch_one(pool)
                    .await?;
                ensure!(
                    found == newest_migration(),
                    "another version of Airlock keeps it; use that version"
                );
                Ok(())
            }
        }
    }
}

pub fn newest_migration() -> i64 {
    MIGRATIONS.last().map_or(0, |(version, ..)| *version)
}

fn explain(error: MigrateError) -> anyhow::Error {
    match error {
        MigrateError::VersionMissing(_) => {
            anyhow::anyhow!(
                "a newer Airlock has upgraded it; run that version, or restore an earlier backup into a new store"
            )
        }
        other => other.into(),
    }
}

pub fn migrator(is_postgres: bool, up_to: i64) -> Migrator {
    let spellings = if is_postgres { &IN_POSTGRES[..] } else { &[] };
    let migration = |&(version, name, sql): &(i64, &'static str, &'static str)| {
        let sql = spellings
            .iter()
            .fold(sql.to_owned(), |sql, (written, meant)| {
                sql.replace(written, meant)
            });
        Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            AssertSqlSafe(sql).into_sql_str(),
            false,
        )
    };
    Migrator::with_migrations(
        MIGRATIONS
            .iter()
            .filter(|(version, ..)| *version <= up_to)
            .map(migration)
            .collect(),
    )
}
