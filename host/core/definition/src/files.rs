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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    const CLEAN: &str = concat!(
        "name: Nightly\n",
        "enabled: True\n",
        "schedule: {type: interval, interval_minutes: 5}\n",
        "stages:\n",
        "  - activities:\n",
        "      - type: rows\n",
        "        output: found\n",
        "        parameters:\n",
        "          rows: [{since: 2026-03-01, open: yes, cypher: \"yes\"}]\n",
    );

    fn read_rows(text: &str) -> Vec<Value> {
        serde_json::from_str(parse_rows(text).unwrap().text()).unwrap()
    }

    #[test]
    fn unquoted_values_read_as_their_author_meant() {
        let clean = parse_definition(CLEAN).unwrap();
        assert_eq!(
            clean.stages[0].activities[0].parameters["rows"],
            json!([{ "since": "2026-03-01", "open": true, "cypher": "yes" }])
        );
    }

    #[test]
    fn a_definition_reads_the_same_however_it_was_saved() {
        let clean = parse_definition(CLEAN).unwrap();
        for saved in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "  \n\n"),
            format!("---\n# note\n{CLEAN}trigger_workflows:\n...\n"),
        ] {
            assert_eq!(parse_definition(&saved).as_ref(), Ok(&clean), "{saved}");
        }
    }

    #[test]
    fn a_stored_workflows_file_runs_as_it_is() {
        let stored = format!("{CLEAN}comment: why\non_failure: {{slack: C1}}\n");
        assert!(parse_definition(&stored).is_ok());
    }

    #[test]
    fn a_bad_definition_names_its_place() {
        for (text, expected) in [
            (CLEAN.replace("output:", "Output:"), "line 7"),
            (
                CLEAN.replace("found", "Found"),
                "Stage 1 activity 1 ('rows'): the output \"Found\" must be snake case",
            ),
            (format!("{CLEAN}name: Again\n"), "line 10"),
            (
                format!("{CLEAN}  - activities: []\n"),
                "Stage 2 needs at least one activity",
            ),
            ("stages: []".into(), "at least one stage"),
        ] {
            let error = parse_definition(&text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut bomb = format!("{CLEAN}watch_scans:\n  - &a0 [x]\n");
        for level in 1..30 {
            let below = level - 1;
            bomb += &format!("  - &a{level} [*a{below}, *a{below}, *a{below}]\n");
        }
        assert!(parse_definition(&bomb).is_err());
    }

    #[test]
    fn endless_nesting_is_refused() {
        let endless = "[".repeat(100_000);
        assert!(parse_definition(&format!("{CLEAN}watch_scans: {endless}")).is_err());
        assert!(parse_rows(&endless).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_array_gives_the_same_rows_as_json_lines(
            texts in prop::collection::vec(".{0,12}", 1..5),
            line_end in "\r?\n{1,2}",
        ) {
            let rows: Vec<_> = texts.iter().map(|text| json!({ "text": text })).collect();
            let lines: String = rows.iter().map(|row| row.to_string() + &line_end).collect();
            let array = format!("{:#}", json!(rows));
            prop_assert_eq!(&read_rows(&lines), &rows);
            prop_assert_eq!(&read_rows(&array), &rows);
        }

        #[test]
        fn a_damaged_definition_is_an_error_or_still_has_a_valid_shape(
            at in 0..CLEAN.len(),
            noise in r"[\[\]{}:&*!|>'#\t\n -]{1,4}",
        ) {
            let mut damaged = CLEAN.to_owned();
            damaged.insert_str(at, &noise);
            if let Ok(definition) = parse_definition(&damaged) {
                prop_assert_eq!(definition.check_shape(), Ok(()));
            }
        }
    }
}
