//! Reads the files that users write. The caller has already turned their bytes into text.

use airlock_protocol::Definition;
use airlock_types::json;
use airlock_types::raw_json::{RawRows, check_count, count_values};
use airlock_types::rows::as_rows;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

pub const MAX_DEFINITION_BYTES: u64 = 16 << 20;
pub const MAX_ROWS_BYTES: u64 = 32 << 20;

/// YAML, and so JSON too. The parser's budget stops deep nesting and alias bombs.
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
    let unreadable = |error| format!("{error}; rows must be a JSON array or JSON Lines");
    let values: Result<Vec<&RawValue>, _> = Deserializer::from_str(text).into_iter().collect();
    let rows = match values.map_err(unreadable)?.as_slice() {
        // A failed export leaves this, and a run on no rows would hide that.
        [] => return Err("it is empty; write [] for no rows".into()),
        [only] if only.get().starts_with('[') => serde_json::from_str(only.get()),
        [only] => RawRows::new(&as_rows(
            read_value(only.get()).map_err(|reason| format!("it {reason}"))?,
        )),
        lines => RawRows::new(lines),
    };
    let rows = rows.map_err(unreadable)?;
    let mut number = 0;
    rows.try_for_each(|row| {
        number += 1;
        let checked = read_value(row).and_then(|row| json::check_nesting(&row));
        checked.map_err(|reason| format!("row {number} {reason}"))
    })?;
    Ok(rows)
}

fn read_value(text: &str) -> Result<Value, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    check_count(count_values(text.as_bytes()).map_err(unreadable)?)
        .map_err(|reason| format!("holds {reason}"))?;
    serde_json::from_str(text).map_err(unreadable)
}
