//! Small values that all runs of this plugin share, such as what it has already reported.
//!
//! ```no_run
//! # use airlock_sdk::state;
//! if state::get::<bool>("CVE-2024-6221")?.is_none() {
//!     state::put("CVE-2024-6221", &true)?;
//! }
//! # Ok::<(), airlock_sdk::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_arch = "wasm32")]
use crate::bindings::airlock::state::state as wit;
pub use crate::bindings::airlock::state::state::Entry;
use crate::pending::start_call;
use crate::{Grant, Pending, Result, raw};

/// For [`get`].
pub const READ: Grant = Grant::plain("state", "read");
/// For [`put`] and [`remove`].
pub const WRITE: Grant = Grant::plain("state", "write");

/// What was last put under `key`.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    let read: Pending<Option<String>> = start_call!(
        "state.read",
        |key: &&str| wit::start_read(key),
        wit::finish_read,
        key
    );
    read.wait()?
        .map(|json| raw::parse("the stored value", &json))
        .transpose()
}

/// A key has up to 512 bytes, and a value up to 16 KB.
pub fn put(key: &str, value: &impl Serialize) -> Result<()> {
    write(Entry {
        key: key.to_owned(),
        value: Some(serde_json::to_string(value)?),
    })
}

/// It need not be there.
pub fn remove(key: &str) -> Result<()> {
    write(Entry {
        key: key.to_owned(),
        value: None,
    })
}

fn write(entry: Entry) -> Result<()> {
    start_call!("state.write", wit::start_write, wit::finish_write, entry).wait()
}
