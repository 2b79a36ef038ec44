//! How this host reaches the internet.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use secrecy::{ExposeSecret, SecretString};

#[derive(Debug, Clone, Default)]
pub struct Outbound {
    /// Their URLs may hold a password.
    pub https_proxy: Option<SecretString>,
    pub http_proxy: Option<SecretString>,
    pub no_proxy: String,
    /// PEM, trusted beside the system's.
    pub extra_certificates: Arc<str>,
}

impl Outbound {
    pub fn check(&self) -> Result<()> {
        let certificates =
            Certificate::from_pem_bundle(self.extra_certificates.as_bytes()).unwrap_or_default();
        ensure!(
            self.extra_certificates.is_empty() || !certificates.is_empty(),
            "AIRLOCK_EXTRA_CA_CERTS holds no PEM certificate"
        );
        self.client().map(drop)
    }

    pub fn client(&self) -> Result<ClientBuilder> {
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .user_agent(concat!("airlock/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(crate::egress::CONNECT_TIMEOUT)
            .tls_certs_merge(Certificate::from_pem_bundle(
                self.extra_certificates.as_bytes(),
            )?);
        let https = self.https_proxy.as_ref().map(|url| {
            Proxy::https(url.expose_secret())
                .ok()
                .context("HTTPS_PROXY is not a URL")
        });
        let http = self.http_proxy.as_ref().map(|url| {
            Proxy::http(url.expose_secret())
                .ok()
                .context("HTTP_PROXY is not a URL")
        });
        for proxy in https.into_iter().chain(http) {
            builder = builder.proxy(proxy?.no_proxy(NoProxy::from_string(&self.no_proxy)));
        }
        Ok(builder)
    }

    /// For a program that the host runs with its own network.
    pub fn variables(&self) -> Vec<(String, String)> {
        let proxies = [
            ("https_proxy", &self.https_proxy),
            ("http_proxy", &self.http_proxy),
        ];
        let set = proxies
            .into_iter()
            .filter_map(|(name, url)| Some((name.into(), url.as_ref()?.expose_secret().into())));
        set.chain([("no_proxy".into(), self.no_proxy.clone())])
            .collect()
    }

    pub(crate) fn proxy_for(&self, uri: &Uri) -> Option<Intercept> {
        let url = |proxy: &Option<SecretString>| {
            proxy
                .as_ref()
                .map_or("", ExposeSecret::expose_secret)
                .to_owned()
        };
        Matcher::builder()
            .https(url(&self.https_proxy))
            .http(url(&self.http_proxy))
            .no(&self.no_proxy)
            .build()
            .intercept(uri)
    }

    pub(crate) fn is_a_proxy(&self, host: &str) -> bool {
        let uris = [&self.https_proxy, &self.http_proxy]
            .into_iter()
            .flatten()
            .filter_map(|url| url.expose_secret().parse::<Uri>().ok());
        uris.into_iter().any(|uri| uri.host() == Some(host))
    }
}
