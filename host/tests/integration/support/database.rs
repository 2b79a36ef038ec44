//! Looks into a host's store, for what no command shows.

use airlock_store::{Schema, Store};
use sqlx::any::AnyRow;
use sqlx::{Connection, Row};

use super::{Host, Server, block_on};

const SQLITE_TABLES: &str =
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
const POSTGRES_TABLES: &str =
    "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";

/// SQLx's own table. It holds nothing of a host's, and has types that `AnyRow` cannot read.
const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// Creates a database on the shared Postgres server, and gives its URL.
pub fn new_postgres_database(name: &str) -> String {
    let server = format!("postgres://postgres@{}", Server::postgres().address());
    let name = name.replace('.', "_");
    let statement = format!("CREATE DATABASE \"{name}\"");
    fetch_all(&format!("{server}/postgres"), &statement);
    format!("{server}/{name}")
}

impl Host {
    /// Opens the host's store, lets `act` use it, and closes it.
    pub fn with_store<T>(&self, act: impl AsyncFnOnce(&Store) -> anyhow::Result<T>) -> T {
        block_on(async {
            let store = match self.postgres_url() {
                Some(url) => Store::connect(&url.into(), Schema::Migrated).await.unwrap(),
                None => Store::open(&self.path("data/airlock.db")).await.unwrap(),
            };
            let result = act(&store).await.unwrap();
            store.close().await;
            result
        })
    }

    /// Runs one statement in the host's store, and gives its rows.
    pub fn sql(&self, statement: &str) -> Vec<AnyRow> {
        let url = match self.postgres_url() {
            Some(url) => url.to_owned(),
            None => format!("sqlite://{}", self.path("data/airlock.db").display()),
        };
        fetch_all(&url, statement)
    }

    /// Gives every text and blob in every table of the store, end to end.
    pub fn stored(&self) -> Vec<u8> {
        let mut stored = Vec::new();
        for table in self.tables() {
            for row in self.sql(&format!("SELECT * FROM {table}")) {
                for column in 0..row.len() {
                    stored.extend(bytes_of(&row, column));
                }
            }
        }
        stored
    }

    /// Asks the database for its tables, so that a new one cannot be overlooked.
    fn tables(&self) -> Vec<String> {
        let query = match self.postgres_url() {
            Some(_) => POSTGRES_TABLES,
            None => SQLITE_TABLES,
        };
        let mut tables: Vec<String> = self.sql(query).iter().map(|row| row.get(0)).collect();
        tables.retain(|table| table != MIGRATIONS_TABLE);
        assert!(!tables.is_empty(), "the store has no tables");
        tables
    }

    /// Gives the URL of its database, unless that is SQLite's file in its folder.
    pub(super) fn postgres_url(&self) -> Option<&str> {
        let url = self.settings["AIRLOCK_DATABASE_URL"].as_str();
        (!url.is_empty()).then_some(url)
    }
}

/// Gives the bytes of a text or a blob, and none for any other value.
fn bytes_of(row: &AnyRow, column: usize) -> Vec<u8> {
    match row.try_get::<String, _>(column) {
        Ok(text) => text.into_bytes(),
        Err(_) => row.try_get(column).unwrap_or_default(),
    }
}

fn fetch_all(url: &str, statement: &str) -> Vec<AnyRow> {
    sqlx::any::install_default_drivers();
    block_on(async {
        let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
        let query = sqlx::query(sqlx::AssertSqlSafe(statement));
        let rows = query.fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows
    })
}
