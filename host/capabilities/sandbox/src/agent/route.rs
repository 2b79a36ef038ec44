//! How an agent reaches its model, and so who holds the real key.

use std::future::pending;
use std::sync::Arc;

use airlock_e2b::Proxy;
use airlock_gateway::{ADDRESS, ModelRoute};
use airlock_types::CallError;

use super::Endpoint;

/// One agent's way to its model. It must be [closed](Self::close).
pub enum Route {
    /// The gateway in this process holds the key, and meters what is spent.
    Gateway(Arc<ModelRoute>),
    /// A proxy in another sandbox does both.
    Proxy(Box<Proxy>),
    /// The agent holds the key, and nothing meters it.
    Direct(Endpoint),
}

/// What an agent spent through its route.
pub struct Spend {
    /// `None` if nothing metered it.
    pub usd: Option<f64>,
    /// Whether a request was refused because the budget was used up.
    pub is_exhausted: bool,
}

impl Route {
    /// Gives what the agent is told of its model.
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

    /// Gives the route for the job's gateway to serve, if it is the gateway's.
    pub fn for_gateway(&self) -> Option<Arc<ModelRoute>> {
        match self {
            Self::Gateway(route) => Some(route.clone()),
            Self::Proxy(_) | Self::Direct(_) => None,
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

    /// Ends the route, and gives what was spent through it.
    pub async fn close(self) -> Spend {
        match self {
            Self::Gateway(route) => Spend {
                usd: Some(route.meter.total_usd().await),
                is_exhausted: route.meter.exhausted.is_cancelled(),
            },
            Self::Proxy(mut proxy) => {
                proxy.stop().await;
                Spend {
                    usd: Some(proxy.spent_usd),
                    is_exhausted: proxy.is_exhausted,
                }
            }
            Self::Direct(_) => Spend {
                usd: None,
                is_exhausted: false,
            },
        }
    }
}
