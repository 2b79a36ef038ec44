//! Local sandboxes have no network of their own. Each job is given a gateway.

use std::sync::Arc;

use airlock_gateway::{Gateway, Logins, ModelRoute, Upstream};
use airlock_machines::Machine;
use airlock_machines::local::LazyEgress;
use airlock_protocol::AuditEntry;
use airlock_types::CallError;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{JobAuthor, Network, RouteRequest};
use crate::agent::Route;

/// The network of sandboxes on this computer, whose gateway holds every credential.
pub struct LocalNetwork {
    pub egress: LazyEgress,
}

#[async_trait]
impl Network for LocalNetwork {
    fn gateway(&self, author: JobAuthor) -> Result<Option<Arc<Gateway>>, CallError> {
        let egress = (self.egress)()?;
        let gateway = match author {
            JobAuthor::Plugin => Gateway::new(egress, Logins::Withheld, None),
            JobAuthor::Host { model } => Gateway::new(egress, Logins::Lent, model),
        };
        Ok(Some(gateway))
    }

    fn describe_route(&self) -> Result<&'static str, String> {
        Ok("runs behind the gateway, and never sees the real key")
    }

    fn has_credential_proxy(&self) -> bool {
        false
    }

    fn check_key_holder(&self, _entry: &AuditEntry) -> Result<(), CallError> {
        Ok(())
    }

    async fn open_route(
        &self,
        request: RouteRequest<'_>,
        _cancelled: &CancellationToken,
    ) -> Result<Route, CallError> {
        let egress = (self.egress)()?;
        let upstream = Upstream {
            wire: request.provider.wire,
            url: request.provider.url.clone(),
            key: request.real_key,
        };
        let prices = request.settings.prices.clone();
        let route = ModelRoute::new(&egress, upstream, prices, request.budget_usd);
        Ok(Route::Gateway(route))
    }

    /// The route is part of the job's gateway, and ends with it.
    async fn allow_model(&self, _machine: &dyn Machine, _url: &str) -> Result<(), CallError> {
        Ok(())
    }

    async fn forbid_model(&self, _machine: &dyn Machine) -> Result<(), CallError> {
        Ok(())
    }
}
