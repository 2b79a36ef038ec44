//! Reads the files that users write. The caller has already turned their bytes into text.

use airlock_policy::json;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};

use crate::Definition;

pub const MAX_DEFINITION_BYTES: u64 = 16 << 20;
pub const MAX_ROWS_BYTES: u64 = 32 << 20;

/// YAML, and so JSON too. The parser's budget stops deep nesting and alias bombs.
pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text)
        .map_err(|error| error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

impl Definition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let definition: Self = parse_yaml(text)?;
        definition.check_shape()?;
        Ok(definition)
    }
}

/// A JSON array, or JSON Lines.
pub fn parse_rows(text: &str) -> Result<Vec<Value>, String> {
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let mut values = values.map_err(|error| format!("{error}; rows must be a JSON array or JSON Lines"))?;
    let rows = match values.as_mut_slice() {
        // A failed export leaves this, and a run on no rows would hide that.
        [] => return Err("it is empty; write [] for no rows".into()),
        [Value::Array(rows)] => std::mem::take(rows),
        [only] => airlock_policy::rows::as_rows(only.take()),
        _ => values,
    };
    for (number, row) in (1..).zip(&rows) {
        json::check_nesting(row).map_err(|reason| format!("row {number} {reason}"))?;
    }
    Ok(rows)
}
