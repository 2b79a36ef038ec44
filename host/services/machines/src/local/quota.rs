//! Keeps a sandbox's files within their quota. A user who is not root can set none in the kernel.
//!
//! Adding the files up is slow. So that is done only when the disk has lost enough room since the
//! last time for the quota to be passed, and now and then, as others free room too.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::process::Command;

use super::{processes, watchdog};
use crate::Exit;

const LONGEST_UNMEASURED: Duration = Duration::from_secs(15);
/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

/// The quota of one sandbox.
pub struct Quota {
    folder: PathBuf,
    bubblewrap: PathBuf,
    max_bytes: u64,
    last: Mutex<Measurement>,
}

#[derive(Clone, Copy)]
struct Measurement {
    used_bytes: u64,
    /// What the disk had free just before.
    free_bytes: u64,
    at: Instant,
}

impl Measurement {
    /// Says whether the files may have grown past `max_bytes`, now that `free_bytes` are free.
    fn is_outdated(&self, free_bytes: u64, max_bytes: u64) -> bool {
        let growth = self.free_bytes.saturating_sub(free_bytes);
        self.used_bytes.saturating_add(growth) > max_bytes || self.at.elapsed() > LONGEST_UNMEASURED
    }
}

impl Quota {
    /// Makes the quota of a folder that is still empty.
    pub fn new(folder: PathBuf, bubblewrap: &Path, max_bytes: u64) -> Self {
        let empty = Measurement {
            used_bytes: 0,
            free_bytes: watchdog::free_bytes(&folder),
            at: Instant::now(),
        };
        Self {
            folder,
            bubblewrap: bubblewrap.to_owned(),
            max_bytes,
            last: Mutex::new(empty),
        }
    }

    /// Gives the exit of a job whose sandbox is past its quota. `job` is its process, while it runs.
    pub async fn check(&self, job: Option<u32>) -> Option<Exit> {
        let free_bytes = watchdog::free_bytes(&self.folder);
        if !self.last.lock().is_outdated(free_bytes, self.max_bytes) {
            return None;
        }
        let used_bytes = match self.bytes_in_folder().await {
            Some(in_folder) => in_folder + job.map_or(0, |job| self.bytes_unlinked(job)),
            // The last size is noted anew, so that a `du` that fails is not run at every look.
            None => self.last.lock().used_bytes,
        };
        *self.last.lock() = Measurement {
            used_bytes,
            free_bytes,
            at: Instant::now(),
        };
        let megabytes = self.max_bytes >> 20;
        let reason = format!("its sandbox's files passed {megabytes} MB (AIRLOCK_SANDBOX_DISK_MB)");
        (used_bytes > self.max_bytes).then(|| Exit::limit(reason))
    }

    /// Has `du` add the files up, with the right to enter folders that a job has locked.
    async fn bytes_in_folder(&self) -> Option<u64> {
        let mut du = Command::new(&self.bubblewrap);
        du.args(["--die-with-parent", "--ro-bind", "/", "/"]);
        if !rustix::process::geteuid().is_root() {
            du.args(["--unshare-user", "--uid", "0", "--gid", "0"]);
        }
        du.args(["--cap-add", "CAP_DAC_READ_SEARCH", "--", "du", "-sk"])
            .arg(&self.folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .kill_on_drop(true);
        // It also fails for a file that has gone meanwhile, and still prints its sum.
        let printed = du.output().await.ok()?.stdout;
        let printed = String::from_utf8_lossy(&printed);
        let Some(Ok(kilobytes)) = printed.split_whitespace().next().map(str::parse::<u64>) else {
            tracing::warn!("`du` cannot measure {}", self.folder.display());
            return None;
        };
        Some(kilobytes << 10)
    }

    /// Adds up the files that a job has deleted and still holds open.
    fn bytes_unlinked(&self, job: u32) -> u64 {
        let disk = self.folder.metadata().map(|folder| folder.dev()).ok();
        let mut files: Vec<_> = processes::descendants(job)
            .into_iter()
            .flat_map(|process| std::fs::read_dir(format!("/proc/{process}/fd")))
            .flatten()
            .flat_map(|open| open?.path().metadata())
            .filter(|file| file.nlink() == 0 && Some(file.dev()) == disk)
            .collect();
        files.sort_by_key(MetadataExt::ino);
        files.dedup_by_key(|file| file.ino());
        files.iter().map(|file| file.blocks() * BLOCK_BYTES).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_added_up_only_once_they_may_be_too_many() {
        let measured = Measurement {
            used_bytes: 60,
            free_bytes: 1000,
            at: Instant::now(),
        };
        assert!(!measured.is_outdated(960, 100));
        assert!(measured.is_outdated(959, 100));
    }

    #[tokio::test]
    async fn an_excess_is_not_forgotten_if_the_files_cannot_be_added_up() {
        let folder = tempfile::tempdir().unwrap();
        let quota = Quota::new(folder.path().into(), Path::new("no-such-program"), 100);
        quota.last.lock().used_bytes = 101;
        assert!(quota.check(None).await.is_some());
    }
}
