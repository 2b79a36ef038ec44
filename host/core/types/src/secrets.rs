use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::CallError;

const MASK: &str = "***";

/// The values of the host's credentials, to take out of whatever came from outside.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    /// A shorter value, such as `password`, would be found in ordinary text.
    pub const MIN_LENGTH: usize = 12;

    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self::default().with(values)
    }

    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        let mut all = Vec::from_iter(
            self.0
                .iter()
                .cloned()
                .chain(more)
                .filter(|value| value.len() >= Self::MIN_LENGTH),
        );
        // Longest first, so that one secret inside another leaves nothing of the longer.
        all.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(all.into())
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            if text.contains(secret) {
                text.replace(secret, MASK)
            } else {
                text
            }
        })
    }

    /// Every text in a call's result, or in its error.
    pub fn mask_answer(&self, answer: Result<Value, CallError>) -> Result<Value, CallError> {
        use CallError::{Cancelled, Denied, Failed, Invalid, NotFound, TimedOut, Unavailable};
        answer
            .map(|value| self.mask_value(value))
            .map_err(|mut error| {
                match &mut error {
                    Denied(text) | Invalid(text) | NotFound(text) | Unavailable(text)
                    | TimedOut(text) | Failed(text) => *text = self.mask(text),
                    Cancelled => {}
                }
                error
            })
    }

    fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items
                .into_iter()
                .map(|item| self.mask_value(item))
                .collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, value)| (name, self.mask_value(value)))
                .collect(),
            other => other,
        }
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        self.0.iter().any(|secret| text.contains(secret))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn masking_leaves_no_secret(secret in "[ab]{12,14}", around in prop::collection::vec("[ab ]{0,13}", 2..5)) {
            let (secrets, text) = (Secrets::new([secret.clone(), secret.clone() + "b"]), around.join(&secret));
            prop_assert!(secrets.are_in(text.as_bytes()) && !secrets.are_in(secrets.mask(&text).as_bytes()));
        }
    }
}
