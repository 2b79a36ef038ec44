//! Sandboxes on E2B cannot reach the gateway. E2B's own rules confine them, and the real key is
//! either in a proxy or in the agent's sandbox.

use std::sync::{Arc, Once};

use airlock_e2b::{E2b, ProxyRequest};
use airlock_gateway::Gateway;
use airlock_machines::Machine;
use airlock_protocol::AuditEntry;
use airlock_types::{CallError, Digest};
use async_trait::async_trait;
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{JobAuthor, Network, RouteRequest};
use crate::agent::{Endpoint, Route};

/// The network of sandboxes on E2B.
#[derive(Clone)]
pub struct E2bNetwork {
    pub e2b: Arc<E2b>,
    /// Whether a proxy in another sandbox holds the real key.
    pub uses_proxy: bool,
    pub key_holders: KeyHolders,
}

/// The plugins whose sandboxes may be given the real key.
#[derive(Clone)]
pub enum KeyHolders {
    /// The bundled plugins, by digest, as anyone can give a plugin a bundled one's name.
    Bundled(Vec<Digest>),
    /// Those that the operator has listed.
    Named(Vec<String>),
}

impl KeyHolders {
    fn include(&self, entry: &AuditEntry) -> bool {
        match self {
            Self::Bundled(digests) => entry
                .digest
                .as_ref()
                .is_some_and(|digest| digests.contains(digest)),
            Self::Named(names) => entry
                .plugin
                .as_ref()
                .is_some_and(|plugin| names.iter().any(|name| name == plugin.as_str())),
        }
    }
}

#[async_trait]
impl Network for E2bNetwork {
    fn gateway(&self, _author: JobAuthor) -> Result<Option<Arc<Gateway>>, CallError> {
        Ok(None)
    }

    fn describe_route(&self) -> Result<&'static str, String> {
        if !self.uses_proxy {
            return Ok("sees the real key, and has no budget; \
                       set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED");
        }
        self.e2b.proxy_lock().map_err(|error| error.to_string())?;
        Ok("runs behind the credential proxy, and never sees the real key")
    }

    fn has_credential_proxy(&self) -> bool {
        self.uses_proxy
    }

    fn check_key_holder(&self, entry: &AuditEntry) -> Result<(), CallError> {
        if self.uses_proxy || self.key_holders.include(entry) {
            return Ok(());
        }
        let reason = "on E2B this plugin's sandbox would hold the real key; \
                      set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED, \
                      or list the plugin in AIRLOCK_SANDBOX_KEY_PLUGINS";
        Err(CallError::Denied(reason.into()))
    }

    async fn open_route(
        &self,
        request: RouteRequest<'_>,
        cancelled: &CancellationToken,
    ) -> Result<Route, CallError> {
        let provider = request.provider;
        if self.uses_proxy {
            let proxy_request = ProxyRequest {
                provider: &provider.name,
                provider_host: &host_of(&provider.url),
                real_key: &request.real_key,
                prices: &request.settings.prices,
                budget_usd: request.budget_usd,
            };
            let proxy = self.e2b.start_proxy(proxy_request, cancelled).await?;
            return Ok(Route::Proxy(Box::new(proxy)));
        }
        if request.settings.key.is_long_lived() {
            warn_once_of_long_lived_key();
        }
        Ok(Route::Direct(Endpoint {
            url: provider.url.clone(),
            key: request.real_key.expose_secret().to_owned(),
            headers: Vec::new(),
        }))
    }

    async fn allow_model(&self, machine: &dyn Machine, url: &str) -> Result<(), CallError> {
        self.e2b.allow_also(machine.id(), Some(&host_of(url))).await
    }

    async fn forbid_model(&self, machine: &dyn Machine) -> Result<(), CallError> {
        self.e2b.allow_also(machine.id(), None).await
    }
}

fn warn_once_of_long_lived_key() {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        tracing::warn!(
            "a long-lived model key enters a sandbox; \
             set SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED or SANDBOX_AGENT_API_KEY_COMMAND"
        );
    });
}

fn host_of(url: &str) -> String {
    let Ok(url) = Url::parse(url) else {
        return String::new();
    };
    url.host_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_holder_is_known_by_its_digest_unless_the_operator_names_it() {
        let entry = AuditEntry {
            plugin: Some("fixer".into()),
            digest: Some(Digest("abc".into())),
            ..AuditEntry::outside_a_run("run", &"tester".into(), "", "")
        };
        for (holders, expected) in [
            (KeyHolders::Bundled(vec![Digest("abc".into())]), true),
            (KeyHolders::Bundled(vec![Digest("other".into())]), false),
            (KeyHolders::Named(vec!["fixer".into()]), true),
            (KeyHolders::Named(vec!["other".into()]), false),
        ] {
            assert_eq!(holders.include(&entry), expected);
        }
    }
}
