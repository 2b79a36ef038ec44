//! Finds the line of a value in YAML, for errors that are found after parsing.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// The line of the value at `path`, or of the deepest part of it that is there. Lists count from 0.
pub fn line_of(yaml: &str, path: &[String]) -> Option<u64> {
    let root: Spanned<Outline> = serde_saphyr::from_str(yaml).ok()?;
    let mut node = &root;
    for step in path {
        let Some(inner) = node.value.0.get(step) else {
            break;
        };
        node = inner;
    }
    Some(node.referenced.line())
}

#[derive(Default)]
struct Outline(HashMap<String, Spanned<Outline>>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_unit(),
        visit_none()
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.insert(self.0.len().to_string(), item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = fields.next_entry()? {
            self.0.insert(key, value);
        }
        Ok(self)
    }
}
