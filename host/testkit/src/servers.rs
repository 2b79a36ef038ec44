use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{eventually, repository};

pub const BOLT_USER: &str = "root";
pub const BOLT_PASSWORD: &str = "test-password";

/// Runs the server until standard input closes, then removes its folder. That also happens for a
/// shared server, which is never dropped, when the test process ends in any way.
const TETHERED: &str =
    r#"folder=$1 signal=$2; shift 2; "$@" & read -r _; kill -$signal $!; wait; rm -rf "$folder""#;

/// A real server on loopback.
pub struct Server {
    pub port: u16,
    shell: Child,
}

/// A program that `make tools` installed.
pub fn tool(name: &str) -> PathBuf {
    let path = repository().join(".tools/bin").join(name);
    assert!(path.exists(), "{name} is missing; run `make test-tools`");
    path
}

/// Below the range that outgoing connections use, so that none takes it before its server does.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        (12_000 + (std::process::id() % 40 * 500 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000)
            as u16
    };
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("the search is endless")
}

impl Server {
    /// One for all tests. Each takes a task queue of its own.
    pub fn temporal() -> &'static Self {
        static SERVER: LazyLock<Server> =
            LazyLock::new(|| Server::start_temporal(free_port(), &[]));
        &SERVER
    }

    /// One that a test can stop, and start again on the same `folder`.
    pub fn own_temporal(port: u16, folder: &std::path::Path) -> Self {
        Self::start_temporal(
            port,
            &[
                "--db-filename",
                &folder.join("temporal.db").to_string_lossy(),
            ],
        )
    }

    fn start_temporal(port: u16, more: &[&str]) -> Self {
        let arguments = [
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ];
        let (server, _) = Self::start("temporal", &[&arguments, more].concat(), port);
        eventually("Temporal is up", || {
            let mut describe = Command::new(tool("temporal"));
            describe.args([
                "operator",
                "namespace",
                "describe",
                "--namespace",
                "default",
                "--address",
                &server.address(),
            ]);
            describe
                .output()
                .ok()
                .filter(|output| output.status.success())
        });
        server
    }

    /// One for all tests. Each uses labels of its own.
    pub fn bolt() -> &'static Self {
        static SERVER: LazyLock<Server> = LazyLock::new(Server::own_bolt);
        &SERVER
    }

    /// For a test that cannot choose its labels.
    pub fn own_bolt() -> Self {
        let port = free_port();
        // The port opens before the database exists.
        Self::logging(
            "bolt-server",
            &[&port.to_string(), &free_port().to_string(), BOLT_PASSWORD],
            port,
            "ArcadeDB Server started",
        )
    }

    /// Returns once its log says `ready`.
    fn logging(program: &str, arguments: &[&str], port: u16, ready: &str) -> Self {
        let (server, log) = Self::start(program, arguments, port);
        eventually(program, || {
            std::fs::read_to_string(&log)
                .ok()
                .filter(|log| log.contains(ready))
        });
        server
    }

    pub fn postgres() -> &'static Self {
        static SERVER: LazyLock<Server> = LazyLock::new(|| {
            let port = free_port();
            Server::logging(
                "postgres-server",
                &[&port.to_string()],
                port,
                "ready to accept connections",
            )
        });
        &SERVER
    }

    /// One that a test can stop, and start again on the same `folder`.
    pub fn own_postgres(port: u16, folder: &std::path::Path) -> Self {
        Self::logging(
            "postgres-server",
            &[&port.to_string(), &folder.to_string_lossy()],
            port,
            "ready to accept connections",
        )
    }

    pub fn oidc() -> &'static Self {
        static SERVER: LazyLock<Server> = LazyLock::new(|| Server::listening("oidc-server", &[]));
        &SERVER
    }

    pub fn llama() -> Self {
        let port = free_port();
        Self::logging("model-server", &[&port.to_string()], port, "model loaded")
    }

    pub fn sqs() -> Self {
        Self::listening("moto_server", &["-H", "127.0.0.1", "-p"])
    }

    /// The port is the last argument.
    fn listening(program: &str, arguments: &[&str]) -> Self {
        let port = free_port();
        let (server, _) = Self::start(program, &[arguments, &[&port.to_string()]].concat(), port);
        eventually(program, || {
            std::net::TcpStream::connect(server.address()).ok()
        });
        server
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Runs Cypher with the reference driver, and commits it. Gives the rows as JSON.
    pub fn cypher(&self, query: &str) -> serde_json::Value {
        let output = Command::new(tool("bolt-run"))
            .args([&self.port.to_string(), BOLT_PASSWORD, query])
            .output()
            .expect("bolt-run starts");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).expect("bolt-run prints JSON")
    }

    fn start(program: &str, arguments: &[&str], port: u16) -> (Self, PathBuf) {
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let log = folder.join("server.log");
        let output = File::create(&log).expect("a log file");
        let shell = Command::new("sh")
            .args(["-c", TETHERED, "tether"])
            .arg(&folder)
            // Killed outright, Postgres would leave its shared memory behind.
            .arg(if program == "postgres-server" {
                "INT"
            } else {
                "KILL"
            })
            .arg(tool(program))
            .args(arguments)
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(output.try_clone().expect("a second handle"))
            .stderr(output)
            .spawn()
            .expect("sh starts");
        (Self { port, shell }, log)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shell.wait().ok();
    }
}
