//! The whole store as one gzip file of JSON lines: a header, a line for each row, and the SHA-256 of all that.
//! It is written and read one row at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use airlock_types::names::is_snake;
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row};

use crate::schema::{migrator, newest_migration};
use crate::{Restored, Store};

/// Each after those that it refers to.
const TABLES: [&str; 18] = [
    "users",
    "tokens",
    "components",
    "approvals",
    "plugins",
    "plugin_versions",
    "plugin_state",
    "plugin_state_swaps",
    "documents",
    "document_versions",
    "notes",
    "audit",
    "blobs",
    "run_events",
    "semaphore_tickets",
    "chat_sessions",
    "chat_messages",
    "agent_spend",
];
/// What is in these ends with its process or its browser.
const NOT_KEPT: [&str; 3] = ["sessions", "leases", "_sqlx_migrations"];
/// The largest value that a run can store, as base64.
const MAX_LINE_BYTES: u64 = 700 << 20;

/// Rows, by table.
pub type Counts = BTreeMap<String, u64>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    AirlockBackup {
        migration: i64,
        taken_at: DateTime<Utc>,
    },
    /// A column that is null is left out.
    Row(String, BTreeMap<String, Cell>),
    Sha256(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cell {
    Number(i64),
    Text(String),
    Base64(String),
}

/// A file that has been read to its end, and is whole.
pub struct Backup {
    path: PathBuf,
    migration: i64,
    pub taken_at: DateTime<Utc>,
}

struct Lines {
    reader: BufReader<MultiGzDecoder<File>>,
    hash: Sha256,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            reader: BufReader::with_capacity(1 << 16, MultiGzDecoder::new(File::open(path)?)),
            hash: Sha256::new(),
        })
    }

    /// None at the end, once that has proved the rest.
    fn next(&mut self) -> Result<Option<Line>> {
        let mut bytes = Vec::new();
        self.reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)?;
        let line = serde_json::from_slice(&bytes)?;
        if let Line::Sha256(sum) = line {
            ensure!(
                sum == hex::encode(self.hash.finalize_reset())
                    && self.reader.fill_buf()?.is_empty(),
                "its checksum does not match"
            );
            return Ok(None);
        }
        self.hash.update(&bytes);
        Ok(Some(line))
    }
}

impl Backup {
    pub fn verify(path: &Path) -> Result<Self> {
        let mut lines =
            Lines::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let Ok(Some(Line::AirlockBackup {
            migration,
            taken_at,
        })) = lines.next()
        else {
            bail!("{} is not a backup of Airlock", path.display())
        };
        ensure!(
            migration <= newest_migration(),
            "a newer Airlock wrote {}; restore it with that version",
            path.display()
        );
        while lines
            .next()
            .with_context(|| {
                format!(
                    "{} is cut off or altered, so nothing was restored",
                    path.display()
                )
            })?
            .is_some()
        {}
        Ok(Self {
            path: path.to_owned(),
            migration,
            taken_at,
        })
    }
}

