//! A stand-in for E2B, whose sandboxes are bubblewrap processes that last, as E2B's machines do.
//! They share the loopback interface with the other stand-ins, so rules for egress are recorded
//! and not enforced.

mod control;
mod daemon;
mod sandbox;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::Loopback;
use sandbox::Sandbox;

/// The only key that the stand-in accepts.
pub const E2B_KEY: &str = "e2b_0123456789abcdef0123456789abcdef01234567";

type Shared = Arc<Mutex<Cloud>>;

/// What the stand-in holds. Tests set it up and look into it.
#[derive(Default)]
pub struct Cloud {
    /// Folders that each sandbox mounts, and has on `PATH` with their `bin` and
    /// `node_modules/.bin`.
    pub toolchains: Vec<PathBuf>,
    /// Variables that every sandbox has, as if its image set them.
    pub variables: Vec<(String, String)>,
    /// The templates besides `base` and the three CLIs', with the home folder that each starts
    /// from.
    pub templates: BTreeMap<String, PathBuf>,
    /// While this is set, every request for a sandbox gets 429.
    pub is_full: bool,
    /// This many of the next requests to a sandbox get 502, as in an outage of E2B's edge.
    pub bad_gateways: usize,
    /// The longest lifetime that the team's plan allows.
    pub plan_seconds: Option<u64>,
    /// The stream of a command with this text is cut once it has begun.
    pub cut: Option<&'static str>,
    /// The request for each sandbox that was ever made, with its `id`.
    pub created: Vec<Value>,
    /// With its sandbox's ID: each request to start a process, and each change of the network.
    pub heard: Vec<(String, Value)>,
    running: BTreeMap<String, Arc<Sandbox>>,
    builds: BTreeMap<String, Build>,
}

/// How far the build of a template has come.
enum Build {
    Running,
    /// The sandbox is kept, since its home folder is the template.
    Ready {
        _sandbox: Arc<Sandbox>,
    },
    Failed(String),
}

impl Cloud {
    /// Counts the sandboxes that are open.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Ends every sandbox, as if its lifetime were over.
    pub fn expire_all(&mut self) {
        for sandbox in std::mem::take(&mut self.running).values() {
            sandbox.kill();
        }
    }

    fn expire_overdue(&mut self) {
        let now = chrono::Utc::now();
        let overdue = self
            .running
            .extract_if(.., |_, sandbox| *sandbox.end_at.lock() < now);
        for (_, sandbox) in overdue {
            sandbox.kill();
        }
    }
}

/// A running stand-in. Dropping it ends its sandboxes.
pub struct E2bStandIn {
    server: Loopback,
    cloud: Shared,
}

impl E2bStandIn {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let cloud = Shared::default();
        let watched = Arc::downgrade(&cloud);
        std::thread::spawn(move || {
            while let Some(cloud) = watched.upgrade() {
                cloud.lock().expire_overdue();
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        Self {
            server: Loopback::serve(|_| {
                control::router()
                    .fallback(daemon::respond)
                    .with_state(cloud.clone())
            }),
            cloud,
        }
    }

    /// Gives the URL for both `E2B_API_URL` and `E2B_SANDBOX_URL`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Locks what it holds. No request is answered meanwhile.
    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock()
    }
}

impl Drop for E2bStandIn {
    fn drop(&mut self) {
        self.cloud().expire_all();
    }
}
