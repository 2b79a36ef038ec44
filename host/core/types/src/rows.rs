//! Turns any output into rows, and accounts for every row that is left out.

use serde_json::{Map, Value, json};

use crate::names::shorten;
use crate::raw_json::{RawRows, check_count, count_values};

const DEFAULT_ATTRIBUTE: &str = "details";
const MALFORMED_ROWS_NAMED: usize = 3;

/// Which rows reach an activity.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    max_rows: usize,
    /// The setting to name when rows are cut.
    limit_name: &'static str,
    /// None takes `details` where a row has it, and the row itself elsewhere.
    attribute: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Selected {
    pub rows: Vec<Value>,
    /// Why rows are missing.
    pub dropped: Vec<String>,
}

impl Selection {
    /// The parameters that every activity with rows takes, and that the host keeps for itself.
    pub const PARAMETERS: [&str; 2] = ["max_rows", "query_return_attribute"];

    /// `parameters`, for rows that were selected once already and must not be unwrapped again.
    pub fn of_whole_rows(mut parameters: Map<String, Value>) -> Map<String, Value> {
        parameters.insert(Self::PARAMETERS[1].into(), "".into());
        parameters
    }

    /// Removes the host's parameters from `parameters`. `cap_name` is the setting behind `cap`.
    pub fn take_from(
        parameters: &mut Map<String, Value>,
        cap: usize,
        cap_name: &'static str,
    ) -> Result<Self, String> {
        let [max_rows, attribute] =
            Self::PARAMETERS.map(|name| parameters.shift_remove(name).unwrap_or_default());
        let asked = match max_rows {
            Value::Null => usize::MAX,
            number => (number.as_u64().filter(|count| *count > 0))
                .map(|count| usize::try_from(count).unwrap_or(usize::MAX))
                .ok_or("parameter `max_rows` must be a whole number of at least 1")?,
        };
        let attribute = match attribute {
            Value::Null => None,
            Value::String(name) => Some(name).filter(|name| name != DEFAULT_ATTRIBUTE),
            _ => return Err("parameter `query_return_attribute` must be text".into()),
        };
        let (max_rows, limit_name) = if asked < cap {
            (asked, "max_rows")
        } else {
            (cap, cap_name)
        };
        Ok(Self {
            max_rows,
            limit_name,
            attribute,
        })
    }

    /// The column that rows' data is taken from, or `rows` where they are taken whole.
    pub fn attribute(&self) -> &str {
        self.attribute.as_deref().map_or(DEFAULT_ATTRIBUTE, |name| {
            if name.is_empty() { "rows" } else { name }
        })
    }

    /// `check` says what is wrong with a row, if anything. Malformed rows do not use up the cap.
    pub fn apply(&self, input: Value, check: impl Fn(&Value) -> Result<(), String>) -> Selected {
        let mut tally = Tally::new(self);
        for candidate in as_rows(input) {
            if tally.is_full() {
                tally.cut += 1;
            } else {
                tally.consider(candidate, &check);
            }
        }
        tally.finish()
    }

    /// Does the same for rows that are still text, and reads none beyond the cap.
    pub fn apply_to_text(
        &self,
        rows: &RawRows,
        check: impl Fn(&Value) -> Result<(), String>,
    ) -> Result<Selected, String> {
        let mut tally = Tally::new(self);
        let mut values_kept = 0;
        rows.try_for_each(|text| {
            if tally.is_full() {
                tally.cut += 1;
                return Ok(());
            }
            let values = count_values(text.as_bytes()).map_err(|error| error.to_string())?;
            check_count(values_kept + values)
                .map_err(|reason| format!("the rows hold {reason}"))?;
            let candidate = serde_json::from_str(text).map_err(|error| error.to_string())?;
            if tally.consider(candidate, &check) {
                values_kept += values;
            }
            Ok(())
        })?;
        Ok(tally.finish())
    }

    fn unwrap(&self, row: Value) -> Result<Value, String> {
        let Value::Object(mut columns) = row else {
            return Err("it is not an object".into());
        };
        let attribute = self.attribute.as_deref().unwrap_or(DEFAULT_ATTRIBUTE);
        let is_only_column = columns.len() == 1;
        match columns.get_mut(attribute) {
            _ if attribute.is_empty() => Ok(columns.into()),
            Some(inner) if inner.is_object() => Ok(inner.take()),
            None if self.attribute.is_none() => Ok(columns.into()),
            // A flat row may have a column of its own that is called `details`.
            Some(_) if self.attribute.is_none() && !is_only_column => Ok(columns.into()),
            _ => Err(format!("its `{attribute}` is not an object")),
        }
    }
}

/// What has become of the rows so far.
struct Tally<'a> {
    selection: &'a Selection,
    kept: Vec<Value>,
    malformed: usize,
    /// What is wrong with the first few malformed rows.
    examples: Vec<String>,
    cut: usize,
}

