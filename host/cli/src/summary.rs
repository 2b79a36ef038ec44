//! A run's output for a person. A short one is shown whole, and a long one is summed up.

use std::collections::BTreeMap;

use airlock_types::names::shorten;
use serde_json::{Map, Value};

use crate::output::{one_line, table_of};

const MAX_WHOLE_LINES: usize = 40;
const MAX_ROWS: usize = 15;
const MAX_COLUMNS: usize = 10;
const MAX_CELL_BYTES: usize = 70;
const MAX_TEXT_BYTES: usize = 500;
const MAX_DEPTH: usize = 3;

pub fn of(output: &Value) -> String {
    let whole = format!("{output:#}");
    if whole.lines().count() <= MAX_WHOLE_LINES {
        return whole;
    }
    let mut lines = Vec::new();
    describe("output", output, 0, &mut lines);
    lines.push("This is a summary; --json prints all of it.".into());
    lines.join("\n")
}

fn describe(name: &str, value: &Value, depth: usize, lines: &mut Vec<String>) {
    let name = one_line(name);
    match value {
        Value::Object(fields) if depth < MAX_DEPTH && fields.len() <= MAX_ROWS => {
            for (field, value) in fields {
                let path = if depth == 0 {
                    field.clone()
                } else {
                    format!("{name}.{field}")
                };
                describe(&path, value, depth + 1, lines);
            }
        }
        Value::Object(fields) => lines.push(format!("{name}: {} fields", fields.len())),
        Value::Array(items) => {
            let rows: Vec<&Map<String, Value>> =
                items.iter().filter_map(Value::as_object).collect();
            lines.push(format!("{name}: {} entries{}", items.len(), tally(&rows)));
            lines.extend(first_rows(&rows));
        }
        scalar => lines.push(format!("{name}: {}", text_of(scalar, MAX_TEXT_BYTES))),
    }
}

/// Counts the rows by their `status`, if they have one.
fn tally(rows: &[&Map<String, Value>]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for status in rows.iter().filter_map(|row| row.get("status")) {
        *counts.entry(text_of(status, MAX_CELL_BYTES)).or_default() += 1;
    }
    let counts = counts.iter().take(MAX_COLUMNS);
    counts
        .map(|(status, count)| format!(", {count} {status}"))
        .collect()
}

/// Lays out the first rows, in the first columns that have anything to show.
fn first_rows(rows: &[&Map<String, Value>]) -> Option<String> {
    let shown = &rows[..rows.len().min(MAX_ROWS)];
    let cell = |row: &Map<String, Value>, column: &str| match row.get(column) {
        None | Some(Value::Null | Value::Array(_) | Value::Object(_)) => String::new(),
        Some(scalar) => text_of(scalar, MAX_CELL_BYTES),
    };
    let has_text = |column: &&String| shown.iter().any(|row| !cell(row, column).is_empty());
    let columns: Vec<&String> = shown
        .first()?
        .keys()
        .filter(has_text)
        .take(MAX_COLUMNS)
        .collect();
    let mut lines = vec![columns.iter().map(|column| column.to_uppercase()).collect()];
    for row in shown {
        lines.push(columns.iter().map(|column| cell(row, column)).collect());
    }
    let more = rows.len() - shown.len();
    let ending = if more > 0 {
        format!("\nand {more} more")
    } else {
        String::new()
    };
    Some(table_of(lines) + &ending)
}

fn text_of(scalar: &Value, max_bytes: usize) -> String {
    let text = scalar.as_str().map_or(scalar.to_string(), str::to_owned);
    one_line(&shorten(&text, max_bytes))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_output_is_shown_whole() {
        assert_eq!(of(&json!({ "a": [1] })), "{\n  \"a\": [\n    1\n  ]\n}");
    }

    #[test]
    fn a_long_list_is_counted_and_only_begun() {
        let row = |number: usize| {
            let status = if number < 26 { "completed" } else { "skipped" };
            json!({ "package": number, "error": null, "status": status, "proof": {} })
        };
        let rows: Vec<Value> = (0..250).map(row).collect();
        let summary = of(&json!({ "fixes": { "summary": "26 fixed", "each": rows } }));
        let lines: Vec<&str> = summary.lines().collect();
        let start = [
            "fixes.summary: 26 fixed",
            "fixes.each: 250 entries, 26 completed, 224 skipped",
            "PACKAGE  STATUS",
            "0        completed",
        ];
        assert_eq!(lines[..4], start);
        assert_eq!(lines[18], "and 235 more");
        assert_eq!(lines.len(), 20);
    }
}
