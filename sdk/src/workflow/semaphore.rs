//! Semaphores, which a first run shares with its children and continuations.

use crate::raw::CallId;
use crate::{Pending, Result, host};

/// A place in a semaphore. Dropping it lets the next caller in.
#[must_use = "dropping a permit gives it back"]
pub struct Permit(CallId);

impl Drop for Permit {
    fn drop(&mut self) {
        host::release(self.0);
    }
}

/// Waits, in order of arrival, until fewer than `permits` callers are ahead. A first run shares
/// each `name`, in snake case, with all its children and continuations.
pub fn acquire(name: &str, permits: u32) -> Result<Permit> {
    start_acquire(name, permits).wait()
}

/// Joins the queue as [`acquire`] does, to be awaited later.
pub fn start_acquire(name: &str, permits: u32) -> Pending<Permit> {
    let call = host::start_acquire(name, permits);
    Pending::new(call, |call| {
        host::finish_acquire(call)?;
        Ok(Permit(call))
    })
}
