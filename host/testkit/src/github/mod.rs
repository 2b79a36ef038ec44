//! A stand-in for GitHub. It serves real git over HTTP, enforces what a token may do, forks slowly,
//! pages and limits rates. All of its REST traffic is held against GitHub's OpenAPI description.

mod access;
mod checks;
mod description;
mod git;
mod repositories;
mod rest;
mod server;
mod world;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub use world::{Outage, Pull, World};

use crate::Loopback;

/// The personal token of the user `bot`.
pub const GITHUB_TOKEN: &str = "ghp_planted_github_token_0123456789";
/// What every token that an App mints begins with.
pub const MINTED_PREFIX: &str = "ghs_planted_";

/// A running stand-in. Dropping it fails the test if any request or reply broke GitHub's
/// description.
pub struct GitHubStandIn {
    server: Loopback,
    world: Arc<Mutex<World>>,
}

impl GitHubStandIn {
    /// Starts one with no repositories.
    pub fn start() -> Self {
        description::load();
        let world = Arc::new(Mutex::new(World::new()));
        let server = Loopback::serve(|url| {
            world.lock().url = url.to_owned();
            server::router(world.clone())
        });
        Self { server, world }
    }

    /// Gives the URL of its REST API, which lies where GitHub Enterprise Server has it.
    pub fn api_url(&self) -> String {
        format!("{}/api/v3", self.server.url)
    }

    /// Locks what it holds. No request is answered meanwhile.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }
}

impl Drop for GitHubStandIn {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.world().violations);
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "GitHub's description was broken: {violations:#?}"
        );
    }
}
