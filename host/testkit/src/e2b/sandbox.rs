use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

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
    pub fn new(cloud: &Cloud, id: String, request: Value, home: Option<&Path>) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        ["home", "tmp"]
            .iter()
            .for_each(|name| std::fs::create_dir(folder.path().join(name)).expect("a folder"));
        if let Some(home) = home {
            assert!(
                Command::new("cp")
                    .arg("-al")
                    .arg(home.join("."))
                    .arg(folder.path().join("home"))
                    .status()
                    .expect("cp runs")
                    .success()
            );
        }
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 3>&1"#, "sh"]);
        command.arg(
            Some(crate::repository().join(".tools/bin/bwrap"))
                .filter(|own| own.exists())
                .unwrap_or("bwrap".into()),
        );
        command.args([
            "--unshare-user",
            "--unshare-pid",
            "--as-pid-1",
            "--uid",
            "1000",
            "--gid",
            "1000",
            "--proc",
            "/proc",
            "--info-fd",
            "3",
        ]);
        command.args(
            [
                "/dev/null",
                "/dev/zero",
                "/dev/urandom",
                "/dev/ptmx",
                "/dev/pts",
            ]
            .iter()
            .flat_map(|device| ["--dev-bind", device, device]),
        );
        command
            .args(["--symlink", "/proc/self/fd", "/dev/fd", "--bind"])
            .arg(folder.path().join("tmp"))
            .arg("/tmp");
        command
            .arg("--bind")
            .arg(folder.path().join("home"))
            .arg("/home/user");
        for path in SYSTEM
            .iter()
            .map(PathBuf::from)
            .chain(cloud.toolchains.iter().cloned())
        {
            command.arg("--ro-bind-try").args([&path, &path]);
        }
        command
            .args(["sh", "-c", "echo ready; read -r _"])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        let mut holder = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("bubblewrap starts");
        let lines = BufReader::new(holder.stdout.take().expect("a pipe"))
            .lines()
            .map_while(Result::ok);
        let info: Value = String::from_iter(lines.take_while(|line| line != "ready"))
            .parse()
            .expect("bubblewrap's report");

        let own = cloud
            .toolchains
            .iter()
            .map(|path| format!("{0}/bin:{0}/node_modules/.bin:", path.display()));
        let usual = [
            (
                "PATH",
                String::from_iter(own) + "/usr/local/bin:/usr/bin:/bin",
            ),
            ("HOME", "/home/user".into()),
            ("PROXY_ADDRESS", "127.0.0.1".into()),
        ];
        Self {
            end_at: Mutex::new(
                Utc::now()
                    + std::time::Duration::from_secs(request["timeout"].as_u64().unwrap_or(15)),
            ),
            is_confined: Mutex::new(request["network"]["denyOut"].is_array()),
            variables: usual
                .map(|(name, value)| (name.into(), value))
                .into_iter()
                .chain(cloud.variables.clone())
                .collect(),
            holder_id: info["child-pid"].to_string(),
            holder: Mutex::new(holder),
            id,
            request,
            folder,
        }
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn token(&self, purpose: &str) -> String {
        format!("{purpose}-token-of-{}", self.id)
    }

    /// Runs inside, or not at all.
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

    pub fn kill(&self) {
        self.holder.lock().stdin.take();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.holder.get_mut().wait().ok();
    }
}
