//! One plugin's keys, and the limits on them.

use airlock_protocol::AuditEntry;
use airlock_store::{StateWrite, Store, Swap, Written};
use airlock_types::{CallError, PluginName, json};
use serde_json::Value;

use crate::host::wit;

const MAX_KEYS: i64 = 50_000;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 16 << 10;
const MAX_PAGE_ITEMS: u32 = 1000;

pub(crate) struct Keys<'a> {
    pub store: &'a Store,
    pub plugin: &'a PluginName,
}

impl Keys<'_> {
    pub async fn read(&self, key: &str) -> Result<Option<String>, CallError> {
        check_key(key)?;
        self.store
            .state(self.plugin, key)
            .await
            .map_err(CallError::store)
    }

    pub async fn write(&self, entry: wit::Entry) -> Result<(), CallError> {
        let write = self.checked_write(&entry.key, entry.value.as_deref())?;
        let written = self.store.write_state(&write).await;
        self.check_applied(written.map_err(CallError::store)?)
    }

    pub async fn swap(
        &self,
        swap: wit::Swap,
        call: &AuditEntry,
    ) -> Result<wit::Swapped, CallError> {
        let write = self.checked_write(&swap.key, swap.value.as_deref())?;
        let expected = swap
            .expected
            .as_deref()
            .map(|text| parse_value("the expected value", text))
            .transpose()?;
        let is_expected =
            |found: Option<&str>| found.and_then(|text| json::parse(text).ok()) == expected;
        let swapped = self.store.swap_state(&write, call, is_expected).await;
        match swapped.map_err(CallError::store)? {
            Swap::Found(other) => Ok(wit::Swapped::Found(other)),
            Swap::Matched(written) => {
                self.check_applied(written)?;
                Ok(wit::Swapped::Applied)
            }
        }
    }

    /// Gives one page of keys. It ends early rather than pass `max_bytes`, but never holds none.
    pub async fn list(
        &self,
        listing: wit::Listing,
        max_bytes: usize,
    ) -> Result<wit::Page, CallError> {
        let after = listing.after.unwrap_or_default();
        for bound in [&listing.prefix, &after] {
            if !bound.is_empty() {
                check_key(bound)?;
            }
        }
        // One more than a page tells whether there is another.
        let listed =
            self.store
                .list_state(self.plugin, &listing.prefix, &after, MAX_PAGE_ITEMS + 1);
        let found = listed.await.map_err(CallError::store)?;
        let mut items = Vec::new();
        let mut bytes = 0;
        for (key, value) in found {
            bytes += key.len() + value.len();
            let is_full = items.len() == MAX_PAGE_ITEMS as usize || bytes > max_bytes;
            if is_full && !items.is_empty() {
                return Ok(wit::Page { items, more: true });
            }
            items.push(wit::Item { key, value });
        }
        Ok(wit::Page { items, more: false })
    }

    fn checked_write<'a>(
        &'a self,
        key: &'a str,
        value: Option<&'a str>,
    ) -> Result<StateWrite<'a>, CallError> {
        check_key(key)?;
        if let Some(value) = value {
            parse_value("the value", value)?;
        }
        Ok(StateWrite {
            plugin: self.plugin,
            key,
            value,
            max_keys: MAX_KEYS,
        })
    }

    fn check_applied(&self, written: Written) -> Result<(), CallError> {
        match written {
            Written::Applied => Ok(()),
            Written::TooManyKeys => Err(CallError::Invalid(format!(
                "{} has {MAX_KEYS} keys already; remove some",
                self.plugin
            ))),
        }
    }
}

fn check_key(key: &str) -> Result<(), CallError> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control) {
        return Ok(());
    }
    Err(CallError::Invalid(format!(
        "a key must be one line of 1 to {MAX_KEY_BYTES} bytes"
    )))
}

fn parse_value(what: &str, text: &str) -> Result<Value, CallError> {
    if text.len() > MAX_VALUE_BYTES {
        return Err(CallError::Invalid(format!(
            "{what} has {} bytes; the limit is {MAX_VALUE_BYTES}",
            text.len()
        )));
    }
    json::parse(text).map_err(|reason| CallError::Invalid(format!("{what} {reason}")))
}
