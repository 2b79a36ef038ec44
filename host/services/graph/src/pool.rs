//! The connections that wait for another query.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::bolt::Connection;

/// A connection is not used after this long. Firewalls and load balancers drop a quiet one without
/// a word, and a query on it would hang.
const MAX_IDLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pool(Mutex<Vec<Idle>>);

struct Idle {
    connection: Connection,
    since: Instant,
}

impl Pool {
    /// Takes the connection that was used last, and closes any that have waited too long.
    pub fn take(&self) -> Option<Connection> {
        let mut waiting = self.0.lock();
        waiting.retain(|idle| idle.since.elapsed() < MAX_IDLE);
        waiting.pop().map(|idle| idle.connection)
    }

    pub fn put(&self, connection: Connection) {
        let since = Instant::now();
        self.0.lock().push(Idle { connection, since });
    }

    /// Closes them all.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
