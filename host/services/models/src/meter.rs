//! What an agent has spent, and whether it may spend more.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::usage::Usage;
use crate::{Price, Tokens};

/// The budget can be passed by what this many replies cost.
const MAX_OPEN_REQUESTS: usize = 4;

/// Adds up the cost of one agent's requests, and refuses more once its budget is spent.
pub struct Meter {
    budget_usd: f64,
    /// Includes an estimate for each open request.
    spent_usd: Mutex<f64>,
    places: Arc<Semaphore>,
    /// Fires when a request is refused.
    pub exhausted: CancellationToken,
}

impl Meter {
    /// Starts at nothing spent.
    pub fn new(budget_usd: f64) -> Arc<Self> {
        Arc::new(Self {
            budget_usd,
            spent_usd: Mutex::new(0.0),
            places: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)),
            exhausted: CancellationToken::new(),
        })
    }

    /// Gives what was spent, to a millionth of a dollar. It waits for open requests to end.
    pub async fn total_usd(&self) -> f64 {
        let _all_places = self.places.acquire_many(MAX_OPEN_REQUESTS as u32).await;
        let millionths = (*self.spent_usd.lock() * 1e6).round();
        // Taking an estimate back can leave a negative zero.
        millionths.abs() / 1e6
    }

    /// Admits one request, and reserves what its input should cost. It waits while too many are
    /// open, and gives None if the budget is spent.
    pub async fn begin(self: &Arc<Self>, price: Price, sent_bytes: usize) -> Option<Reading> {
        let place = self.places.clone().acquire_owned().await.ok()?;
        let mut spent_usd = self.spent_usd.lock();
        if *spent_usd >= self.budget_usd {
            self.exhausted.cancel();
            return None;
        }
        let reserved_usd = price.of(Tokens::estimate(sent_bytes, 0));
        *spent_usd += reserved_usd;
        Some(Reading {
            meter: self.clone(),
            price,
            is_waived: false,
            reserved_usd,
            usage: Usage::new(sent_bytes),
            _place: place,
        })
    }
}

/// Measures one request. It is charged when dropped, so hanging up on a reply does not make it
/// free.
pub struct Reading {
    meter: Arc<Meter>,
    price: Price,
    is_waived: bool,
    reserved_usd: f64,
    usage: Usage,
    _place: OwnedSemaphorePermit,
}

impl Reading {
    /// Makes the request free, for one that the provider does not bill.
    pub fn waive(&mut self) {
        self.is_waived = true;
    }

    /// Reads the usage from a reply that came in one piece.
    pub fn see_whole(&mut self, body: &[u8]) {
        self.usage.see_json(body);
    }

    /// Reads the usage from the next chunk of a stream of server-sent events.
    pub fn see_events(&mut self, chunk: &[u8]) {
        self.usage.see_events(chunk);
    }

    fn cost_usd(&self) -> f64 {
        if self.is_waived {
            return 0.0;
        }
        self.price.of(self.usage.tokens())
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        let correction_usd = self.cost_usd() - self.reserved_usd;
        *self.meter.spent_usd.lock() += correction_usd;
    }
}

#[cfg(test)]
mod tests;
