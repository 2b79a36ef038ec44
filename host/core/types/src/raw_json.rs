//! JSON that is still text.
//!
//! A tree of small values takes sixty times the memory of its text. So what comes from outside is
//! counted before it is read, and a list of rows is read one row at a time.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// How many values one request may make the host hold, which is about 130 MB of them.
pub const MAX_VALUES: usize = 1_000_000;
/// How many values an object counts as. It takes about four times the memory of any other.
const OBJECT_WEIGHT: usize = 4;

/// Counts the values in a JSON text, an object as four, without keeping any.
pub fn count_values(json: &[u8]) -> serde_json::Result<usize> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    let count = Counter.deserialize(&mut parser)?;
    parser.end()?;
    Ok(count)
}

/// Refuses a count of values that is past [`MAX_VALUES`].
pub fn check_count(values: usize) -> Result<(), String> {
    if values <= MAX_VALUES {
        return Ok(());
    }
    Err(format!(
        "more than {MAX_VALUES} values of JSON, with an object counted as four; send fewer at once"
    ))
}

/// Reads a value only to count what is in it.
struct Counter;

impl<'de> DeserializeSeed<'de> for Counter {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Counter {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_bool<E>(self, _: bool) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_i64<E>(self, _: i64) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_u64<E>(self, _: u64) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_f64<E>(self, _: f64) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_str<E>(self, _: &str) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<usize, A::Error> {
        let mut count = 1;
        while let Some(inner) = items.next_element_seed(Counter)? {
            count += inner;
        }
        Ok(count)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<usize, A::Error> {
        let mut count = OBJECT_WEIGHT;
        while fields.next_key::<IgnoredAny>()?.is_some() {
            count += fields.next_value_seed(Counter)?;
        }
        Ok(count)
    }
}

/// A JSON array of rows, as text.
#[derive(Debug, Clone, Serialize)]
pub struct RawRows(Box<RawValue>);

impl RawRows {
    /// Writes these rows as one array.
    pub fn new(rows: &[impl Serialize]) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(rows).map(Self)
    }

    /// Gives the array's text.
    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Takes the text of an array.
    pub fn from_array(text: String) -> serde_json::Result<Self> {
        RawValue::from_string(text).map(Self)
    }

    /// Hands the text of each row to `visit`, and stops at its first error.
    pub fn try_for_each(
        &self,
        visit: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        for_each_item(self.text(), visit)
    }
}

/// Hands the text of each item of an array to `visit`, and stops at its first error.
pub fn for_each_item(
    array: &str,
    visit: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), String> {
    let mut each = EachRow {
        visit,
        refusal: None,
    };
    let walked = serde_json::Deserializer::from_str(array).deserialize_seq(&mut each);
    match each.refusal {
        Some(refusal) => Err(refusal),
        None => walked.map_err(|error| error.to_string()),
    }
}

impl<'de> Deserialize<'de> for RawRows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        if !text.get().starts_with('[') {
            return Err(D::Error::custom("expected a list of rows"));
        }
        Ok(Self(text))
    }
}

/// Walks an array for [`for_each_item`].
struct EachRow<F> {
    visit: F,
    /// The error that `visit` stopped with. It is kept here, as the parser would add a position to
    /// it.
    refusal: Option<String>,
}

impl<'de, F: FnMut(&str) -> Result<(), String>> Visitor<'de> for &mut EachRow<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while let Some(row) = rows.next_element::<&RawValue>()? {
            if let Err(refusal) = (self.visit)(row.get()) {
                self.refusal = Some(refusal);
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> RawRows {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn every_value_counts_once_but_an_object_four_times() {
        for (json, count) in [
            ("null", 1),
            (r#""[1, 2]""#, 1),
            ("[true, -1, 1, 1.5]", 5),
            ("{}", 4),
            (r#"[{"a": 0}, {"b": {"c": []}}]"#, 15),
        ] {
            assert_eq!(count_values(json.as_bytes()).unwrap(), count, "{json}");
        }
    }

    #[test]
    fn what_is_not_one_json_value_cannot_be_counted() {
        let endless = "[".repeat(100_000);
        for text in ["", "[1,", "1 2", &endless] {
            assert!(count_values(text.as_bytes()).is_err(), "{text:.10}");
        }
    }

    #[test]
    fn the_count_is_bounded_exactly() {
        assert!(check_count(MAX_VALUES).is_ok());
        assert!(check_count(MAX_VALUES + 1).is_err());
    }

    #[test]
    fn rows_must_be_a_list() {
        let error = serde_json::from_str::<RawRows>(r#"{"rows": []}"#).unwrap_err();
        assert!(
            error.to_string().contains("expected a list of rows"),
            "{error}"
        );
    }

    #[test]
    fn each_row_is_visited_as_it_was_written() {
        let mut seen = Vec::new();
        let walked = rows(r#" [ {"a": 1.0} , "],", [2] ]"#).try_for_each(|row| {
            seen.push(row.to_owned());
            Ok(())
        });
        assert_eq!(walked, Ok(()));
        assert_eq!(seen, [r#"{"a": 1.0}"#, r#""],""#, "[2]"]);
    }

    #[test]
    fn a_walk_ends_with_its_first_error_unchanged() {
        let walked = rows("[1, 2, 3]").try_for_each(|row| match row {
            "1" => Ok(()),
            other => Err(format!("{other} is bad")),
        });
        assert_eq!(walked, Err("2 is bad".into()));
    }
}