impl Store {
    /// One snapshot, whatever is written meanwhile.
    pub async fn back_up(&self, file: impl Write) -> Result<Counts> {
        let (mut out, mut hash) = (
            BufWriter::new(GzEncoder::new(file, Compression::fast())),
            Sha256::new(),
        );
        let mut write = |line: &Line| {
            let mut bytes = serde_json::to_vec(line)?;
            bytes.push(b'\n');
            hash.update(&bytes);
            anyhow::Ok(out.write_all(&bytes)?)
        };
        let (mut snapshot, mut counts) = (self.readers.begin().await?, Counts::new());
        if self.is_postgres {
            sqlx::query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                .execute(&mut *snapshot)
                .await?;
        }
        write(&Line::AirlockBackup {
            migration: newest_migration(),
            taken_at: Utc::now(),
        })?;
        for table in TABLES {
            let mut rows =
                sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut *snapshot);
            while let Some(row) = rows.try_next().await? {
                write(&Line::Row(table.into(), cells(&row)?))?;
                *counts.entry(table.into()).or_default() += 1;
            }
        }
        writeln!(
            out,
            "{}",
            serde_json::json!(Line::Sha256(hex::encode(hash.finalize())))
        )?;
        out.into_inner()
            .map_err(|error| error.into_error())?
            .finish()?;
        Ok(counts)
    }

    pub async fn has_data(&self) -> Result<bool> {
        let any = TABLES
            .map(|table| format!("EXISTS (SELECT 1 FROM {table})"))
            .join(" OR ");
        Ok(sqlx::query(AssertSqlSafe(format!("SELECT 1 WHERE {any}")))
            .fetch_optional(&self.readers)
            .await?
            .is_some())
    }

    /// Replaces everything, in one transaction. The rows go into the tables of their day, and are migrated from there.
    pub async fn restore(&self, backup: &Backup) -> Result<Counts> {
        let (mut transaction, mut lines, mut counts) = (
            self.writer.begin().await?,
            Lines::open(&backup.path)?,
            Counts::new(),
        );
        for table in NOT_KEPT.iter().chain(TABLES.iter().rev()) {
            sqlx::raw_sql(AssertSqlSafe(format!("DROP TABLE {table}")))
                .execute(&mut *transaction)
                .await?;
        }
        migrator(self.is_postgres, backup.migration)
            .run(&mut *transaction)
            .await?;
        while let Some(line) = lines.next()? {
            if let Line::Row(table, cells) = line {
                insert(&mut transaction, &table, cells).await?;
                *counts.entry(table).or_default() += 1;
            }
        }
        if self.is_postgres {
            let count_on = "SELECT setval(pg_get_serial_sequence('run_events', 'position'), COALESCE(MAX(position), 0) + 1) FROM run_events";
            sqlx::query(count_on).execute(&mut *transaction).await?;
        }
        migrator(self.is_postgres, i64::MAX)
            .run(&mut *transaction)
            .await?;
        transaction.commit().await?;
        self.set_note("", &Restored(Some(Utc::now())))
            .await
            .map(|()| counts)
    }
}

fn cells(row: &AnyRow) -> Result<BTreeMap<String, Cell>> {
    let cell = |index: usize| {
        let number = row
            .try_get::<Option<i64>, _>(index)
            .map(|number| number.map(Cell::Number));
        let text = number.or_else(|_| {
            row.try_get::<String, _>(index)
                .map(|text| Some(Cell::Text(text)))
        });
        text.or_else(|_| {
            row.try_get::<Vec<u8>, _>(index)
                .map(|bytes| Some(Cell::Base64(BASE64_STANDARD.encode(bytes))))
        })
    };
    let named = row
        .columns()
        .iter()
        .map(|column| Ok(cell(column.ordinal())?.map(|cell| (column.name().to_owned(), cell))));
    named.filter_map(Result::transpose).collect()
}

async fn insert(
    connection: &mut AnyConnection,
    table: &str,
    cells: BTreeMap<String, Cell>,
) -> Result<()> {
    ensure!(
        is_snake(table) && cells.keys().all(|name| is_snake(name)),
        "the backup names a table or a column that cannot be one"
    );
    let columns = Vec::from_iter(cells.keys().map(String::as_str)).join(", ");
    let places = Vec::from_iter((1..=cells.len()).map(|number| format!("${number}"))).join(", ");
    let mut statement = sqlx::query(AssertSqlSafe(format!(
        "INSERT INTO {table} ({columns}) VALUES ({places})"
    )));
    for cell in cells.into_values() {
        statement = match cell {
            Cell::Number(number) => statement.bind(number),
            // SQLite takes this character, and Postgres does not.
            Cell::Text(text) => statement.bind(text.replace('\0', " ")),
            Cell::Base64(text) => statement.bind(BASE64_STANDARD.decode(text)?),
        };
    }
    Ok(statement.execute(connection).await.map(drop)?)
}
