//! Converts between columns and the values that they hold.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

/// Gives the present as a column holds it: in milliseconds since the Unix epoch.
pub(crate) fn now() -> i64 {
    Utc::now().timestamp_millis()
}

/// Gives the time that a column's number stands for.
pub(crate) fn time(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

/// Reads a column that holds a time or null.
pub(crate) fn optional_time(row: &AnyRow, column: &str) -> Result<Option<DateTime<Utc>>> {
    let milliseconds: Option<i64> = row.try_get(column)?;
    Ok(milliseconds.map(time))
}

/// Reads a column of text as one of the typed identifiers.
pub(crate) fn identifier<T: From<String>>(row: &AnyRow, column: &str) -> Result<T> {
    let text: String = row.try_get(column)?;
    Ok(text.into())
}

/// Reads a column of JSON.
pub(crate) fn json_in<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    let text: String = row.try_get(column)?;
    Ok(serde_json::from_str(&text)?)
}

/// Reads a column that holds a count, such as a call's number.
pub(crate) fn count_in(row: &AnyRow, column: &str) -> Result<u32> {
    let count: i64 = row.try_get(column)?;
    Ok(count.try_into()?)
}

/// Puts a space in place of each NUL, which SQLite takes in text and Postgres does not.
pub(crate) fn without_nul(text: &str) -> String {
    text.replace('\0', " ")
}
