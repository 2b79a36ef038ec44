//! How this host reaches the internet.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use axum::http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::redirect::Policy;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// The operator's proxies and certificates. A proxy's URL is a secret, as it may hold a password.
#[derive(Debug, Clone, Default)]
pub struct Outbound {
    /// The proxy for `https` URLs.
    pub https_proxy: Option<SecretString>,
    /// The proxy for `http` URLs.
    pub http_proxy: Option<SecretString>,
    /// The hosts that are reached without a proxy, as `NO_PROXY` lists them.
    pub no_proxy: String,
    /// Certificates that are trusted beside the system's, as PEM.
    pub extra_certificates: Arc<str>,
}

impl Outbound {
    /// Fails, by the setting's name, if a proxy or the certificates cannot be used.
    pub fn check(&self) -> Result<()> {
        let certificates = self.parse_certificates().unwrap_or_default();
        ensure!(
            self.extra_certificates.is_empty() || !certificates.is_empty(),
            "AIRLOCK_EXTRA_CA_CERTS holds no PEM certificate"
        );
        let _builder = self.client()?;
        Ok(())
    }

    /// Adds certificates, in PEM, to those that are trusted.
    #[must_use]
    pub fn also_trusting(self, certificates: &str) -> Self {
        Self {
            extra_certificates: format!("{}\n{certificates}", self.extra_certificates).into(),
            ..self
        }
    }

    /// Bypasses the proxies for services on this machine, so that their secrets stay on it.
    #[must_use]
    pub fn except_loopback(self) -> Self {
        Self {
            no_proxy: format!("localhost,127.0.0.0/8,::1,{}", self.no_proxy),
            ..self
        }
    }

    /// Begins a client with these proxies and certificates. It ignores the environment's proxies.
    pub fn client(&self) -> Result<ClientBuilder> {
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .user_agent(concat!("airlock/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_certs_merge(self.parse_certificates()?);
        let exceptions = NoProxy::from_string(&self.no_proxy);
        // The library's errors are left out, as they may repeat the URL.
        if let Some(url) = &self.https_proxy {
            let proxy = Proxy::https(url.expose_secret())
                .map_err(|_| anyhow!("HTTPS_PROXY is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(exceptions.clone()));
        }
        if let Some(url) = &self.http_proxy {
            let proxy =
                Proxy::http(url.expose_secret()).map_err(|_| anyhow!("HTTP_PROXY is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(exceptions));
        }
        Ok(builder)
    }

    /// Begins a client that hands each response on as it came: not followed, and not unpacked.
    pub(crate) fn relaying_client(&self) -> Result<ClientBuilder> {
        Ok(self.client()?.redirect(Policy::none()).no_gzip())
    }

    /// Gives the proxies as environment variables, for a program that has the host's own network.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        if let Some(url) = &self.https_proxy {
            variables.push(("https_proxy".into(), url.expose_secret().into()));
        }
        if let Some(url) = &self.http_proxy {
            variables.push(("http_proxy".into(), url.expose_secret().into()));
        }
        variables.push(("no_proxy".into(), self.no_proxy.clone()));
        variables
    }

    /// Finds the proxy that leads to `url`, if any does.
    pub(crate) fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        let matcher = Matcher::builder()
            .https(url_or_empty(&self.https_proxy))
            .http(url_or_empty(&self.http_proxy))
            .no(&self.no_proxy)
            .build();
        matcher.intercept(&origin_of(url))
    }

    /// Tells whether one of the proxies runs on `host`.
    pub(crate) fn is_a_proxy(&self, host: &str) -> bool {
        let runs_there = |proxy| {
            let uri = url_or_empty(proxy).parse::<Uri>();
            uri.is_ok_and(|uri| uri.host() == Some(host))
        };
        runs_there(&self.https_proxy) || runs_there(&self.http_proxy)
    }

    fn parse_certificates(&self) -> reqwest::Result<Vec<Certificate>> {
        Certificate::from_pem_bundle(self.extra_certificates.as_bytes())
    }
}

fn url_or_empty(proxy: &Option<SecretString>) -> &str {
    proxy.as_ref().map_or("", ExposeSecret::expose_secret)
}

/// Gives the scheme, host and port of `url`, in the type that `hyper` takes.
pub fn origin_of(url: &Url) -> Uri {
    let origin = url.origin().ascii_serialization();
    origin.parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_https_proxy(url: &str) -> Outbound {
        Outbound {
            https_proxy: Some(url.into()),
            no_proxy: "inside.example".into(),
            ..Outbound::default()
        }
    }

    #[test]
    fn a_proxy_serves_its_scheme_but_for_the_exceptions() {
        let outbound = with_https_proxy("http://proxy.example:3128");
        let is_proxied = |url: &str| outbound.proxy_for(&url.parse().unwrap()).is_some();
        assert!(is_proxied("https://outside.example/"));
        assert!(!is_proxied("http://outside.example/"));
        assert!(!is_proxied("https://inside.example/"));
    }

    #[test]
    fn a_proxy_is_known_by_its_host() {
        let outbound = with_https_proxy("http://me:secret@proxy.example:3128");
        assert!(outbound.is_a_proxy("proxy.example"));
        assert!(!outbound.is_a_proxy("other.example"));
    }

    #[test]
    fn a_bad_proxy_is_refused_without_its_url() {
        let refusal = with_https_proxy("http://me:secret@[").check().unwrap_err();
        assert_eq!(format!("{refusal:#}"), "HTTPS_PROXY is not a URL");
    }

    #[test]
    fn extra_certificates_must_be_pem() {
        let outbound = Outbound {
            extra_certificates: "text".into(),
            ..Outbound::default()
        };
        let refusal = outbound.check().unwrap_err().to_string();
        assert_eq!(refusal, "AIRLOCK_EXTRA_CA_CERTS holds no PEM certificate");
    }

    #[test]
    fn loopback_can_be_excepted_beside_the_operators_hosts() {
        let outbound = with_https_proxy("http://proxy.example:3128").except_loopback();
        for url in [
            "https://127.0.0.1:8200",
            "https://localhost",
            "https://inside.example",
        ] {
            assert!(outbound.proxy_for(&url.parse().unwrap()).is_none(), "{url}");
        }
    }
}
