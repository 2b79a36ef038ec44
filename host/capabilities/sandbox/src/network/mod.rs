//! How sandboxes reach the outside, which is all that differs between backends in this crate.

mod e2b;
mod local;

use std::sync::Arc;

use airlock_gateway::{Gateway, ModelRoute};
use airlock_machines::Machine;
use airlock_protocol::AuditEntry;
use airlock_types::CallError;
use async_trait::async_trait;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use crate::agent::{AgentSettings, Provider, Route};

pub use e2b::{E2bNetwork, KeyHolders};
pub use local::LocalNetwork;

/// The way from one backend's sandboxes to the allowed hosts and to the agent's model.
#[async_trait]
pub trait Network: Send + Sync {
    /// Makes the gateway for one job, or gives `None` if the machines cannot reach one.
    fn gateway(&self, author: JobAuthor) -> Result<Option<Arc<Gateway>>, CallError>;

    /// Says how the real key is kept from the agent, for `airlock doctor`.
    fn describe_route(&self) -> Result<&'static str, String>;

    /// Tells whether the real key is held by a proxy in a sandbox of its own.
    fn has_credential_proxy(&self) -> bool;

    /// Refuses a plugin whose sandbox would be given the real key, unless the operator allows that.
    fn check_key_holder(&self, entry: &AuditEntry) -> Result<(), CallError>;

    /// Opens the way to the model for one agent. The caller must close it.
    async fn open_route(
        &self,
        request: RouteRequest<'_>,
        cancelled: &CancellationToken,
    ) -> Result<Route, CallError>;

    /// Lets a machine reach the host of `url` besides the allowed ones.
    async fn allow_model(&self, machine: &dyn Machine, url: &str) -> Result<(), CallError>;

    /// Takes back what [`allow_model`](Self::allow_model) allowed.
    async fn forbid_model(&self, machine: &dyn Machine) -> Result<(), CallError>;
}

/// Who wrote a job, and so what its gateway may lend it.
pub enum JobAuthor {
    /// A plugin's command is lent nothing.
    Plugin,
    /// The host's own command is lent the registries' logins, and perhaps a route to the model.
    Host { model: Option<Arc<ModelRoute>> },
}

/// What one agent needs of its route.
pub struct RouteRequest<'a> {
    pub settings: &'a AgentSettings,
    pub provider: &'a Provider,
    pub real_key: SecretString,
    pub budget_usd: f64,
}
