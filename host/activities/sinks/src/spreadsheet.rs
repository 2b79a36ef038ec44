//! Rows as a CSV file that is safe to preview and to open.

use std::error::Error;

use airlock_types::json::plain;
use serde_json::{Map, Value};

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Writes the rows, with a column for every key of any of them.
pub fn to_csv(rows: &[Value]) -> Result<Vec<u8>, Box<dyn Error>> {
    // This serves as a set that keeps the order in which the keys first came.
    let mut columns = Map::new();
    for row in rows.iter().filter_map(Value::as_object) {
        for key in row.keys() {
            columns.insert(key.clone(), Value::Null);
        }
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let headings = columns.keys().map(|key| cell(&Value::from(key.as_str())));
    writer.write_record(headings)?;
    for row in rows {
        writer.write_record(columns.keys().map(|key| cell(&row[key])))?;
    }
    Ok(writer.into_inner()?)
}

/// Writes a value so that it is no mention in Slack's preview, and no formula in a spreadsheet.
fn cell(value: &Value) -> String {
    let text = plain(value)
        .replace("<!", "<\u{200B}!")
        .replace("<@", "<\u{200B}@");
    if value.is_string() && text.starts_with(FORMULA_STARTS) {
        return format!("'{text}");
    }
    text
}
