//! PackStream, straight to and from JSON.

use airlock_types::json::MAX_NESTING;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::{BoltError, malformed, structures};

/// For each kind, the marker of the short form and the first of the three with a length.
const STRING: (u8, u8) = (0x80, 0xD0);
const LIST: (u8, u8) = (0x90, 0xD4);
const MAP: (u8, u8) = (0xA0, 0xD8);
const STRUCTURE: u8 = 0xB0;

/// Leaves room for the row, the list of rows, and what a path adds around its properties.
const MAX_RECORD_NESTING: usize = MAX_NESTING - 4;
/// A query plan nests two levels for each of its operators.
const MAX_SUMMARY_NESTING: usize = 500;
const RECORD: u8 = 0x71;

pub fn encode_message(tag: u8, fields: &[&Value]) -> Result<Vec<u8>, BoltError> {
    let mut bytes = vec![STRUCTURE | fields.len() as u8, tag];
    fields
        .iter()
        .try_for_each(|field| encode(field, &mut bytes))?;
    Ok(bytes)
}

fn encode(value: &Value, bytes: &mut Vec<u8>) -> Result<(), BoltError> {
    match value {
        Value::Null => bytes.push(0xC0),
        Value::Bool(value) => bytes.push(0xC2 + u8::from(*value)),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(small @ -16..=127), _) => bytes.push(small as u8),
            (Some(integer), _) => bytes.extend([0xCB].into_iter().chain(integer.to_be_bytes())),
            (None, Some(float)) if number.is_f64() => {
                bytes.extend([0xC1].into_iter().chain(float.to_be_bytes()))
            }
            _ => {
                return Err(BoltError::Parameter(format!(
                    "{number} is too large for a Cypher integer; pass it as text"
                )));
            }
        },
        Value::String(text) => encode_text(text, bytes),
        Value::Array(items) => {
            encode_length(LIST, items.len(), bytes);
            items.iter().try_for_each(|item| encode(item, bytes))?;
        }
        Value::Object(fields) => {
            encode_length(MAP, fields.len(), bytes);
            for (key, value) in fields {
                encode_text(key, bytes);
                encode(value, bytes)?;
            }
        }
    }
    Ok(())
}

fn encode_text(text: &str, bytes: &mut Vec<u8>) {
    encode_length(STRING, text.len(), bytes);
    bytes.extend(text.as_bytes());
}

fn encode_length((short, long): (u8, u8), length: usize, bytes: &mut Vec<u8>) {
    match length {
        0..16 => bytes.push(short | length as u8),
        _ => bytes.extend([long + 2].into_iter().chain((length as u32).to_be_bytes())),
    }
}

/// The tag of a response, and its one field.
pub fn decode_message(message: &[u8]) -> Result<(u8, Value), BoltError> {
    let [0xB1, tag, rest @ ..] = message else {
        return Err(malformed());
    };
    let levels = if *tag == RECORD {
        MAX_RECORD_NESTING
    } else {
        MAX_SUMMARY_NESTING
    };
    Ok((*tag, Decoder { rest }.value(levels)?))
}

struct Decoder<'a> {
    rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], BoltError> {
        self.rest.split_off(..length).ok_or_else(malformed)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], BoltError> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }

    /// In the low bits of a short marker, or in the 1, 2 or 4 bytes after a long one.
    fn length(&mut self, marker: u8) -> Result<usize, BoltError> {
        if marker < 0xC0 {
            return Ok(usize::from(marker & 0x0F));
        }
        Ok(self
            .take(1 << (marker & 0b11))?
            .iter()
            .fold(0, |length, byte| length << 8 | usize::from(*byte)))
    }

    fn values(&mut self, count: usize, levels: usize) -> Result<Vec<Value>, BoltError> {
        let too_deep = || {
            BoltError::Protocol(format!(
                "returned a value that is nested more than {MAX_RECORD_NESTING} deep"
            ))
        };
        let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
        (0..count).map(|_| self.value(levels)).collect()
    }

    fn value(&mut self, levels: usize) -> Result<Value, BoltError> {
        let [marker] = self.bytes()?;
        Ok(match marker {
            0x00..=0x7F | 0xF0..=0xFF => (marker as i8).into(),
            0xC0 => Value::Null,
            0xC1 => float(f64::from_be_bytes(self.bytes()?)),
            0xC2 | 0xC3 => (marker == 0xC3).into(),
            0xC8 => i8::from_be_bytes(self.bytes()?).into(),
            0xC9 => i16::from_be_bytes(self.bytes()?).into(),
            0xCA => i32::from_be_bytes(self.bytes()?).into(),
            0xCB => i64::from_be_bytes(self.bytes()?).into(),
            0xCC..=0xCE => BASE64_STANDARD
                .encode(self.length(marker).and_then(|length| self.take(length))?)
                .into(),
            0x80..=0x8F | 0xD0..=0xD2 => {
                String::from_utf8_lossy(self.length(marker).and_then(|length| self.take(length))?)
                    .into()
            }
            0x90..=0x9F | 0xD4..=0xD6 => self
                .length(marker)
                .and_then(|count| self.values(count, levels))?
                .into(),
            0xA0..=0xAF | 0xD8..=0xDA => self
                .length(marker)
                .and_then(|count| self.values(count * 2, levels))
                .and_then(map)?,
            0xB0..=0xBF => {
                let ([tag], count) = (self.bytes()?, self.length(marker)?);
                structures::to_json(tag, self.values(count, levels)?).ok_or_else(malformed)?
            }
            _ => return Err(malformed()),
        })
    }
}

fn map(keys_and_values: Vec<Value>) -> Result<Value, BoltError> {
    let (mut items, mut fields) = (keys_and_values.into_iter(), Map::new());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let Value::String(key) = key else {
            return Err(malformed());
        };
        fields.insert(key, value);
    }
    Ok(fields.into())
}

/// JSON has no number for these three, and null would hide them.
fn float(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-200_i64..200).prop_map(Value::from),
            (-1e300..1e300).prop_map(Value::from),
            ".{0,40}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 64, 20, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..20).prop_map(Value::from),
                prop::collection::vec((".{0,8}", inner), 0..20).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn json_survives_a_round_trip(value in any_json()) {
            let message = encode_message(RECORD, &[&value]).unwrap();
            prop_assert_eq!(decode_message(&message).unwrap(), (RECORD, value));
        }

        #[test]
        fn a_message_that_is_cut_short_is_an_error(value in any_json(), cut in any::<prop::sample::Index>()) {
            let message = encode_message(RECORD, &[&value]).unwrap();
            prop_assert!(decode_message(&message[..cut.index(message.len())]).is_err());
        }
    }

    #[test]
    fn bytes_become_base64() {
        assert_eq!(
            decode_message(&[0xB1, RECORD, 0xCC, 3, 1, 2, 3]).unwrap().1,
            "AQID"
        );
    }

    #[test]
    fn endless_nesting_and_false_lengths_are_errors() {
        assert!(decode_message(&[&[0xB1, RECORD][..], &[0x91; 100_000]].concat()).is_err());
        assert!(decode_message(&[0xB1, RECORD, 0xD6, 0xFF, 0xFF, 0xFF, 0xFF]).is_err());
    }
}
