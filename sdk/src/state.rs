//! Small values that all runs of this plugin share, such as what it has already reported.
//!
//! Runs can overlap, so a [`get`] and a [`put`] do not make something happen only once. Claim the
//! key with [`compare_and_set`] instead, which only one run can do:
//!
//! ```no_run
//! # use airlock_sdk::state::{self, Swap};
//! if state::compare_and_set("CVE-2024-6221", None, Some(&true))? == Swap::Applied {
//!     // No other run gets here for this key.
//! }
//! # Ok::<(), airlock_sdk::Error>(())
//! ```

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::airlock::state1_1_0::state as wit;
pub use crate::bindings::airlock::state1_1_0::state::Entry;
use crate::pending::start_call;
use crate::{Grant, Pending, Result, raw};

/// Lets a phase call [`get`].
pub const READ: Grant = Grant::plain("state", "read");
/// Lets a phase call [`put`] and [`remove`].
pub const WRITE: Grant = Grant::plain("state", "write");
/// Lets a phase call [`compare_and_set`].
pub const COMPARE_AND_SET: Grant = Grant::plain("state", "compare_and_set");
/// Lets a phase call [`list`].
pub const LIST: Grant = Grant::plain("state", "list");

/// What became of a [`compare_and_set`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum Swap<T> {
    /// The key held what was expected, and has been written.
    Applied,
    /// Nothing was written, as the key holds this instead.
    Found(Option<T>),
}

/// Some of the keys that [`list`] was asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<T> {
    /// The values, by key.
    pub values: BTreeMap<String, T>,
    /// What to pass as `after` for the next page, if there is one.
    pub next: Option<String>,
}

/// Gives what was last put under `key`.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    let read: Pending<Option<String>> = start_call!(
        "state.read",
        |key: &&str| wit::start_read(key),
        wit::finish_read,
        key
    );
    read.wait()?.as_deref().map(parse).transpose()
}

/// Stores a value of up to 16 KB under a key of up to 512 bytes.
pub fn put(key: &str, value: &impl Serialize) -> Result<()> {
    write(Entry {
        key: key.to_owned(),
        value: Some(serde_json::to_string(value)?),
    })
}

/// Removes a key, which need not be there.
pub fn remove(key: &str) -> Result<()> {
    write(Entry {
        key: key.to_owned(),
        value: None,
    })
}

/// Sets `key` to `value` if it holds `expected`, as one step that no other run can come between.
///
/// For both, None stands for a key that is absent. The two are compared as JSON.
pub fn compare_and_set<T: Serialize + DeserializeOwned>(
    key: &str,
    expected: Option<&T>,
    value: Option<&T>,
) -> Result<Swap<T>> {
    let swap = wit::Swap {
        key: key.to_owned(),
        expected: expected.map(serde_json::to_string).transpose()?,
        value: value.map(serde_json::to_string).transpose()?,
    };
    let swapped: Pending<wit::Swapped> = start_call!(
        "state.compare_and_set",
        wit::start_compare_and_set,
        wit::finish_compare_and_set,
        swap
    );
    match swapped.wait()? {
        wit::Swapped::Applied => Ok(Swap::Applied),
        wit::Swapped::Found(other) => Ok(Swap::Found(other.as_deref().map(parse).transpose()?)),
    }
}

/// Gives up to 1,000 of the keys that start with `prefix`, in order, from the one after `after`.
pub fn list<T: DeserializeOwned>(prefix: &str, after: Option<&str>) -> Result<Page<T>> {
    let listing = wit::Listing {
        prefix: prefix.to_owned(),
        after: after.map(str::to_owned),
    };
    let listed: Pending<wit::Page> =
        start_call!("state.list", wit::start_list, wit::finish_list, listing);
    let wit::Page { items, more } = listed.wait()?;
    let next = items.last().filter(|_| more).map(|last| last.key.clone());
    let mut values = BTreeMap::new();
    for wit::Item { key, value } in items {
        values.insert(key, parse(&value)?);
    }
    Ok(Page { values, next })
}

fn write(entry: Entry) -> Result<()> {
    start_call!("state.write", wit::start_write, wit::finish_write, entry).wait()
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    raw::parse("the stored value", json)
}
