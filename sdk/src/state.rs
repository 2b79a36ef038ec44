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
use crate::host::{finish_call, start_call};
use crate::{Grant, Result, raw};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const READ: Action = Action::new("state", "read", Power::Read);
    pub const WRITE: Action = Action::new("state", "write", Power::Exchange);
    pub const COMPARE_AND_SET: Action = Action::new("state", "compare_and_set", Power::Exchange);
    pub const LIST: Action = Action::new("state", "list", Power::Read);

    pub const ALL: &[Action] = &[READ, WRITE, COMPARE_AND_SET, LIST];
}

/// Lets a phase call [`get`].
pub const READ: Grant = Grant::of(action::READ);
/// Lets a phase call [`put`] and [`remove`].
pub const WRITE: Grant = Grant::of(action::WRITE);
/// Lets a phase call [`compare_and_set`].
pub const COMPARE_AND_SET: Grant = Grant::of(action::COMPARE_AND_SET);
/// Lets a phase call [`list`].
pub const LIST: Grant = Grant::of(action::LIST);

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
    let call = start_call(action::READ, wit::start_read, key, &[]);
    let stored = finish_call(wit::finish_read, call)?;
    stored.as_deref().map(parse).transpose()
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
    let call = start_call(
        action::COMPARE_AND_SET,
        wit::start_compare_and_set,
        &swap,
        &[],
    );
    match finish_call(wit::finish_compare_and_set, call)? {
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
    let call = start_call(action::LIST, wit::start_list, &listing, &[]);
    let page = finish_call(wit::finish_list, call)?;
    let next = match page.items.last() {
        Some(last) if page.more => Some(last.key.clone()),
        _ => None,
    };
    let mut values = BTreeMap::new();
    for item in page.items {
        values.insert(item.key, parse(&item.value)?);
    }
    Ok(Page { values, next })
}

fn write(entry: Entry) -> Result<()> {
    let call = start_call(action::WRITE, wit::start_write, &entry, &[]);
    finish_call(wit::finish_write, call)
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    raw::parse_once("the stored value", json)
}