impl<'a> Tally<'a> {
    fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            kept: Vec::new(),
            malformed: 0,
            examples: Vec::new(),
            cut: 0,
        }
    }

    fn is_full(&self) -> bool {
        self.kept.len() == self.selection.max_rows
    }

    fn total(&self) -> usize {
        self.kept.len() + self.malformed + self.cut
    }

    /// Keeps a row or counts it as malformed, and says whether it was kept.
    fn consider(&mut self, candidate: Value, check: impl Fn(&Value) -> Result<(), String>) -> bool {
        let checked = self
            .selection
            .unwrap(candidate)
            .and_then(|row| check(&row).map(|()| row));
        match checked {
            Ok(row) => {
                self.kept.push(row);
                true
            }
            Err(reason) => {
                self.malformed += 1;
                if self.examples.len() < MALFORMED_ROWS_NAMED {
                    self.examples
                        .push(format!("row {}: {}", self.total(), shorten(&reason, 200)));
                }
                false
            }
        }
    }

    fn finish(self) -> Selected {
        let total = self.total();
        let Self {
            selection,
            kept,
            malformed,
            examples,
            cut,
        } = self;
        let mut dropped = Vec::new();
        if cut > 0 {
            let Selection {
                max_rows,
                limit_name,
                ..
            } = selection;
            dropped.push(format!(
                "{cut} of {total} rows were cut by {limit_name} ({max_rows})"
            ));
        }
        if malformed > 0 {
            let examples = examples.join("; ");
            dropped.push(format!(
                "{malformed} of {total} rows were malformed and left out ({examples})"
            ));
        }
        Selected {
            rows: kept,
            dropped,
        }
    }
}

/// A list is its items, and so is an object that only wraps one, or has one as its `rows`. Any other
/// value is one row.
pub fn as_rows(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        Value::Object(fields) if fields.len() == 1 && fields.values().all(is_list_of_objects) => {
            fields.into_values().flat_map(as_rows).collect()
        }
        Value::Object(mut fields) if fields.get("rows").is_some_and(is_list_of_objects) => {
            as_rows(fields["rows"].take())
        }
        Value::Object(_) => vec![value],
        scalar => vec![json!({ "value": scalar })],
    }
}

fn is_list_of_objects(value: &Value) -> bool {
    value
        .as_array()
        .is_some_and(|items| items.iter().all(Value::is_object))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn selection(parameters: Value) -> Selection {
        Selection::take_from(&mut parameters.as_object().unwrap().clone(), 200, "the cap").unwrap()
    }

    #[test]
    fn the_attribute_chooses_where_a_rows_data_is() {
        let rows = json!([{ "details": { "a": 1 }, "data": { "a": 2 } }, { "details": "free text", "a": 3 }]);
        let select = |attribute: Value| {
            selection(json!({ "query_return_attribute": attribute }))
                .apply(rows.clone(), |_| Ok(()))
        };

        assert_eq!(
            select(Value::Null).rows,
            [json!({ "a": 1 }), rows[1].clone()]
        );
        assert_eq!(Value::from(select("".into()).rows), rows);
        let named = select("data".into());
        assert_eq!(named.rows, [json!({ "a": 2 })]);
        assert_eq!(
            named.dropped,
            ["1 of 2 rows were malformed and left out (row 2: its `data` is not an object)"]
        );
    }

    #[test]
    fn any_value_reads_as_rows() {
        let cases = [
            (json!(null), json!([])),
            (json!({ "per_repo": [{ "a": 1 }] }), json!([{ "a": 1 }])),
            (json!({ "tags": ["x"] }), json!([{ "tags": ["x"] }])),
            (
                json!({ "total": 1, "found": [{}] }),
                json!([{ "total": 1, "found": [{}] }]),
            ),
            (json!({ "status": "success", "rows": [{}] }), json!([{}])),
            (json!("done"), json!([{ "value": "done" }])),
        ];
        for (value, rows) in cases {
            assert_eq!(Value::from(as_rows(value)), rows);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_row_is_kept_or_accounted_for(kinds in prop::collection::vec(0..4_usize, 0..12), max_rows in 1..8_usize) {
            let samples = [json!({ "a": 1 }), json!({ "details": { "a": 1 } }), json!({ "details": null }), json!(7)];
            let rows: Value = kinds.iter().map(|kind| samples[*kind].clone()).collect();
            let selected = selection(json!({ "max_rows": max_rows })).apply(rows, |_| Ok(()));
            let reported: usize = selected.dropped.iter().map(|note| note.split(' ').next().unwrap().parse::<usize>().unwrap()).sum();
            prop_assert_eq!(selected.rows.len() + reported, kinds.len());
            prop_assert!(selected.rows.len() <= max_rows && selected.rows.iter().all(|row| *row == samples[0]));
        }
    }
}
