//! What was fetched of a commit, kept on disk. A commit never changes, so nothing here goes stale.
//!
//! It only saves requests. A fault of the disk is logged, and the caller fetches again.

use std::cmp::Reverse;
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use airlock_types::Repository;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// What even an empty file takes of a disk.
const LEAST_BYTES: u64 = 4096;
/// The cache is swept each time that this part of its size has been written.
const SWEEPS_PER_FILLING: u64 = 8;

/// A folder whose least recently used files go when it grows past its size.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
    written_since_sweep: Arc<AtomicU64>,
}

/// Names one thing of one commit.
pub struct Key(String);

impl Key {
    pub fn new(repository: &Repository, commit: &str, what: &str) -> Self {
        let repository = repository.as_str().to_ascii_lowercase();
        Self(hex::encode(Sha256::digest(format!(
            "{repository}\n{commit}\n{what}"
        ))))
    }
}

impl Cache {
    /// Makes the cache. With a size of 0 it keeps nothing.
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self {
            folder,
            max_bytes,
            // The first write sweeps what earlier processes have left.
            written_since_sweep: Arc::new(max_bytes.into()),
        }
    }

    /// Gives a copy of an entry, which no sweep can take away.
    pub(crate) async fn get(&self, key: &Key) -> Option<NamedTempFile> {
        let path = self.folder.join(&key.0);
        let copy_out = move || -> io::Result<NamedTempFile> {
            let mut entry = File::open(path)?;
            entry.set_modified(SystemTime::now())?;
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut entry, copy.as_file_mut())?;
            Ok(copy)
        };
        tokio::task::spawn_blocking(copy_out).await.ok()?.ok()
    }

    /// Keeps what `content` holds, unless that is more than a quarter of the cache.
    pub(crate) async fn put(&self, key: &Key, content: impl Read + Send + 'static, bytes: u64) {
        if bytes.max(LEAST_BYTES) > self.max_bytes / 4 {
            return;
        }
        let cache = self.clone();
        let path = self.folder.join(&key.0);
        let written = tokio::task::spawn_blocking(move || cache.write(path, content)).await;
        if let Ok(Err(error)) = written {
            tracing::warn!("nothing is cached in {}: {error}", self.folder.display());
        }
    }

    fn write(&self, path: PathBuf, mut content: impl Read) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let mut entry = NamedTempFile::new_in(&self.folder)?;
        let bytes = io::copy(&mut content, entry.as_file_mut())?.max(LEAST_BYTES);
        // Half an entry, after a loss of power, would pass for the whole.
        entry.as_file().sync_data()?;
        entry.persist(path)?;
        let written = self.written_since_sweep.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if written > self.max_bytes / SWEEPS_PER_FILLING {
            self.written_since_sweep.store(0, Ordering::Relaxed);
            self.sweep()?;
        }
        Ok(())
    }

    fn sweep(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(&self.folder)?.flatten() {
            // Another process may have swept it.
            if let Ok(metadata) = entry.metadata() {
                entries.push((entry.path(), metadata));
            }
        }
        entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let room = self.max_bytes - self.max_bytes / SWEEPS_PER_FILLING;
        let mut used = 0;
        for (path, metadata) in entries {
            used += metadata.len().max(LEAST_BYTES);
            if used > room {
                std::fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(repository: &str, commit: usize) -> Key {
        Key::new(&repository.parse().unwrap(), &commit.to_string(), "pack")
    }

    #[tokio::test]
    async fn an_entry_belongs_to_one_repository_on_one_forge() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 20);
        cache.put(&key("acme/shop", 1), &b"pack"[..], 4).await;
        assert!(cache.get(&key("Acme/Shop", 1)).await.is_some());
        assert!(cache.get(&key("git.test/acme/shop", 1)).await.is_none());
    }

    #[tokio::test]
    async fn it_never_grows_past_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 16 * LEAST_BYTES);
        for commit in 0..40 {
            cache.put(&key("acme/shop", commit), &b"pack"[..], 4).await;
            assert!(folder.path().read_dir().unwrap().count() <= 16);
        }
    }
}
