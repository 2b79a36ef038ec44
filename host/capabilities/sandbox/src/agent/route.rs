//! How an agent reaches its model, and so who holds the real key.

use std::future::pending;
use std::sync::{Arc, Once};

use airlock_e2b::{E2b, Proxy, ProxyRequest};
use airlock_engine::Caller;
use airlock_gateway::{ADDRESS, ModelRoute, Upstream};
use airlock_protocol::AuditEntry;
use airlock_types::{CallError, Digest};
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;

use super::{Endpoint, Provider};
use crate::Sandboxes;

/// For sandboxes that cannot reach the gateway.
#[derive(Clone)]
pub struct Remote {
    pub e2b: Arc<E2b>,
    pub uses_proxy: bool,
    pub key_holders: KeyHolders,
}

/// The plugins whose sandboxes may be given the real key.
#[derive(Clone)]
pub enum KeyHolders {
    /// By digest, as anyone can give a plugin a bundled one's name.
    Bundled(Vec<Digest>),
    Named(Vec<String>),
}

impl KeyHolders {
    fn include(&self, entry: &AuditEntry) -> bool {
        match self {
            Self::Bundled(digests) => digests
                .iter()
                .any(|digest| entry.digest.as_ref() == Some(digest)),
            Self::Named(names) => entry
                .plugin
                .as_ref()
                .is_some_and(|name| names.iter().any(|listed| listed == name.as_str())),
        }
    }
}

/// It must be closed.
pub enum Route {
    Gateway(Arc<ModelRoute>),
    Proxy(Box<Proxy>),
    Direct(Endpoint),
}

impl Sandboxes {
    pub(crate) fn describe_agent(&self) -> Result<String, String> {
        self.agent.key.check(&Provider::of(&self.agent)?)?;
        let how = match &self.remote {
            None => "runs behind the gateway, and never sees the real key",
            Some(Remote {
                uses_proxy: false, ..
            }) => {
                "sees the real key, and has no budget; set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED"
            }
            Some(remote) => remote
                .e2b
                .proxy_lock()
                .map(|_| "runs behind the credential proxy, and never sees the real key")
                .map_err(|error| error.to_string())?,
        };
        Ok(format!("{} {how}", self.agent.cli.name()))
    }

    pub(crate) fn check_key_holder(&self, caller: &Caller<'_>) -> Result<(), CallError> {
        match self.remote.as_ref().is_some_and(|remote| !remote.uses_proxy && !remote.key_holders.include(caller.entry))
        {
            true => Err(CallError::Denied(
                "on E2B this plugin's sandbox would hold the real key; set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED, \
                 or list the plugin in AIRLOCK_SANDBOX_KEY_PLUGINS"
                    .into(),
            )),
            false => Ok(()),
        }
    }

    pub(crate) async fn open_route(
        &self,
        provider: &Provider,
        key: SecretString,
        budget_usd: f64,
        cancelled: &CancellationToken,
    ) -> Result<Route, CallError> {
        let prices = &self.agent.prices;
        let Some(remote) = &self.remote else {
            let upstream = Upstream {
                wire: provider.wire,
                url: provider.url.clone(),
                key,
            };
            return Ok(Route::Gateway(ModelRoute::new(
                &*(self.egress)()?,
                upstream,
                prices.clone(),
                budget_usd,
            )));
        };
        if remote.uses_proxy {
            let request = ProxyRequest {
                provider: &provider.name,
                provider_host: &host_of(&provider.url),
                real_key: &key,
                prices,
                budget_usd,
            };
            return Ok(Route::Proxy(Box::new(
                remote.e2b.start_proxy(request, cancelled).await?,
            )));
        }
        static WARNING: Once = Once::new();
        if self.agent.key.is_long_lived() {
            WARNING.call_once(|| {
                tracing::warn!("a long-lived model key enters a sandbox; set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED or SANDBOX_AGENT_API_KEY_COMMAND")
            });
        }
        Ok(Route::Direct(Endpoint {
            url: provider.url.clone(),
            key: key.expose_secret().to_owned(),
            headers: Vec::new(),
        }))
    }
}

pub fn host_of(url: &str) -> String {
    url::Url::parse(url)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned))
        .unwrap_or_default()
}

impl Route {
    pub fn endpoint(&self) -> Endpoint {
        match self {
            Self::Gateway(route) => Endpoint {
                url: format!("http://{ADDRESS}/v1"),
                key: route.token.clone(),
                headers: Vec::new(),
            },
            Self::Proxy(proxy) => Endpoint {
                url: format!("{}/v1", proxy.origin),
                key: proxy.key.clone(),
                headers: proxy.headers.clone(),
            },
            Self::Direct(endpoint) => endpoint.clone(),
        }
    }

    pub fn for_gateway(&self) -> Option<Arc<ModelRoute>> {
        if let Self::Gateway(route) = self {
            Some(route.clone())
        } else {
            None
        }
    }

    /// Returns once the agent has been refused for its budget, or the route has failed.
    pub async fn watch(&mut self) -> Result<(), CallError> {
        match self {
            Self::Gateway(route) => route.meter.exhausted.cancelled().await,
            Self::Proxy(proxy) => proxy.watch().await?,
            Self::Direct(_) => pending().await,
        }
        Ok(())
    }

    /// Gives what was spent, if that is known, and whether the agent was refused for it.
    pub async fn close(self) -> (Option<f64>, bool) {
        match self {
            Self::Gateway(route) => (
                Some(route.meter.total_usd().await),
                route.meter.exhausted.is_cancelled(),
            ),
            Self::Proxy(mut proxy) => {
                proxy.stop().await;
                (Some(proxy.spent_usd), proxy.is_exhausted)
            }
            Self::Direct(_) => (None, false),
        }
    }
}
