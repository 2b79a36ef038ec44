//! What all of a worker's gateways share: where traffic may go, and the ways there.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::http::{HeaderValue, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;
use url::Url;

use crate::authority::Authority;
use crate::{Allowlist, Outbound};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A private package registry, with the operator's login for it.
#[derive(Debug, Clone)]
pub struct Registry {
    url: Url,
    authorization: HeaderValue,
}

impl Registry {
    /// Without a user, `secret` is a bearer token.
    pub fn new(url: Url, user: Option<&str>, secret: &str) -> Result<Self> {
        let mut authorization = HeaderValue::try_from(match user {
            Some(user) => format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{secret}"))
            ),
            None => format!("Bearer {secret}"),
        })?;
        authorization.set_sensitive(true);
        Ok(Self { url, authorization })
    }

    fn covers(&self, url: &Url) -> bool {
        let rest = url
            .path()
            .strip_prefix(self.url.path().trim_end_matches('/'));
        let climbs = |rest: &str| {
            percent_encoding::percent_decode_str(rest)
                .decode_utf8_lossy()
                .contains("..")
        };
        url.origin() == self.url.origin()
            && rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !climbs(rest))
    }
}

pub struct Egress {
    routes: Routes,
    registries: Vec<Registry>,
    pub(crate) authority: Authority,
    /// Reaches only addresses that the allowlist admits.
    pub(crate) guarded: reqwest::Client,
    /// For the model, whose address is the operator's choice.
    pub(crate) direct: reqwest::Client,
}

pub enum NoWay {
    Blocked,
    Unreachable(anyhow::Error),
}

impl Egress {
    pub fn new(
        mut allowlist: Allowlist,
        registries: Vec<Registry>,
        outbound: Outbound,
    ) -> Result<Self> {
        registries
            .iter()
            .for_each(|registry| allowlist.add(&registry.url));
        let hosts = registries
            .iter()
            .filter_map(|registry| registry.url.host_str())
            .map(|host| host.trim_matches(['[', ']']).into());
        let client = || anyhow::Ok(outbound.client()?.redirect(Policy::none()).no_gzip());
        let routes = Routes(Arc::new((allowlist, outbound.clone())));
        Ok(Self {
            authority: Authority::new(hosts.collect())?,
            guarded: client()?.dns_resolver(Arc::new(routes.clone())).build()?,
            direct: client()?.build()?,
            routes,
            registries,
        })
    }

    /// All that a sandbox must trust, as PEM.
    pub fn certificates(&self) -> String {
        let system = rustls_native_certs::load_native_certs().certs;
        let system = pem::encode_many(&Vec::from_iter(
            system
                .iter()
                .map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())),
        ));
        [
            &system,
            &*self.routes.0.1.extra_certificates,
            &self.authority.pem,
        ]
        .join("\n")
    }

    pub(crate) fn login_for(&self, url: &Url) -> Option<&HeaderValue> {
        let covering = self
            .registries
            .iter()
            .filter(|registry| registry.covers(url));
        covering
            .max_by_key(|registry| registry.url.path().len())
            .map(|registry| &registry.authorization)
    }

    pub(crate) fn has_login_at(&self, url: &Url) -> bool {
        self.registries
            .iter()
            .any(|registry| registry.url.origin() == url.origin())
    }

    pub(crate) async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>, NoWay> {
        self.routes.check(url).await
    }

    pub(crate) async fn connect(&self, url: &Url) -> Result<TcpStream, NoWay> {
        let (addresses, uri) = (self.check(url).await?, origin(url));
        let connect = async {
            let Some(proxy) = self.routes.0.1.proxy_for(&uri) else {
                return Ok(TcpStream::connect(&*addresses).await?);
            };
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(tunnel
                .call(uri)
                .await
                .map_err(|error| anyhow!("HTTPS_PROXY: {error}"))?
                .into_inner())
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect)
            .await
            .unwrap_or_else(|late| Err(late.into()))
            .map_err(NoWay::Unreachable)
    }
}

/// A client for one request to `url`, which follows no redirect. It reaches an address inside the
/// network only if `may_be_private`, and a cloud's metadata service never by a name.
pub async fn client_for(
    url: &Url,
    may_be_private: bool,
    outbound: &Outbound,
) -> Result<reqwest::Client, NoWay> {
    let routes = Routes(Arc::new((
        Allowlist::of(url, may_be_private),
        outbound.clone(),
    )));
    routes.check(url).await?;
    let build = || {
        anyhow::Ok(
            outbound
                .client()?
                .redirect(Policy::none())
                .no_gzip()
                .dns_resolver(Arc::new(routes))
                .build()?,
        )
    };
    build().map_err(NoWay::Unreachable)
}

fn origin(url: &Url) -> Uri {
    url.origin()
        .ascii_serialization()
        .parse()
        .unwrap_or_default()
}

#[derive(Clone)]
struct Routes(Arc<(Allowlist, Outbound)>);

impl Routes {
    /// The addresses that may be used. A name that is not listed is not even looked up, as that
    /// would carry data out.
    async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>, NoWay> {
        let (host, port) = url
            .host_str()
            .zip(url.port_or_known_default())
            .ok_or(NoWay::Blocked)?;
        if !self.0.0.lists(host, port) {
            return Err(NoWay::Blocked);
        }
        match self.addresses(host, port).await {
            // Behind a proxy, often only the proxy can look names up.
            Err(NoWay::Unreachable(_)) if self.0.1.proxy_for(&origin(url)).is_some() => {
                Ok(Vec::new())
            }
            found => found,
        }
    }

    async fn addresses(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, NoWay> {
        let found = lookup_host((host.trim_matches(['[', ']']), port))
            .await
            .map_err(|error| NoWay::Unreachable(error.into()))?;
        let admitted = Vec::from_iter(found.filter(|address| self.0.0.admits(host, address.ip())));
        if admitted.is_empty() {
            Err(NoWay::Blocked)
        } else {
            Ok(admitted)
        }
    }
}

/// The client looks a name up again, and the answer may have changed since it was checked.
impl Resolve for Routes {
    fn resolve(&self, name: Name) -> Resolving {
        let routes = self.clone();
        Box::pin(async move {
            let addresses = match routes.0.1.is_a_proxy(name.as_str()) {
                true => lookup_host((name.as_str(), 0)).await?.collect(),
                false => routes
                    .addresses(name.as_str(), 0)
                    .await
                    .map_err(|_| "it has no address that is allowed")?,
            };
            Ok(Box::new(addresses.into_iter()) as _)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_covers_only_what_is_below_its_url() {
        let registry =
            Registry::new("https://corp.example/npm/".parse().unwrap(), None, "t").unwrap();
        let covers = |url: &str| registry.covers(&url.parse().unwrap());
        assert!(
            covers("https://corp.example/npm/@a%2fb") && covers("https://corp.example:443/npm")
        );
        let others = [
            "/npm-admin",
            "/npm/../admin",
            "/npm/..%2fadmin",
            "/npm/%2e%2e/admin",
            ":8443/npm/a",
            ".evil/npm/a",
        ];
        assert_eq!(
            others
                .iter()
                .find(|rest| covers(&format!("https://corp.example{rest}"))),
            None
        );
        assert!(!covers("http://corp.example/npm/a"));
    }
}
