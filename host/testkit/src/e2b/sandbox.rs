//! One sandbox of the stand-in: a set of namespaces that commands enter.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde_json::Value;

use super::Cloud;

const SYSTEM: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc/alternatives",
    "/etc/ssl/certs",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/passwd",
];

const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/urandom",
    "/dev/ptmx",
    "/dev/pts",
];

/// The lifetime of a sandbox whose request names none.
const DEFAULT_SECONDS: u64 = 15;

pub struct Sandbox {
    pub id: String,
    pub request: Value,
    pub end_at: Mutex<DateTime<Utc>>,
    pub is_confined: Mutex<bool>,
    variables: Vec<(String, String)>,
    /// The first process of its namespaces, which ends when its standard input closes.
    holder: Mutex<Child>,
    holder_id: String,
    folder: tempfile::TempDir,
}

impl Sandbox {
    /// Starts a sandbox, whose home folder begins as a copy of `home`.
    pub fn new(cloud: &Cloud, id: String, request: Value, home: Option<&Path>) -> Self {
        let folder = new_folder(home);
        let mut holder = holder_command(folder.path(), &cloud.toolchains)
            .spawn()
            .expect("bubblewrap starts");
        let printed = BufReader::new(holder.stdout.take().expect("a pipe"));
        let lines = printed.lines().map_while(Result::ok);
        let report: String = lines.take_while(|line| line != "ready").collect();
        let report: Value = report.parse().expect("bubblewrap's report");

        let seconds = request["timeout"].as_u64().unwrap_or(DEFAULT_SECONDS);
        Self {
            end_at: Mutex::new(Utc::now() + Duration::from_secs(seconds)),
            is_confined: Mutex::new(request["network"]["denyOut"].is_array()),
            variables: variables(cloud),
            holder_id: report["child-pid"].to_string(),
            holder: Mutex::new(holder),
            id,
            request,
            folder,
        }
    }

    /// Tells whether its ports need a traffic token.
    pub fn is_private(&self) -> bool {
        self.request["network"]["allowPublicTraffic"] == false
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn token(&self, purpose: &str) -> String {
        format!("{purpose}-token-of-{}", self.id)
    }

    /// Prepares a command that runs inside the sandbox, or not at all.
    pub fn command(&self, program: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("/usr/bin/nsenter");
        command.args([
            "--target",
            &self.holder_id,
            "--user",
            "--mount",
            "--pid",
            "--root",
            "--preserve-credentials",
            "--wdns=/home/user",
            program,
        ]);
        command
            .env_clear()
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        // So that what a CLI tries to send home stays on this machine.
        if *self.is_confined.lock() {
            command.envs([
                ("HTTPS_PROXY", "http://127.0.0.1:9"),
                ("HTTP_PROXY", "http://127.0.0.1:9"),
                ("NO_PROXY", "127.0.0.1"),
            ]);
        }
        command
    }

    /// Ends the sandbox with all of its processes.
    pub fn kill(&self) {
        self.holder.lock().stdin.take();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.holder.get_mut().wait().ok();
    }
}

/// Makes the folder that holds a sandbox's `home` and `tmp`.
fn new_folder(home: Option<&Path>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().expect("a folder");
    for name in ["home", "tmp"] {
        std::fs::create_dir(folder.path().join(name)).expect("a folder");
    }
    if let Some(home) = home {
        let copied = Command::new("cp")
            .arg("-al")
            .arg(home.join("."))
            .arg(folder.path().join("home"))
            .status();
        assert!(copied.expect("cp runs").success());
    }
    folder
}

/// Prepares the first process of a sandbox. It prints bubblewrap's report, and then `ready`.
fn holder_command(folder: &Path, toolchains: &[PathBuf]) -> Command {
    let installed = crate::repository().join(".tools/bin/bwrap");
    let bubblewrap = if installed.exists() {
        installed
    } else {
        "bwrap".into()
    };
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"exec "$@" 3>&1"#, "sh"])
        .arg(bubblewrap);
    command.args(["--unshare-user", "--unshare-pid", "--as-pid-1"]);
    command.args(["--uid", "1000", "--gid", "1000"]);
    command.args(["--proc", "/proc", "--info-fd", "3"]);
    for device in DEVICES {
        command.args(["--dev-bind", device, device]);
    }
    command.args(["--symlink", "/proc/self/fd", "/dev/fd"]);
    for (name, place) in [("tmp", "/tmp"), ("home", "/home/user")] {
        command.arg("--bind").arg(folder.join(name)).arg(place);
    }
    for path in SYSTEM {
        command.args(["--ro-bind-try", path, path]);
    }
    for path in toolchains {
        command.arg("--ro-bind-try").args([path, path]);
    }
    command
        .args(["sh", "-c", "echo ready; read -r _"])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command
}

/// Gives the environment of every command in a sandbox.
fn variables(cloud: &Cloud) -> Vec<(String, String)> {
    let mut path = String::new();
    for toolchain in &cloud.toolchains {
        path += &format!("{0}/bin:{0}/node_modules/.bin:", toolchain.display());
    }
    path += "/usr/local/bin:/usr/bin:/bin";
    let mut variables = vec![
        ("PATH".into(), path),
        ("HOME".into(), "/home/user".into()),
        ("PROXY_ADDRESS".into(), "127.0.0.1".into()),
    ];
    variables.extend(cloud.variables.iter().cloned());
    variables
}
