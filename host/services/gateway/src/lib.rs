//! A sandbox's only way out. Each sandboxed command has a [`Gateway`] of its own, which holds the
//! credentials that the command may use and not see, and which ends with it.
//!
//! A gateway is an HTTP proxy to the hosts of an [`Allowlist`]. For an agent it also plays the
//! model's API, through a [`ModelRoute`]. All of a worker's gateways share one [`Egress`].

mod addresses;
mod allowlist;
mod audit;
mod authority;
mod confine;
mod egress;
mod fetch;
mod lookups;
mod model;
mod outbound;
mod proxy;
mod refusal;
mod registry;
mod routes;
mod server;

pub use allowlist::{Allowlist, PUBLIC_REGISTRIES};
pub use audit::CONNECT_ACTION;
pub use egress::Egress;
pub use model::{ModelRoute, Upstream, Wire};
pub use outbound::Outbound;
pub use registry::Registry;
pub use routes::{NoWay, client_for};
pub use server::{Gateway, Logins};

/// Where a command finds its gateway, inside the sandbox's own network.
pub const ADDRESS: &str = "127.0.0.1:8118";
