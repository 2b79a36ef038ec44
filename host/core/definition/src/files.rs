//! Reads the files that users write. The caller has already turned their bytes into text.

use std::borrow::Cow;

use airlock_protocol::Definition;
use airlock_types::json::{MAX_NESTING, plainly, too_deep};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

/// How large the file of a definition may be.
pub const MAX_DEFINITION_BYTES: u64 = 16 << 20;

/// How many lists, mappings and scalars a file may have, with each alias counted as all it stands
/// for.
const MAX_VALUES: usize = 250_000;

/// Words the parser's errors for a user, and its limits as the manual has them.
struct Wording;

impl MessageFormatter for Wording {
    fn format_message<'a>(&self, error: &'a Error) -> Cow<'a, str> {
        match error {
            Error::Budget {
                breach: BudgetBreach::Depth { .. },
                ..
            } => too_deep().into(),
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
                "split it into smaller files: with its aliases written out, \
                 it passes the limit of {MAX_VALUES} values"
            )
            .into(),
            Error::AliasError { error, .. } => self.format_message(error),
            _ => UserMessageFormatter.format_message(error),
        }
    }
}

/// Reads YAML, and so JSON too. The parser's budget stops deep nesting and alias bombs.
pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Many workflows may well share one anchor, and the count of values bounds them all.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_NESTING,
            max_nodes: MAX_VALUES,
            max_aliases: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        if matches!(serde_saphyr::from_str::<Option<IgnoredAny>>(text), Ok(None)) {
            return "it is empty, or holds only comments".to_owned();
        }
        let mistake = plainly(error.without_snippet().render_with_formatter(&Wording));
        match text.lines().position(has_no_break_space_in_syntax) {
            Some(index) => format!(
                "{mistake}; line {} has a no-break space (U+00A0) where YAML needs a plain one",
                index + 1
            ),
            None => mistake,
        }
    })
}

/// Says whether a line has such a space in its indentation or beside its key. Text that is copied
/// from a web page often does.
fn has_no_break_space_in_syntax(line: &str) -> bool {
    let is_indented_by_one = line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
    is_indented_by_one || line.contains(":\u{a0}") || line.contains("\u{a0}:")
}

/// Reads a definition, and checks its shape.
pub fn parse_definition(text: &str) -> Result<Definition, String> {
    let definition: Definition = parse_yaml(text)?;
    definition.check_shape()?;
    Ok(definition)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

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
    fn a_no_break_space_is_named_with_its_line() {
        for (plain, pasted) in [
            ("output: ", "output:\u{a0}"),
            ("output: ", "output\u{a0}: "),
            ("  output", "\u{a0} output"),
        ] {
            let error = parse_definition(&CLEAN.replace(plain, pasted)).unwrap_err();
            assert!(error.contains("line 7 has a no-break space"), "{error}");
        }
    }

    #[test]
    fn an_empty_definition_is_called_that() {
        for text in ["", "\n  \n", "# To do\n"] {
            let error = parse_definition(text).unwrap_err();
            assert_eq!(error, "it is empty, or holds only comments");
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
    }

    proptest! {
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

    fn refusal_of(yaml: &str) -> String {
        parse_yaml::<serde_json::Value>(yaml).unwrap_err()
    }

    #[test]
    fn deep_nesting_is_refused_by_its_limit() {
        for depth in [MAX_NESTING + 1, 100_000] {
            let refusal = refusal_of(&("[".repeat(depth) + &"]".repeat(depth)));
            assert!(
                refusal.starts_with("it is nested more than 64 deep"),
                "{refusal}"
            );
        }
    }

    #[test]
    fn aliases_that_multiply_are_refused_by_the_limit_on_values() {
        let mut yaml = "- &a0 x\n".to_owned();
        for level in 0..4 {
            let aliases = vec![format!("*a{level}"); 30].join(",");
            yaml += &format!("- &a{} [{aliases}]\n", level + 1);
        }
        let refusal = refusal_of(&yaml);
        assert!(refusal.contains("the limit of 250000 values"), "{refusal}");
    }

    #[test]
    fn one_anchor_may_be_used_many_times() {
        let yaml = format!("- &usual x\n{}", "- *usual\n".repeat(500));
        assert_eq!(parse_yaml::<Vec<String>>(&yaml).unwrap().len(), 501);
    }
}
