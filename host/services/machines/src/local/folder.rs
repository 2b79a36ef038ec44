//! Where sandboxes keep their files, and how those go away however the worker ends.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::view::User;

const PREFIX: &str = "airlock-sandboxes-";
/// A job may have taken away its owner's right to enter a folder. Neither command follows links.
const REMOVE: &str = r#"rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }"#;

/// This process's folder. Its lock tells it from one that was left behind.
pub struct Root {
    pub path: PathBuf,
    _lock: File,
    /// Removes the folder once its standard input closes, as it does even after `kill -9`.
    _tether: Child,
}

impl Root {
    pub fn new(parent: &Path, certificates: &str) -> Result<Self> {
        let path =
            std::path::absolute(parent)?.join(format!("{PREFIX}{}", uuid::Uuid::new_v4().simple()));
        let made = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path);
        made.with_context(|| {
            format!("cannot write to {} (AIRLOCK_SANDBOX_DIR)", parent.display())
        })?;
        let lock = File::open(&path)?;
        lock.lock()?;
        write_readable(&path.join("certificates.pem"), certificates)?;
        let tether = shell(&format!("read -r _; sleep 1; {REMOVE}"), &path)
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let parent = parent.to_owned();
        std::thread::spawn(move || sweep(&parent));
        Ok(Self {
            path,
            _lock: lock,
            _tether: tether,
        })
    }

    pub fn furnish(&self, id: &str, user: User) -> Result<()> {
        let (
            sandbox,
            User {
                id: uid,
                is_switched,
            },
        ) = (self.path.join(id), user);
        for name in ["home", "home/workspace", "tmp", "shm"] {
            fs::create_dir_all(sandbox.join(name))?;
            if is_switched {
                std::os::unix::fs::chown(sandbox.join(name), Some(uid), Some(uid))?;
            }
        }
        write_readable(
            &sandbox.join("passwd"),
            &format!("user:x:{uid}:{uid}::{}:/bin/bash\n", crate::HOME),
        )?;
        write_readable(&sandbox.join("group"), &format!("user:x:{uid}:\n"))?;
        write_readable(&sandbox.join("hosts"), "127.0.0.1 localhost sandbox\n")
    }

    pub async fn remove(&self, id: &str) {
        let removed = tokio::process::Command::from(shell(REMOVE, &self.path.join(id)))
            .status()
            .await;
        if !removed.is_ok_and(|status| status.success()) {
            tracing::warn!(
                "the files of sandbox {id} cannot be removed from {}",
                self.path.display()
            );
        }
    }
}

/// After a power cut there was no tether to clean up.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.metadata().is_ok_and(|about| {
            about.is_dir() && about.uid() == rustix::process::geteuid().as_raw()
        });
        // One without certificates is still being made.
        if is_ours
            && entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.path().join("certificates.pem").exists()
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            shell(REMOVE, &entry.path()).status().ok();
        }
    }
}

/// Whatever the worker's umask is.
fn write_readable(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    Ok(fs::set_permissions(
        path,
        std::os::unix::fs::PermissionsExt::from_mode(0o644),
    )?)
}

fn shell(script: &str, path: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "airlock-cleanup"])
        .arg(path)
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}
