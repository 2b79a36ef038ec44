//! The threads that runs step on.

use anyhow::Result;
use tokio::runtime::{Builder, Handle, Runtime};

/// One thread for each core. Guests yield every millisecond or so, and new work is looked for each
/// time.
pub struct StepPool(Option<Runtime>);

impl StepPool {
    pub fn new() -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .thread_name("airlock-step")
            .enable_all()
            .global_queue_interval(2)
            .event_interval(4)
            .build()?;
        Ok(Self(Some(runtime)))
    }

    pub fn handle(&self) -> &Handle {
        self.0
            .as_ref()
            .expect("the runtime is taken only on drop")
            .handle()
    }
}

impl Drop for StepPool {
    fn drop(&mut self) {
        // A runtime may not be dropped in the usual way from inside another.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
