//! Allows one sync of a module at a time, as each would delete the other's nodes as stale.
//!
//! The holder counts up a beat in the store. A waiter that sees the beat stand still takes over, so
//! no two clocks are compared.

use std::time::Duration;

use airlock_protocol::AuditEntry;
use airlock_store::{Lease, Store};
use airlock_types::CallError;
use tokio::time::{Instant, sleep, timeout_at};

const BEAT: Duration = Duration::from_secs(2);
/// A holder that has not reached the store for this long stops, well before another takes over.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(25);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// One call's claim on a module.
pub struct ModuleLock<'a> {
    store: &'a Store,
    name: String,
    holder: String,
}

/// Whether another held the lock first.
#[derive(Debug, PartialEq, Eq)]
pub enum Acquired {
    AtOnce,
    AfterWaiting,
}

/// Another holder's lease, and since when its beat has stood still.
struct Sighting {
    lease: Lease,
    since: Instant,
}

impl Sighting {
    fn stale_lease(&self) -> Option<&Lease> {
        (self.since.elapsed() > TAKE_OVER_AFTER).then_some(&self.lease)
    }
}

impl<'a> ModuleLock<'a> {
    /// Names the lock and its holder. Nothing is taken yet.
    pub fn new(store: &'a Store, module: &str, entry: &AuditEntry) -> Self {
        Self {
            store,
            name: format!("cartography:{module}"),
            holder: format!("{}/{}", entry.run_id, entry.call_number),
        }
    }

    /// Takes the lock, once it is free or its holder has died.
    pub async fn acquire(&self, max_wait: Duration) -> Result<Acquired, CallError> {
        let began = Instant::now();
        let mut seen: Option<Sighting> = None;
        loop {
            let stale = seen.as_ref().and_then(Sighting::stale_lease);
            let current = self.store.take_lease(&self.name, &self.holder, stale).await;
            if let Some(lease) = current.map_err(CallError::store)? {
                if lease.holder == self.holder {
                    return Ok(match seen {
                        Some(_) => Acquired::AfterWaiting,
                        None => Acquired::AtOnce,
                    });
                }
                if seen.as_ref().is_none_or(|earlier| earlier.lease != lease) {
                    let since = Instant::now();
                    seen = Some(Sighting { lease, since });
                }
            }
            if began.elapsed() > max_wait {
                return Err(CallError::TimedOut(format!(
                    "another sync of this module still ran after {} s \
                     (CARTOGRAPHY_MODULE_WAIT_SECONDS)",
                    max_wait.as_secs()
                )));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the lock again and again, and returns once it can no longer be relied on.
    pub async fn keep(&self) {
        let mut deadline = Instant::now() + GIVE_UP_AFTER;
        while Instant::now() < deadline {
            sleep(BEAT).await;
            let asked = Instant::now();
            let renewing = self.store.renew_lease(&self.name, &self.holder);
            let Ok(is_still_held) = timeout_at(deadline, renewing).await else {
                return;
            };
            match is_still_held {
                Ok(true) => deadline = asked + GIVE_UP_AFTER,
                Ok(false) => return,
                Err(fault) => {
                    tracing::warn!("the lock {} could not be renewed: {fault:#}", self.name);
                }
            }
        }
    }

    /// Gives the lock back, unless another holds it.
    ///
    /// If the store fails, the next sync waits for the beat to stand still.
    pub async fn release(&self) {
        self.store.end_lease(&self.name, &self.holder).await.ok();
    }
}
