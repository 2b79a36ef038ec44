//! Turns a host's name into the addresses that the allowlist admits.

use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::net::lookup_host;
use url::Url;

use crate::addresses::without_brackets;
use crate::allowlist::Reach;
use crate::lookups::Lookups;
use crate::{Allowlist, Outbound};

/// Why a host was not reached.
#[derive(Debug)]
pub enum NoWay {
    /// It is not listed, or has no address that is allowed.
    Blocked,
    /// It is allowed, but cannot be looked up or does not answer.
    Unreachable(anyhow::Error),
}

/// Makes a client for one request to `url`, which follows no redirect. It reaches an address inside
/// the network only if `may_be_private`, and a cloud's metadata service never by a name.
pub async fn client_for(
    url: &Url,
    may_be_private: bool,
    outbound: &Outbound,
) -> Result<reqwest::Client, NoWay> {
    let reach = if may_be_private {
        Reach::MayBePrivate
    } else {
        Reach::PublicOnly
    };
    let routes = Routes::new(Allowlist::of(url, reach), outbound.clone());
    routes.check(url).await?;
    routes.guarded_client().map_err(NoWay::Unreachable)
}

/// An allowlist, with the host's own way to the internet.
#[derive(Clone)]
pub struct Routes {
    allowlist: Arc<Allowlist>,
    pub outbound: Arc<Outbound>,
    lookups: Arc<Lookups>,
}

impl Routes {
    pub fn new(allowlist: Allowlist, outbound: Outbound) -> Self {
        Self {
            allowlist: Arc::new(allowlist),
            outbound: Arc::new(outbound),
            lookups: Arc::default(),
        }
    }

    /// Makes a client that resolves names only to admitted addresses. A URL must still pass
    /// [`Self::check`] first.
    pub fn guarded_client(&self) -> anyhow::Result<reqwest::Client> {
        let builder = self.outbound.relaying_client()?;
        Ok(builder.dns_resolver(Arc::new(self.clone())).build()?)
    }

    /// Gives the addresses at which `url` may be reached. A name that is not listed is not even
    /// looked up, as that would carry data out.
    pub async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>, NoWay> {
        let host = url.host_str().ok_or(NoWay::Blocked)?;
        let port = url.port_or_known_default().ok_or(NoWay::Blocked)?;
        if !self.allowlist.lists(host, port) {
            return Err(NoWay::Blocked);
        }
        match self.admitted_addresses(host, port).await {
            // Behind a proxy, often only the proxy can look names up.
            Err(NoWay::Unreachable(_)) if self.outbound.proxy_for(url).is_some() => Ok(Vec::new()),
            found => found,
        }
    }

    async fn admitted_addresses(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, NoWay> {
        let found = self.lookups.of(without_brackets(host)).await;
        let found = found.map_err(|error| NoWay::Unreachable(error.into()))?;
        let admitted: Vec<_> = found
            .into_iter()
            .filter(|address| self.allowlist.admits(host, *address))
            .map(|address| SocketAddr::new(address, port))
            .collect();
        if admitted.is_empty() {
            return Err(NoWay::Blocked);
        }
        Ok(admitted)
    }
}

impl Resolve for Routes {
    /// Checks the addresses once more. The client looks a name up again, and the answer may have
    /// changed since [`Routes::check`].
    fn resolve(&self, name: Name) -> Resolving {
        let routes = self.clone();
        Box::pin(async move {
            let host = name.as_str();
            let addresses = if routes.outbound.is_a_proxy(host) {
                lookup_host((host, 0)).await?.collect()
            } else {
                let admitted = routes.admitted_addresses(host, 0).await;
                admitted.map_err(|_| "it has no address that is allowed")?
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use airlock_testkit::CannedServer;

    use super::*;

    #[tokio::test]
    async fn a_private_address_is_blocked_by_default() {
        let server = CannedServer::start().await;
        let client = client_for(&server.url.parse().unwrap(), false, &Outbound::default()).await;
        assert!(matches!(client, Err(NoWay::Blocked)));
    }

    #[tokio::test]
    async fn a_client_follows_no_redirect() {
        let server = CannedServer::start().await;
        server.respond(302, &[("location", "/elsewhere")], "");
        let url = server.url.parse().unwrap();
        let client = client_for(&url, true, &Outbound::default()).await.unwrap();
        assert_eq!(client.get(url).send().await.unwrap().status(), 302);
    }
}
