//! Uses a gateway as a sandboxed command does, with a server on loopback behind it.

mod model;
mod proxy;

use std::net::SocketAddr;

use airlock_testkit::CannedServer;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::{Allowlist, Outbound, Registry};

/// A gateway that listens on a free port.
struct Running {
    gateway: Arc<Gateway>,
    address: SocketAddr,
    serving: AbortOnDropHandle<io::Error>,
}

impl Running {
    async fn start(gateway: Arc<Gateway>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let serving = AbortOnDropHandle::new(tokio::spawn(gateway.clone().serve(listener)));
        Self {
            gateway,
            address,
            serving,
        }
    }
}

fn egress(listed: &[SocketAddr], registries: Vec<Registry>) -> Arc<Egress> {
    let entries: Vec<_> = listed.iter().map(SocketAddr::to_string).collect();
    let allowlist = Allowlist::new(&entries).unwrap();
    Arc::new(Egress::new(allowlist, registries, Outbound::default()).unwrap())
}

/// Gives the reason in a refusal.
async fn reason_of(response: reqwest::Response) -> String {
    let body: serde_json::Value = response.json().await.unwrap();
    let message = body["error"]["message"].as_str().unwrap();
    message.strip_prefix("Airlock's gateway: ").unwrap().into()
}

#[tokio::test]
async fn the_list_of_blocked_hosts_is_bounded() {
    airlock_testkit::use_ring();
    let gateway = Gateway::new(egress(&[], Vec::new()), Logins::Withheld, None);
    for number in 0..100 {
        gateway.blocked.add(format!("host-{number}"));
    }
    let blocked = gateway.blocked_hosts();
    assert_eq!(blocked.len(), MAX_NOTED_HOSTS + 1);
    assert_eq!(blocked.last().unwrap(), "others");
}
