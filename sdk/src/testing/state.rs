//! The harness's own `state` capability, with the host's limits.

use std::collections::BTreeMap;

use airlock_types::Limits;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bindings::airlock::state1_1_0::state as wit;
use crate::state::action;
use crate::{Error, Result};

const MAX_KEYS: usize = 50_000;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 16 << 10;
const MAX_PAGE_ITEMS: usize = 1000;

/// What all runs of one test share.
pub struct State {
    /// Each value is JSON text, as the plugin wrote it.
    values: BTreeMap<String, String>,
    /// The plugin's name, for messages.
    plugin: &'static str,
}

impl State {
    pub fn new(plugin: &'static str) -> Self {
        Self {
            values: BTreeMap::new(),
            plugin,
        }
    }

    /// Answers a call, or gives None if its action is another capability's.
    pub fn answer(&mut self, action: &str, request: &Value) -> Option<Result<Value>> {
        let answer = if action == action::READ.id() {
            self.read(typed(request)).map(|value| json!(value))
        } else if action == action::WRITE.id() {
            self.write(typed(request)).map(|()| Value::Null)
        } else if action == action::COMPARE_AND_SET.id() {
            self.swap(typed(request)).map(|swapped| json!(swapped))
        } else if action == action::LIST.id() {
            self.list(typed(request)).map(|page| json!(page))
        } else {
            return None;
        };
        Some(answer)
    }

    fn read(&self, key: String) -> Result<Option<&String>> {
        check_key(&key)?;
        Ok(self.values.get(&key))
    }

    pub fn write(&mut self, entry: wit::Entry) -> Result<()> {
        check_entry(&entry)?;
        let Some(value) = entry.value else {
            self.values.remove(&entry.key);
            return Ok(());
        };
        if self.values.len() >= MAX_KEYS && !self.values.contains_key(&entry.key) {
            let plugin = self.plugin;
            return Err(Error::Invalid(format!(
                "{plugin} has {MAX_KEYS} keys already; remove some"
            )));
        }
        self.values.insert(entry.key, value);
        Ok(())
    }

    fn swap(&mut self, swap: wit::Swap) -> Result<wit::Swapped> {
        let entry = wit::Entry {
            key: swap.key,
            value: swap.value,
        };
        // A bad entry is refused even if it would not be written.
        check_entry(&entry)?;
        let expected = match &swap.expected {
            Some(text) => Some(parse_value("the expected value", text)?),
            None => None,
        };
        let found = self.values.get(&entry.key);
        if found.map(|text| parse_stored(text)) != expected {
            return Ok(wit::Swapped::Found(found.cloned()));
        }
        self.write(entry)?;
        Ok(wit::Swapped::Applied)
    }

    /// Gives one page of keys. It ends early rather than pass the host's limit on a result.
    fn list(&self, listing: wit::Listing) -> Result<wit::Page> {
        let prefix = listing.prefix;
        let after = listing.after.unwrap_or_default();
        for bound in [&prefix, &after] {
            if !bound.is_empty() {
                check_key(bound)?;
            }
        }
        let mut items = Vec::new();
        let mut bytes = 0;
        for (key, value) in &self.values {
            if !key.starts_with(&prefix) || *key <= after {
                continue;
            }
            bytes += key.len() + value.len();
            if items.len() == MAX_PAGE_ITEMS || bytes > Limits::default().result_bytes {
                return Ok(wit::Page { items, more: true });
            }
            items.push(wit::Item {
                key: key.clone(),
                value: value.clone(),
            });
        }
        Ok(wit::Page { items, more: false })
    }

    /// Gives all values, by key.
    pub fn to_values(&self) -> BTreeMap<String, Value> {
        self.values
            .iter()
            .map(|(key, text)| (key.clone(), parse_stored(text)))
            .collect()
    }
}

fn typed<Request: DeserializeOwned>(request: &Value) -> Request {
    Request::deserialize(request).expect("the SDK made this request")
}

fn check_entry(entry: &wit::Entry) -> Result<()> {
    check_key(&entry.key)?;
    if let Some(text) = &entry.value {
        parse_value("the value", text)?;
    }
    Ok(())
}

fn check_key(key: &str) -> Result<()> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a key must be one line of 1 to {MAX_KEY_BYTES} bytes"
    )))
}

fn parse_value(what: &str, text: &str) -> Result<Value> {
    let bytes = text.len();
    if bytes > MAX_VALUE_BYTES {
        return Err(Error::Invalid(format!(
            "{what} has {bytes} bytes; the limit is {MAX_VALUE_BYTES}"
        )));
    }
    airlock_types::json::parse(text).map_err(|reason| Error::Invalid(format!("{what} {reason}")))
}

fn parse_stored(text: &str) -> Value {
    text.parse().expect("it was checked when it was written")
}
