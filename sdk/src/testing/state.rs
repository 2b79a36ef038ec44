//! The harness's own `state` capability, with the host's limits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::state::{Entry, action};
use crate::{Error, Result};

const MAX_KEYS: usize = 50_000;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 16 << 10;

/// What all runs of one test share.
pub struct State {
    /// The plugin's name, for messages.
    plugin: &'static str,
    /// Each value is JSON text, as the plugin wrote it.
    values: BTreeMap<String, String>,
}

impl State {
    pub fn new(plugin: &'static str) -> Self {
        Self {
            plugin,
            values: BTreeMap::new(),
        }
    }

    /// Answers a call, or gives None if its action is another capability's.
    pub fn answer(&mut self, action: &str, request: &Value) -> Option<Result<Value>> {
        if action == action::READ.id() {
            Some(self.read(parse(request)))
        } else if action == action::WRITE.id() {
            Some(self.write(parse(request)))
        } else {
            None
        }
    }

    fn read(&self, key: String) -> Result<Value> {
        check_key(&key)?;
        Ok(json!(self.values.get(&key)))
    }

    pub fn write(&mut self, entry: Entry) -> Result<Value> {
        check_key(&entry.key)?;
        let Some(value) = entry.value else {
            self.values.remove(&entry.key);
            return Ok(Value::Null);
        };
        check_value(&value)?;
        if self.values.len() >= MAX_KEYS && !self.values.contains_key(&entry.key) {
            let plugin = self.plugin;
            return Err(Error::Invalid(format!(
                "{plugin} has {MAX_KEYS} keys already; remove some"
            )));
        }
        self.values.insert(entry.key, value);
        Ok(Value::Null)
    }

    /// Gives all values, by key.
    pub fn to_values(&self) -> BTreeMap<String, Value> {
        let mut values = BTreeMap::new();
        for (key, json) in &self.values {
            let value = json.parse().expect("it was checked when it was written");
            values.insert(key.clone(), value);
        }
        values
    }
}

fn parse<Request: serde::de::DeserializeOwned>(request: &Value) -> Request {
    Request::deserialize(request).expect("the SDK made this request")
}

fn check_key(key: &str) -> Result<()> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a key must be one line of 1 to {MAX_KEY_BYTES} bytes"
    )))
}

fn check_value(json: &str) -> Result<()> {
    let bytes = json.len();
    if bytes > MAX_VALUE_BYTES {
        return Err(Error::Invalid(format!(
            "the value has {bytes} bytes; the limit is {MAX_VALUE_BYTES}"
        )));
    }
    match airlock_types::json::parse(json) {
        Ok(_) => Ok(()),
        Err(reason) => Err(Error::Invalid(format!("the value {reason}"))),
    }
}
