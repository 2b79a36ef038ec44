//! Calls that have been started and not yet awaited.

use std::time::Duration;

use crate::raw::CallId;
use crate::{Error, Result, host, workflow};

/// A call that is under way. Dropping it cancels the call, and waits until it has stopped.
#[must_use = "dropping a pending call cancels it"]
pub struct Pending<T> {
    /// None once the call is collected.
    id: Option<CallId>,
    /// Waits for the call, and collects its answer.
    finish: fn(CallId) -> Result<T>,
}

/// Stands for a [`Pending`] of any type in [`workflow::wait_any`].
#[derive(Debug, Clone, Copy)]
pub struct Call<'a>(pub(crate) &'a CallId);

impl<T> Pending<T> {
    pub(crate) fn new(id: CallId, finish: fn(CallId) -> Result<T>) -> Self {
        Self {
            id: Some(id),
            finish,
        }
    }

    /// Blocks until the call has ended, and gives its answer.
    pub fn wait(mut self) -> Result<T> {
        let id = *self.id();
        self.id = None;
        (self.finish)(id)
    }

    /// Waits as [`wait`](Self::wait) does, but cancels the call once `limit` has passed.
    pub fn wait_at_most(self, limit: Duration) -> Result<T> {
        let timer = workflow::start_timer(limit);
        let ended_in_time = workflow::wait_any([self.call(), timer.call()]) == 0;
        if ended_in_time {
            // Cancels the timer.
            drop(timer);
            return self.wait();
        }
        timer.wait()?;
        self.cancel();
        match self.wait() {
            Err(Error::Cancelled) => Err(Error::TimedOut(format!(
                "the call took more than {limit:?}"
            ))),
            answer => answer,
        }
    }

    /// Asks the call to stop. It may still succeed, so [`wait`](Self::wait) tells how it ended.
    pub fn cancel(&self) {
        host::cancel(*self.id());
    }

    /// Refers to this call, for [`workflow::wait_any`].
    pub fn call(&self) -> Call<'_> {
        Call(self.id())
    }

    fn id(&self) -> &CallId {
        self.id
            .as_ref()
            .expect("only `wait` collects a call, and it consumes it")
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            host::discard(id);
        }
    }
}
