//! Hosts that several tests use at once.

use std::ops::Deref;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::Host;

/// A `dev` host with the scripted plugin.
pub static SCRIPTED_HOST: SharedHost = SharedHost::new(|| Host::new().scripted());

/// A `dev` host with the scripted plugin and the shared graph.
pub static GRAPH_HOST: SharedHost = SharedHost::new(|| Host::new().with_graph().scripted());

/// A server on Postgres that needs a login. It has no plugin and no worker.
pub static PRODUCTION_HOST: SharedHost =
    SharedHost::new(|| Host::new().in_production("serve").started());

/// Kills a process and removes its folder once standard input closes, which it does when the test
/// process ends in any way.
const TETHER: &str = r#"read -r _; kill -KILL "$1"; rm -rf "$2""#;

/// A host that starts when a test first asks for it, and dies with the test process.
///
/// A test that uses one may look only at what it made itself. One that counts the probe's effects,
/// lists all runs or changes a plugin that others use needs a host of its own.
pub struct SharedHost {
    start: fn() -> Host,
    started: OnceLock<TetheredHost>,
}

struct TetheredHost {
    host: Host,
    _tether: Child,
}

/// One test's use of a shared host. Dropping it checks the host's log.
pub struct HostInUse<'a>(&'a Host);

impl SharedHost {
    /// Describes a shared host by the function that starts it.
    pub const fn new(start: fn() -> Host) -> Self {
        Self {
            start,
            started: OnceLock::new(),
        }
    }

    /// Gives the host, after starting it if no test has yet.
    pub fn get(&self) -> HostInUse<'_> {
        let started = self.started.get_or_init(|| tether((self.start)()));
        HostInUse(&started.host)
    }
}

fn tether(host: Host) -> TetheredHost {
    let shell = Command::new("sh")
        .args(["-c", TETHER, "tether", &host.process_id()])
        .arg(host.folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    TetheredHost {
        host,
        _tether: shell,
    }
}

impl Deref for HostInUse<'_> {
    type Target = Host;

    fn deref(&self) -> &Host {
        self.0
    }
}

impl Drop for HostInUse<'_> {
    fn drop(&mut self) {
        self.0.check_log();
    }
}
