//! What a job can see of this machine, as bubblewrap's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{LocalSettings, Sandbox, init};
use crate::{HOME, Purpose};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/ssl/certs /etc/pki/ca-trust";
const NAME_RESOLUTION: [&str; 3] = ["/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"];
/// Package managers keep machine-wide logins there.
const SYSTEM_SETTINGS: [&str; 2] = ["/usr/etc", "/usr/local/etc"];
const OWN_PROGRAMS: &str = "/opt/airlock/bin";
const CERTIFICATES: &str = "/opt/airlock/certificates.pem";
const CERTIFICATE_VARIABLES: &str = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_FILE";
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

#[derive(Clone, Copy)]
pub struct User {
    pub id: u32,
    /// A worker that is root cannot just map its own user, whom no limit on processes binds.
    pub is_switched: bool,
}

impl User {
    /// Switched users come from the range that systemd leaves unused.
    pub fn for_sandbox(random: u32) -> Self {
        let is_switched = rustix::process::geteuid().is_root();
        Self {
            id: if is_switched {
                0x7000_0000 + random % 0x0f00_0000
            } else {
                1000
            },
            is_switched,
        }
    }
}

/// Where a job finds a path of the host's. Nothing is mounted below a folder that jobs can write, as
/// bubblewrap would follow a link that one had left there.
fn place_of(path: &Path) -> PathBuf {
    match ["/tmp", "/dev", HOME]
        .iter()
        .any(|own| path.starts_with(own) || Path::new(own).starts_with(path))
    {
        true => Path::new("/opt/airlock/host").join(path.strip_prefix("/").unwrap_or(path)),
        false => path.to_owned(),
    }
}

pub struct View {
    bubblewrap: PathBuf,
    arguments: Vec<OsString>,
    search_path: String,
}

impl View {
    pub fn new(settings: &LocalSettings) -> Result<Self> {
        let find = |name: &str| {
            std::env::split_paths(&settings.search_path)
                .find_map(|folder| folder.join(name).canonicalize().ok())
        };
        let bubblewrap = find("bwrap").context("`bwrap` is not on PATH")?;
        let mut view = Self {
            bubblewrap,
            arguments: Vec::new(),
            search_path: OWN_PROGRAMS.into(),
        };
        let mut mounted = Vec::new();
        for path in SYSTEM.split(' ').map(Path::new) {
            match path.read_link() {
                Ok(target) if path.parent() == Some(Path::new("/")) => {
                    view.add("--symlink", &[&target, path])
                }
                _ => {
                    view.add("--ro-bind-try", &[path, path]);
                    mounted.push(path.to_owned());
                }
            }
        }
        for path in &settings.mounts {
            let path = path
                .canonicalize()
                .with_context(|| format!("AIRLOCK_SANDBOX_MOUNTS names {}", path.display()))?;
            view.add("--ro-bind", &[&path, &place_of(&path)]);
            view.search_path += &format!(":{}/bin", place_of(&path).display());
            mounted.push(path);
        }
        if let Some(program) = find(settings.agent_program) {
            // One that npm installed needs the packages beside it.
            let needed = program
                .ancestors()
                .filter(|folder| folder.ends_with("node_modules"))
                .last()
                .unwrap_or(&program);
            if !mounted.iter().any(|path| needed.starts_with(path)) {
                view.add("--ro-bind", &[needed, &place_of(needed)]);
            }
            view.add(
                "--symlink",
                &[
                    &place_of(&program),
                    &Path::new(OWN_PROGRAMS).join(settings.agent_program),
                ],
            );
        }
        let hidden = settings
            .hidden
            .iter()
            .cloned()
            .chain([settings.folder.clone()])
            .chain(SYSTEM_SETTINGS.map(PathBuf::from));
        for path in hidden
            .filter_map(|path| path.canonicalize().ok())
            .filter(|path| mounted.iter().any(|above| path.starts_with(above)))
        {
            if path.is_dir() {
                view.add("--tmpfs", &[&place_of(&path)]);
                view.add("--remount-ro", &[&place_of(&path)]);
            } else {
                view.add("--ro-bind", &[Path::new("/dev/null"), &place_of(&path)]);
            }
        }
        view.add(
            "--ro-bind",
            &[&std::env::current_exe()?, Path::new(init::PATH)],
        );
        view.search_path += &format!(":/usr/local/bin:/usr/bin:/bin:{HOME}/.local/bin");
        Ok(view)
    }

    fn add(&mut self, option: &str, paths: &[&Path]) {
        // Bubblewrap would make the folders above a mount for their owner alone.
        let above = paths.last().and_then(|place| place.parent());
        self.arguments.extend(
            above
                .into_iter()
                .flat_map(|folder| ["--dir".into(), folder.into()]),
        );
        self.arguments.push(option.into());
        self.arguments.extend(paths.iter().map(OsString::from));
    }

    /// What follows is the script. Bubblewrap itself sees the environment, so only the host may choose it.
    pub fn command(&self, sandbox: &Sandbox, has_gateway: bool) -> Command {
        let (root, settings) = (&sandbox.ground.root.path, &sandbox.ground.settings);
        let (own, uid) = (root.join(&sandbox.id), sandbox.user.id.to_string());
        let mut command = Command::new(&self.bubblewrap);
        command.env_clear().envs([
            ("HOME", HOME),
            ("USER", "user"),
            ("LANG", "C.UTF-8"),
            ("PATH", &self.search_path),
        ]);
        command.envs(
            CERTIFICATE_VARIABLES
                .split(' ')
                .map(|name| (name, CERTIFICATES)),
        );
        command.args([
            "--die-with-parent",
            "--new-session",
            "--unshare-pid",
            "--unshare-ipc",
            "--unshare-uts",
            "--unshare-cgroup-try",
        ]);
        command.args([
            "--hostname",
            "sandbox",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--chdir",
            "/",
            "--cap-drop",
            "ALL",
        ]);
        match sandbox.user.is_switched {
            true => command.args([
                "--cap-add",
                "CAP_SETUID",
                "--cap-add",
                "CAP_SETGID",
                "--cap-add",
                "CAP_KILL",
            ]),
            false => command.args(["--unshare-user", "--uid", &uid, "--gid", &uid]),
        };
        command.args(["--dir", "/home", "--dir", "/etc", "--dir", "/opt/airlock"]);
        for (name, place) in [("home", HOME), ("tmp", "/tmp"), ("shm", "/dev/shm")] {
            command.arg("--bind").arg(own.join(name)).arg(place);
        }
        let own_files = [
            (own.join("passwd"), "/etc/passwd"),
            (own.join("group"), "/etc/group"),
            (root.join("certificates.pem"), CERTIFICATES),
        ];
        for (file, place) in own_files {
            command.arg("--ro-bind").arg(file).arg(place);
        }
        match sandbox.purpose {
            Purpose::Untrusted => command
                .args(["--unshare-net", "--ro-bind"])
                .arg(own.join("hosts"))
                .arg("/etc/hosts"),
            Purpose::Trusted => command
                .args(
                    NAME_RESOLUTION
                        .into_iter()
                        .flat_map(|file| ["--ro-bind-try", file, file]),
                )
                .envs(settings.outbound.variables()),
        };
        if has_gateway {
            command.envs(
                PROXY_VARIABLES.map(|name| (name, format!("http://{}", airlock_gateway::ADDRESS))),
            );
            command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1")));
        }
        command.args(&self.arguments).args([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--",
            init::PATH,
        ]);
        command.args([
            uid,
            settings.max_processes.to_string(),
            has_gateway.to_string(),
        ]);
        command
    }
}
