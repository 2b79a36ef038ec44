//! The E2B backend. Its sandboxes outlive a worker, and any worker can find one by its ID.

mod api;
mod daemon;
pub mod lock;
mod machine;
mod proxy;
mod template;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use airlock_gateway::Outbound;
use airlock_machines::{Backend, Machine, Purpose, lost};
use airlock_types::CallError;
use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::SecretString;
use url::Url;

use api::Api;
use machine::Remote;

pub use proxy::{Proxy, ProxyRequest};

const BASE_TEMPLATE: &str = "base";

#[derive(Clone)]
pub struct E2bSettings {
    pub api_key: SecretString,
    /// None for E2B's cloud.
    pub domain: Option<String>,
    /// These two take the place of the addresses that follow from the domain.
    pub api_url: Option<Url>,
    pub sandbox_url: Option<Url>,
    /// None is the base image.
    pub agent_template: Option<String>,
    pub proxy_template: Option<String>,
    /// None is the lock that ships with Airlock.
    pub lock_file: Option<PathBuf>,
    pub allowed_hosts: Vec<String>,
    pub max_output_bytes: u64,
    pub outbound: Outbound,
}

pub struct E2b {
    api: Arc<Api>,
    /// So that the jobs of one sandbox take turns.
    in_use: Mutex<HashMap<String, Weak<Remote>>>,
}

impl E2b {
    pub fn new(settings: E2bSettings) -> Self {
        Self {
            api: Arc::new(Api::new(settings)),
            in_use: Mutex::default(),
        }
    }

    /// Lets a sandbox reach one host besides the allowed ones, or none.
    pub async fn allow_also(&self, id: &str, host: Option<&str>) -> Result<(), CallError> {
        self.api
            .confine(
                id,
                &Vec::from_iter(
                    self.api
                        .settings
                        .allowed_hosts
                        .iter()
                        .map(String::as_str)
                        .chain(host),
                ),
            )
            .await
    }

    /// Templates are a feature of the cloud.
    fn template<'a>(&self, chosen: &'a Option<String>) -> Option<&'a str> {
        chosen
            .as_deref()
            .filter(|_| self.api.settings.domain.is_none())
    }
}

#[async_trait]
impl Backend for E2b {
    async fn create(
        &self,
        purpose: Purpose,
        lifetime: Duration,
    ) -> Result<Arc<dyn Machine>, CallError> {
        let settings = &self.api.settings;
        if purpose == Purpose::Trusted {
            return Ok(Arc::new(
                Remote::leased(&self.api, BASE_TEMPLATE, lifetime).await?,
            ));
        }
        let template = self
            .template(&settings.agent_template)
            .unwrap_or(BASE_TEMPLATE);
        Ok(Arc::new(
            Remote::lasting(&self.api, template, lifetime).await?,
        ))
    }

    async fn find(&self, id: &str) -> Result<Arc<dyn Machine>, CallError> {
        if let Some(remote) = self.in_use.lock().get(id).and_then(Weak::upgrade) {
            return Ok(remote);
        }
        let found = Remote::find(&self.api, id)
            .await?
            .ok_or_else(|| lost("it was destroyed, or its lifetime on E2B is over"))?;
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, remote| remote.strong_count() > 0);
        let remote = in_use
            .get(id)
            .and_then(Weak::upgrade)
            .unwrap_or(Arc::new(found));
        in_use.insert(id.to_owned(), Arc::downgrade(&remote));
        Ok(remote)
    }

    fn is_local(&self) -> bool {
        false
    }

    async fn diagnose(&self) -> Result<String, String> {
        self.api
            .check_key()
            .await
            .map_err(|error| error.to_string())?;
        let template = self
            .template(&self.api.settings.agent_template)
            .unwrap_or(BASE_TEMPLATE);
        Ok(format!(
            "E2B at {}, with the template `{template}`",
            self.api.url
        ))
    }
}
