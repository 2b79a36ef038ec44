//! Data goes to stdout, and everything else to stderr. Much of it was written by a plugin, so
//! nothing that could steer a terminal gets through.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

/// The most characters that a column is padded to. A longer cell is still shown whole.
const MAX_COLUMN_WIDTH: usize = 200;

/// How a command prints its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints `data` to stdout, as JSON or as `render` words it.
    pub fn print<T: Serialize + ?Sized>(
        self,
        data: &T,
        render: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text = match self {
            Self::Text => printable(&render(data)),
            Self::Json => serde_json::to_string_pretty(data)?,
        };
        write((text + "\n").as_bytes())
    }
}

/// Prints a file's content to stdout as it is.
pub fn write(content: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(content) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a line to stderr.
pub fn note(text: &str) {
    writeln!(std::io::stderr(), "{}", printable(text)).ok();
}

/// Joins the lines of a text, so that it cannot pose as further lines of output.
pub fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

fn printable(text: &str) -> String {
    text.replace(steers_a_terminal, "\u{FFFD}")
}

fn steers_a_terminal(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        // These change the direction of writing.
        '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    }
}

/// Lays out rows in columns, below a header.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let header = header.map(str::to_owned);
    table_of([header].into_iter().chain(rows).map(Vec::from).collect())
}

/// Lays out rows in columns. The first is the header, and no other is longer.
pub fn table_of(mut all_rows: Vec<Vec<String>>) -> String {
    for cell in all_rows.iter_mut().flatten() {
        *cell = one_line(cell);
    }
    let mut widths = vec![0; all_rows.first().map_or(0, Vec::len)];
    for row in &all_rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            let needed = cell.chars().count().min(MAX_COLUMN_WIDTH);
            *width = needed.max(*width);
        }
    }
    let lines: Vec<_> = all_rows
        .iter()
        .map(|row| table_line(row, &widths))
        .collect();
    lines.join("\n")
}

fn table_line(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, &width) in cells.iter().zip(widths) {
        line += &format!("{cell:width$}  ");
    }
    line.trim_end().to_owned()
}

/// Gives a line `label: item` for each item.
pub fn labelled_lines(label: &str, items: &[String]) -> String {
    items
        .iter()
        .map(|item| format!("{label}: {}\n", one_line(item)))
        .collect()
}

/// Says how many documents a seed or an import has created, updated and left unchanged.
pub fn count_changes(created: &[String], updated: &[String], unchanged: &[String]) -> String {
    format!(
        "{} created, {} updated, {} unchanged",
        created.len(),
        updated.len(),
        unchanged.len()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_table_takes_a_cell_of_any_length() {
        let long = "x".repeat(70_000);
        assert!(
            super::table(["A", "B"], [[long.clone(), "b".into()]]).ends_with(&format!("{long}  b"))
        );
    }

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(
            super::printable("a\x1b[2J\r\u{202E}é\nb"),
            "a\u{FFFD}[2J\u{FFFD}\u{FFFD}é\nb"
        );
    }

    #[test]
    fn a_column_is_as_wide_as_its_longest_cell() {
        let table = super::table(["A", "B"], [["één\nx".into(), String::new()]]);
        assert_eq!(table, "A      B\néén x");
    }
}
