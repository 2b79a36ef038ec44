//! One sync: takes the module's lock, runs the program, and reports how that ended.

use std::time::{Duration, Instant};

use airlock_engine::Caller;
use airlock_types::CallError;
use airlock_types::names::last_bytes;

use crate::host::wit;
use crate::invocation::Invocation;
use crate::lock::{Acquired, ModuleLock};
use crate::process::{self, Exit};
use crate::{Cartography, DAY, SYNC};

/// How much of the program's output a reply holds.
const TAIL_BYTES: usize = 16 << 10;

/// How the program ran.
struct Ran {
    output: process::Output<String>,
    duration: Duration,
}

impl Cartography {
    /// Runs a module, once no other sync of it runs anywhere.
    pub(crate) async fn sync(
        &self,
        sync: wit::Sync,
        caller: &Caller<'_>,
    ) -> Result<wit::Synced, CallError> {
        let invocation = self
            .settings
            .invocation(&sync.run)
            .map_err(CallError::Invalid)?;
        let timeout = Duration::from_secs(sync.timeout_seconds.into()).min(DAY);
        let module = self.settings.registry.selected_by(&sync.run.module);
        let lock = ModuleLock::new(&self.store, module, caller.entry);
        let ran = self.run_locked(&lock, &invocation, timeout, caller).await;
        lock.release().await;
        let Ran { output, duration } = ran?;

        let exit_code = output.exit.code();
        let failure = match output.exit {
            Exit::Code(0) => None,
            _ if caller.cancelled.is_cancelled() => return Err(CallError::Cancelled),
            Exit::Code(code) => Some(format!("it exited with {code}")),
            Exit::Signalled => Some("a signal killed it".into()),
            Exit::Stopped(reason) => Some(reason),
        };
        // Masking comes first, as the cut could leave part of a secret.
        let tail = self.secrets.with(invocation.secrets).mask(&output.tail);
        Ok(wit::Synced {
            failure,
            exit_code,
            duration_seconds: duration.as_millis() as f64 / 1000.0,
            output_tail: last_bytes(&tail, TAIL_BYTES).to_owned(),
        })
    }

    /// Takes the lock, and keeps it while the program runs. Releasing it is left to the caller.
    async fn run_locked(
        &self,
        lock: &ModuleLock<'_>,
        invocation: &Invocation,
        timeout: Duration,
        caller: &Caller<'_>,
    ) -> Result<Ran, CallError> {
        let acquiring = lock.acquire(self.settings.max_wait);
        if caller.unless_cancelled(acquiring).await? == Acquired::AfterWaiting {
            // The wait may have been long enough for the rights to change.
            caller.check(&[SYNC.permission]).await?;
        }
        let began = Instant::now();
        let running = process::run(invocation, reason_to_stop(caller, timeout));
        // Without the lock the program must not go on for a moment, and dropping it kills it.
        let output = tokio::select! {
            output = running => output,
            () = lock.keep() => {
                let reason = "it was stopped, as its lock could not be renewed in the store";
                return Err(CallError::Unavailable(reason.into()));
            }
        };
        Ok(Ran {
            output: output.map_err(|error| CallError::Invalid(format!("{error:#}")))?,
            duration: began.elapsed(),
        })
    }
}

/// Waits until the program has to be stopped, and says why.
async fn reason_to_stop(caller: &Caller<'_>, timeout: Duration) -> String {
    tokio::select! {
        () = caller.cancelled.cancelled() => "it was cancelled".to_owned(),
        () = tokio::time::sleep(timeout) => format!("it timed out after {} s", timeout.as_secs()),
    }
}
