//! Data goes to stdout, and everything else to stderr. Much of it was written by a plugin, so
//! nothing that could steer a terminal gets through.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

/// A longer cell is shown whole, and does not widen the others.
const MAX_PADDED: usize = 200;

/// Prints `data` as JSON, or as `render` words it.
pub fn report<T: Serialize>(
    as_json: bool,
    data: &T,
    render: impl FnOnce(&T) -> String,
) -> Result<()> {
    let text = if as_json {
        serde_json::to_string_pretty(data)?
    } else {
        printable(&render(data))
    };
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn note(text: &str) {
    writeln!(std::io::stderr(), "{}", printable(text)).ok();
}

/// For text that must not pose as further lines.
pub fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

fn printable(text: &str) -> String {
    let steers = |character: char| {
        character.is_control() && !matches!(character, '\n' | '\t')
            || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(steers, "\u{FFFD}")
}

pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let rows: Vec<_> = [header.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .map(|row| row.map(|cell| one_line(&cell)))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            .min(MAX_PADDED)
    };
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let line = |row: &[String; COLUMNS]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A line for each item of each list, and then how many were created, updated and unchanged.
pub fn changes(
    [created, updated, unchanged]: [&Vec<String>; 3],
    more: &[(&str, &Vec<String>)],
) -> String {
    let lists = [("created", created), ("updated", updated)]
        .into_iter()
        .chain(more.iter().copied());
    let lines = lists.flat_map(|(word, items)| {
        items
            .iter()
            .map(move |item| format!("{word}: {}\n", one_line(item)))
    });
    String::from_iter(lines)
        + &format!(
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
}
