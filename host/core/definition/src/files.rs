//! Reads the files that users write. The caller has already turned their bytes into text.

use airlock_protocol::Definition;
use airlock_types::json;
use airlock_types::raw_json::{RawRows, check_count, count_values};
use airlock_types::rows::as_rows;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

/// How large the file of a definition may be.
pub const MAX_DEFINITION_BYTES: u64 = 16 << 20;
/// How large a file of rows may be.
pub const MAX_ROWS_BYTES: u64 = 32 << 20;

/// Reads YAML, and so JSON too. The parser's budget stops deep nesting and alias bombs.
pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| {
        error
            .without_snippet()
            .render_with_formatter(&serde_saphyr::UserMessageFormatter)
    })
}

/// Reads a definition, and checks its shape.
pub fn parse_definition(text: &str) -> Result<Definition, String> {
    let definition: Definition = parse_yaml(text)?;
    definition.check_shape()?;
    Ok(definition)
}

/// Reads a JSON array, or JSON Lines. Only one row at a time is held as a tree.
pub fn parse_rows(text: &str) -> Result<RawRows, String> {
    let rows = gather_rows(text)?;
    let mut number = 0;
    rows.try_for_each(|row| {
        number += 1;
        check_row(row).map_err(|reason| format!("row {number} {reason}"))
    })?;
    Ok(rows)
}

/// Makes one array of the JSON values in a file, however it lays them out.
fn gather_rows(text: &str) -> Result<RawRows, String> {
    let unreadable = |error| format!("{error}; rows must be a JSON array or JSON Lines");
    let values: Vec<&RawValue> = Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>()
        .map_err(unreadable)?;
    let rows = match values.as_slice() {
        // A failed export leaves this, and a run on no rows would hide that.
        [] => return Err("it is empty; write [] for no rows".into()),
        [only] if only.get().starts_with('[') => serde_json::from_str(only.get()),
        [only] => {
            let value = read_value(only.get()).map_err(|reason| format!("it {reason}"))?;
            RawRows::new(&as_rows(value))
        }
        lines => RawRows::new(lines),
    };
    rows.map_err(unreadable)
}

fn check_row(text: &str) -> Result<(), String> {
    let row = read_value(text)?;
    json::check_nesting(&row)
}

/// Reads one value, once counting has shown that it fits in memory.
fn read_value(text: &str) -> Result<Value, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    let values = count_values(text.as_bytes()).map_err(unreadable)?;
    check_count(values).map_err(|reason| format!("holds {reason}"))?;
    serde_json::from_str(text).map_err(unreadable)
}
