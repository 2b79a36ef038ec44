//! Rows as a CSV file that is safe to preview and to open.

use std::error::Error;

use airlock_intake::table::as_text;
use airlock_types::json::plain;
use serde_json::{Map, Value};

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
    if value.is_string() {
        return as_text(text);
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_key_gets_a_column_in_the_order_of_its_first_use() {
        let csv = to_csv(&[json!({ "b": 1 }), json!({ "a": "x,y", "b": 2 })]).unwrap();
        assert_eq!(String::from_utf8(csv).unwrap(), "b,a\n1,\n2,\"x,y\"\n");
    }

    #[test]
    fn text_is_never_a_formula() {
        for text in ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"] {
            assert_eq!(cell(&json!(text)), format!("'{text}"));
        }
    }

    #[test]
    fn a_heading_is_never_a_formula() {
        assert_eq!(to_csv(&[json!({ "=a": 1 })]).unwrap(), b"'=a\n1\n");
    }

    #[test]
    fn a_negative_number_stays_a_number() {
        assert_eq!(cell(&json!(-1)), "-1");
    }

    #[test]
    fn text_is_never_a_mention() {
        let written = cell(&json!("<!here> <@U1>"));
        assert_eq!(written, "<\u{200B}!here> <\u{200B}@U1>");
    }
}
