//! Remembers for a moment what names lead to. A package manager opens dozens of connections at
//! once, and name servers drop such bursts, which costs seconds each time.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::net::lookup_host;
use tokio::sync::OnceCell;

const KEPT_FOR: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Lookups(Mutex<HashMap<String, Arc<Lookup>>>);

struct Lookup {
    began: Instant,
    addresses: OnceCell<Vec<IpAddr>>,
}

impl Lookups {
    /// Gives a host's addresses. Those who ask at once share one question, and a failure is not
    /// kept.
    pub async fn of(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let ask = async || {
            Ok(lookup_host((host, 0))
                .await?
                .map(|found| found.ip())
                .collect())
        };
        self.entry(host)
            .addresses
            .get_or_try_init(ask)
            .await
            .cloned()
    }

    fn entry(&self, host: &str) -> Arc<Lookup> {
        let mut lookups = self.0.lock();
        lookups.retain(|_, lookup| lookup.began.elapsed() < KEPT_FOR);
        let begin = || {
            Arc::new(Lookup {
                began: Instant::now(),
                addresses: OnceCell::new(),
            })
        };
        lookups.entry(host.to_owned()).or_insert_with(begin).clone()
    }
}
