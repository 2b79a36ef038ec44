//! Where sandboxes keep their files, and how those go away however the worker ends.

use std::fs::{self, DirEntry, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::user::User;
use crate::HOME;

const PREFIX: &str = "airlock-sandboxes-";
const CERTIFICATES: &str = "certificates.pem";
/// Removes the folder `$1`. A job may have taken away its owner's right to enter a folder. Neither
/// command follows links.
const REMOVE: &str = r#"rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }"#;

/// This process's folder, with one folder inside for each sandbox.
pub struct WorkerFolder {
    path: PathBuf,
    /// Tells this folder from one that was left behind.
    _lock: File,
    /// Removes the folder once its standard input closes, as it does even after `kill -9`.
    _tether: Child,
}

impl WorkerFolder {
    /// Makes a folder in `parent`, and begins to remove those that dead workers have left there.
    pub fn new(parent: &Path, certificates: &str) -> Result<Self> {
        let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
        let path = std::path::absolute(parent)?.join(name);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .with_context(|| {
                format!("cannot write to {} (AIRLOCK_SANDBOX_DIR)", parent.display())
            })?;
        let lock = File::open(&path)?;
        lock.lock()?;
        write_readable(&path.join(CERTIFICATES), certificates)?;
        let tether = shell(&format!("read -r _; sleep 1; {REMOVE}"), &path)
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let parent = parent.to_owned();
        std::thread::spawn(move || remove_abandoned(&parent));
        Ok(Self {
            path,
            _lock: lock,
            _tether: tether,
        })
    }

    /// Gives the file with the certificates that every sandbox trusts.
    pub fn certificates(&self) -> PathBuf {
        self.path.join(CERTIFICATES)
    }

    /// Gives the folder of the sandbox with this ID.
    pub fn sandbox(&self, id: &str) -> PathBuf {
        self.path.join(id)
    }

    /// Makes the folders that a sandbox's jobs can write, and the files of its `/etc`.
    pub fn create_sandbox(&self, id: &str, user: User) -> Result<()> {
        let sandbox = self.sandbox(id);
        let uid = user.id;
        for name in ["home", "home/workspace", "tmp", "shm"] {
            let folder = sandbox.join(name);
            fs::create_dir_all(&folder)?;
            if user.is_switched {
                chown(&folder, Some(uid), Some(uid))?;
            }
        }
        let account = format!("user:x:{uid}:{uid}::{HOME}:/bin/bash\n");
        write_readable(&sandbox.join("passwd"), &account)?;
        write_readable(&sandbox.join("group"), &format!("user:x:{uid}:\n"))?;
        write_readable(&sandbox.join("hosts"), "127.0.0.1 localhost sandbox\n")
    }

    /// Removes a sandbox's files. A failure is only logged.
    pub async fn remove_sandbox(&self, id: &str) {
        let mut remove = tokio::process::Command::from(shell(REMOVE, &self.sandbox(id)));
        let is_removed = remove.status().await.is_ok_and(|status| status.success());
        if !is_removed {
            tracing::warn!(
                "the files of sandbox {id} cannot be removed from {}",
                self.path.display()
            );
        }
    }
}

/// Removes the folders of workers that are gone. After a power cut there was no tether to do so.
fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        if is_abandoned(&entry) {
            shell(REMOVE, &entry.path()).status().ok();
        }
    }
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let Ok(metadata) = entry.metadata() else {
        return false;
    };
    let is_our_folder = metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
    if !is_our_folder || !entry.file_name().to_string_lossy().starts_with(PREFIX) {
        return false;
    }
    // One without certificates is still being made.
    if !entry.path().join(CERTIFICATES).exists() {
        return false;
    }
    File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
}

/// Writes a file that every user can read, whatever the worker's umask is.
fn write_readable(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, Permissions::from_mode(0o644))?;
    Ok(())
}

/// Prepares a silent shell that runs `script` with `path` as `$1`.
fn shell(script: &str, path: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "airlock-cleanup"])
        .arg(path)
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::for_tests::Fixture;

    /// Sweeps the folder of sandboxes, and tells whether `file` is still there.
    fn survives(fixture: &Fixture, file: &Path) -> bool {
        remove_abandoned(&fixture.settings.folder);
        file.exists()
    }

    #[test]
    fn a_dead_workers_folder_is_removed() {
        let fixture = Fixture::new();
        let file = fixture.file(&format!("sandboxes/{PREFIX}dead/{CERTIFICATES}"));
        assert!(!survives(&fixture, &file));
    }

    #[test]
    fn a_living_workers_folder_is_kept() {
        let fixture = Fixture::new();
        let living = WorkerFolder::new(&fixture.settings.folder, "").unwrap();
        assert!(survives(&fixture, &living.certificates()));
    }

    #[test]
    fn a_folder_that_is_still_being_made_is_kept() {
        let fixture = Fixture::new();
        let file = fixture.file(&format!("sandboxes/{PREFIX}new/other"));
        assert!(survives(&fixture, &file));
    }

    #[test]
    fn a_folder_of_another_name_is_kept() {
        let fixture = Fixture::new();
        let file = fixture.file(&format!("sandboxes/other/{CERTIFICATES}"));
        assert!(survives(&fixture, &file));
    }

    #[test]
    fn only_its_owner_may_enter_a_workers_folder() {
        let fixture = Fixture::new();
        let folder = WorkerFolder::new(&fixture.settings.folder, "").unwrap();
        assert_eq!(folder.path.metadata().unwrap().mode() & 0o077, 0);
    }
}
