//! One sync of a module at a time, as each would delete the other's nodes as stale. The holder counts
//! up a beat in the store. A waiter that sees it stand still takes over, so no two clocks are compared.

use std::time::Duration;

use airlock_protocol::AuditEntry;
use airlock_store::Store;
use airlock_types::CallError;
use tokio::time::{Instant, sleep, timeout_at};

const BEAT: Duration = Duration::from_secs(2);
/// A holder that has not reached the store for this long stops, well before another takes over.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(25);
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct ModuleLock<'a> {
    store: &'a Store,
    name: String,
    holder: String,
}

impl<'a> ModuleLock<'a> {
    pub fn new(store: &'a Store, module: &str, entry: &AuditEntry) -> Self {
        Self {
            store,
            name: format!("cartography:{module}"),
            holder: format!("{}/{}", entry.run_id, entry.call_number),
        }
    }

    /// Whether it had to wait.
    pub async fn acquire(&self, max_wait: Duration) -> Result<bool, CallError> {
        let (began, mut seen) = (Instant::now(), None);
        loop {
            let stale = seen
                .as_ref()
                .filter(|(_, since): &&(_, Instant)| since.elapsed() > TAKE_OVER_AFTER)
                .map(|(lease, _)| lease);
            match self
                .store
                .take_lease(&self.name, &self.holder, stale)
                .await
                .map_err(CallError::store)?
            {
                Some(lease) if lease.holder == self.holder => return Ok(seen.is_some()),
                Some(lease) if seen.as_ref().is_none_or(|(earlier, _)| *earlier != lease) => {
                    seen = Some((lease, Instant::now()))
                }
                _ => {}
            }
            if began.elapsed() > max_wait {
                return Err(CallError::TimedOut(format!(
                    "another sync of this module still ran after {} s (CARTOGRAPHY_MODULE_WAIT_SECONDS)",
                    max_wait.as_secs()
                )));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns once the lock can no longer be relied on.
    pub async fn keep(&self) {
        let mut renewed = Instant::now();
        while renewed.elapsed() < GIVE_UP_AFTER {
            sleep(BEAT).await;
            let asked = Instant::now();
            match timeout_at(
                renewed + GIVE_UP_AFTER,
                self.store.renew_lease(&self.name, &self.holder),
            )
            .await
            {
                Ok(Ok(true)) => renewed = asked,
                Ok(Ok(false)) | Err(_) => return,
                Ok(Err(fault)) => {
                    tracing::warn!("the lock {} could not be renewed: {fault:#}", self.name)
                }
            }
        }
    }

    /// Does nothing if another holds it. If it fails, the next sync waits for the beat to stand still.
    pub async fn release(&self) {
        self.store.end_lease(&self.name, &self.holder).await.ok();
    }
}
