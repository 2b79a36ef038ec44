use std::time::Duration;

use crate::{Error, Result, host, workflow};

/// Starts a capability call through its pair of WIT functions or, natively, in the test harness,
/// which checks its targets as the host would.
macro_rules! start_call {
    ($action:literal, $start:expr, $finish:expr, $request:expr $(, $target:ident: $name:expr)* $(; $more_targets:expr)?) => {{
        let request = $request;
        #[cfg(target_arch = "wasm32")]
        let pending = $crate::Pending::new(($start)(&request), |call| Ok(($finish)(call)?));
        #[cfg(not(target_arch = "wasm32"))]
        let pending = {
            let targets = [$(airlock_policy::Target::$target($name.to_owned())),*].into_iter()$(.chain($more_targets))?;
            $crate::Pending::new($crate::host::start_call($action, serde_json::json!(request), &Vec::from_iter(targets)), $crate::host::finish_call)
        };
        pending
    }};
}
pub(crate) use start_call;

/// A call that is under way. Dropping it cancels the call, and waits until it has stopped.
#[must_use = "dropping a pending call cancels it"]
pub struct Pending<T> {
    /// None once it is collected.
    call: Option<u32>,
    finish: fn(u32) -> Result<T>,
}

/// Stands for a [`Pending`] of any type in [`workflow::wait_any`].
#[derive(Debug, Clone, Copy)]
pub struct Call<'a>(pub(crate) &'a u32);

impl<T> Pending<T> {
    pub(crate) fn new(call: u32, finish: fn(u32) -> Result<T>) -> Self {
        Self {
            call: Some(call),
            finish,
        }
    }

    /// Blocks until the call has ended.
    pub fn wait(mut self) -> Result<T> {
        let call = *self.call().0;
        self.call = None;
        (self.finish)(call)
    }

    /// Like [`wait`](Self::wait), but cancels the call once `limit` has passed.
    pub fn wait_at_most(self, limit: Duration) -> Result<T> {
        let timer = workflow::start_timer(limit);
        if workflow::wait_any([self.call(), timer.call()]) == 0 {
            drop(timer);
            return self.wait();
        }
        timer.wait()?;
        self.cancel();
        self.wait().map_err(|error| match error {
            Error::Cancelled => Error::TimedOut(format!("the call took more than {limit:?}")),
            other => other,
        })
    }

    /// Asks the call to stop. It may still succeed, so [`wait`](Self::wait) tells how it ended.
    pub fn cancel(&self) {
        host::cancel(*self.call().0);
    }

    /// For [`workflow::wait_any`].
    pub fn call(&self) -> Call<'_> {
        Call(
            self.call
                .as_ref()
                .expect("only `wait` collects a call, and it consumes it"),
        )
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(call) = self.call {
            host::discard(call);
        }
    }
}
