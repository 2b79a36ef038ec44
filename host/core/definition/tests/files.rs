use airlock_definition::library::bind;
use airlock_definition::{
    Control, Property, Schema, keep_rows_within, parse_definition, parse_rows,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const CLEAN: &str = "name: Nightly\nenabled: True\nschedule: {type: interval, interval_minutes: 5}\nstages:\n  - activities:\n      - type: rows\n        output: found\n        parameters:\n          rows: [{since: 2026-03-01, open: yes, cypher: \"yes\"}]\n";

#[test]
fn a_definition_reads_the_same_however_it_was_saved() {
    let clean = parse_definition(CLEAN).unwrap();
    assert_eq!(
        clean.stages[0].activities[0].parameters["rows"],
        json!([{ "since": "2026-03-01", "open": true, "cypher": "yes" }])
    );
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
    assert!(parse_definition(&format!("{CLEAN}comment: why\non_failure: {{slack: C1}}\n")).is_ok());
}

#[test]
fn a_whole_number_may_be_quoted_or_end_in_one_zero() {
    let declared = [serde_json::from_value(json!({ "name": "n", "type": "integer" })).unwrap()];
    let read =
        |given: Value| Some(bind(&declared, json!({ "n": given }).as_object()?).ok()?["n"].clone());
    assert_eq!(
        [json!(" 10 "), json!(10.0), json!("10.0.0.0")].map(read),
        [Some(json!(10)), Some(json!(10)), None]
    );
}

#[test]
fn a_form_follows_a_reference_to_its_choices() {
    let level =
        json!({ "description": "How loud", "oneOf": [{ "const": "low" }, { "const": "high" }] });
    let optional = json!({ "anyOf": [{ "$ref": "#/$defs/Level" }, { "type": "null" }] });
    let schema = json!({ "properties": { "level": optional }, "$defs": { "Level": level } });
    let property = Property::all(&schema).next().unwrap();
    assert!(property.control == Control::Choice(vec!["low".into(), "high".into()]));
    assert_eq!(property.keyword("description"), "How loud");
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
fn alias_bombs_and_endless_nesting_are_refused() {
    let levels: String = (1..30)
        .map(|level| format!("  - &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    assert!(parse_definition(&format!("{CLEAN}watch_scans:\n  - &a0 [x]\n{levels}")).is_err());
    assert!(parse_definition(&format!("{CLEAN}watch_scans: {}", "[".repeat(100_000))).is_err());
    assert!(parse_rows(&"[".repeat(100_000)).is_err());
}

#[test]
fn a_schema_cannot_loop_multiply_or_reach_outside() {
    let mut doubling = json!({ "$defs": { "d0": {} }, "$ref": "#/$defs/d40" });
    for level in 1..=40 {
        let below = json!({ "$ref": format!("#/$defs/d{}", level - 1) });
        doubling["$defs"][format!("d{level}")] = json!({ "allOf": [below, below] });
    }
    for hostile in [
        doubling,
        json!({ "$ref": "#" }),
        json!({ "$ref": "http://127.0.0.1:1/x" }),
        json!({ "pattern": "(a)\\1" }),
    ] {
        assert!(Schema::compile(&hostile).is_err(), "{hostile}");
    }
}

#[test]
fn a_schema_error_names_the_nested_field_without_repeating_a_large_value() {
    let schema = json!({ "properties": { "teams": { "items": { "properties": { "size": { "type": "integer" } } } } } });
    let error = Schema::compile(&schema)
        .unwrap()
        .check(&json!({ "teams": [{}, { "size": "x".repeat(9000) }] }))
        .unwrap_err();
    assert!(
        error.starts_with("`teams.1.size`: \"xxx")
            && error.ends_with("is not of type \"integer\"")
            && error.len() < 200,
        "{error}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_array_and_json_lines_give_the_same_rows(texts in prop::collection::vec(".{0,12}", 1..5), line_end in "\r?\n{1,2}") {
        let rows: Vec<_> = texts.iter().map(|text| json!({ "text": text })).collect();
        let lines: String = rows.iter().map(|row| row.to_string() + &line_end).collect();
        let read = |text: &str| serde_json::from_str::<Vec<Value>>(parse_rows(text).unwrap().text()).unwrap();
        prop_assert_eq!(read(&lines), rows.clone());
        prop_assert_eq!(read(&format!("{:#}", json!(rows))), rows);
    }

    #[test]
    fn as_many_whole_rows_are_kept_as_fit(texts in prop::collection::vec(".{0,12}", 0..8), limit in 2..120_usize) {
        let all: Vec<Value> = texts.into_iter().map(Value::from).collect();
        let mut kept = all.clone();
        let note = keep_rows_within(&mut kept, limit);
        let size = |count: usize| json!(all[..count]).to_string().len();
        prop_assert!(size(kept.len()) <= limit && note.is_some() == (kept.len() < all.len()));
        prop_assert!(note.is_none() || size(kept.len() + 1) > limit);
    }

    #[test]
    fn a_damaged_definition_is_an_error_or_still_has_a_valid_shape(at in 0..CLEAN.len(), noise in r"[\[\]{}:&*!|>'#\t\n -]{1,4}") {
        if let Ok(definition) = parse_definition(&[&CLEAN[..at], &noise, &CLEAN[at..]].concat()) {
            prop_assert_eq!(definition.check_shape(), Ok(()));
        }
    }
}
