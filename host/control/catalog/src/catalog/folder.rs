//! Watches the plugin folder, and inspects each file as it changes.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use airlock_engine::{MAX_COMPONENT_BYTES, digest_of};
use airlock_store::Signer;
use airlock_types::Digest;
use anyhow::{Context, Result};
use cap_std::fs::{Dir, MetadataExt};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::reconcile::Found;
use crate::{Catalog, Contract, SIGNATURE_SUFFIX, Trust};

/// Lets a copy finish before its file is read.
const SETTLE: Duration = Duration::from_millis(50);
/// Covers file systems that send no events, and a store that was down.
const RESCAN: Duration = Duration::from_secs(2);
/// How long one slow compilation may hold up changes to other files.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 1000;

/// Inode, length and change time of a file and of its signature, or why they cannot be read.
type Fingerprint = [Result<(u64, u64, i64, i64), String>; 2];
type ReadTrust = Box<dyn Fn() -> Result<Trust> + Send + Sync>;

/// None if the store failed, so that the file is inspected again.
type Inspection = Shared<BoxFuture<'static, Option<Found>>>;

struct Folder {
    catalog: Arc<Catalog>,
    path: PathBuf,
    read_trust: ReadTrust,
    files: BTreeMap<String, (Fingerprint, Inspection)>,
    changed: Arc<Notify>,
    needs_reconciling: bool,
    /// What served at the last scan.
    served: Vec<Digest>,
}

impl Catalog {
    /// Loads what is in the folder, and gives the future that goes on watching it.
    pub async fn watch(
        self: &Arc<Self>,
        path: &Path,
        read_trust: ReadTrust,
    ) -> Result<impl Future<Output = ()> + use<>> {
        let changed = Arc::new(Notify::new());
        let signal = changed.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                signal.notify_one();
            }
        };
        let watcher = notify::recommended_watcher(on_event)
            .and_then(|mut watcher| {
                watcher
                    .watch(path, RecursiveMode::NonRecursive)
                    .map(|()| watcher)
            })
            .inspect_err(|error| {
                tracing::warn!(
                    "cannot watch {}, so it is read every {RESCAN:?}: {error}",
                    path.display()
                )
            });
        let mut folder = Folder {
            catalog: self.clone(),
            path: path.to_owned(),
            read_trust,
            files: BTreeMap::new(),
            changed,
            needs_reconciling: true,
            served: Vec::new(),
        };
        folder.scan(Duration::MAX).await?;
        Ok(async move {
            let _watcher = watcher;
            loop {
                if timeout(RESCAN, folder.changed.notified()).await.is_ok() {
                    sleep(SETTLE).await;
                }
                if let Err(error) = folder.scan(PATIENCE).await {
                    tracing::warn!("plugins stay as they are: {error:#}");
                }
            }
        })
    }
}

impl Folder {
    async fn was_rolled_back_elsewhere(&mut self) -> Result<bool> {
        let store = &self.catalog.store;
        let served = Vec::from_iter(
            store
                .served_plugins()
                .await?
                .into_iter()
                .map(|plugin| plugin.digest),
        );
        let mut found = false;
        for digest in self.served.iter().filter(|digest| !served.contains(digest)) {
            found |= store.was_rolled_back(digest).await?;
        }
        self.served = served;
        Ok(found)
    }

    async fn scan(&mut self, patience: Duration) -> Result<()> {
        let unreadable = || format!("cannot read the plugin folder {}", self.path.display());
        let folder = Arc::new(
            Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())
                .with_context(unreadable)?,
        );
        let listed = list(&folder).with_context(unreadable)?;

        let trust = (self.read_trust)()?;
        if std::mem::replace(&mut *self.catalog.approver.trust.lock(), trust.clone()) != trust {
            self.files.clear();
            self.needs_reconciling = true;
        }
        let count = self.files.len();
        self.files.retain(|name, (seen, inspection)| {
            listed.get(name) == Some(seen) && !matches!(inspection.peek(), Some(None))
        });
        self.needs_reconciling |= self.files.len() != count || listed.len() != count;
        self.needs_reconciling |= self.was_rolled_back_elsewhere().await?;
        if !self.needs_reconciling {
            return Ok(());
        }
        let mut begun = Vec::new();
        for (name, fingerprint) in listed {
            if !self.files.contains_key(&name) {
                let inspection = self.begin_inspecting(folder.clone(), name.clone());
                begun.push(inspection.clone());
                self.files.insert(name, (fingerprint, inspection));
            }
        }
        let _ = timeout(patience, join_all(begun)).await;

        let found: BTreeMap<_, _> = (self.files.iter())
            .map(|(name, (_, inspection))| {
                (
                    name.clone(),
                    inspection
                        .clone()
                        .now_or_never()
                        .flatten()
                        .unwrap_or(Found::Pending),
                )
            })
            .collect();
        let is_settled = !found.values().any(|found| matches!(found, Found::Pending));
        let is_waiting = self.catalog.reconcile(found).await?;
        self.needs_reconciling = is_waiting || !is_settled;
        Ok(())
    }

    fn begin_inspecting(&self, folder: Arc<Dir>, name: String) -> Inspection {
        let catalog = self.catalog.clone();
        let task = tokio::spawn(async move {
            let inspected = inspect(&catalog, folder, name.clone()).await;
            inspected
                .inspect_err(|error| tracing::warn!("cannot load {name:?} yet: {error:#}"))
                .ok()
        });
        let inspection = task.map(|joined| joined.ok().flatten()).boxed().shared();
        let changed = self.changed.clone();
        tokio::spawn(
            inspection
                .clone()
                .map(move |found| found.map(|_| changed.notify_one())),
        );
        inspection
    }
}

async fn inspect(catalog: &Catalog, folder: Arc<Dir>, name: String) -> Result<Found> {
    let read_both = move || {
        let signature = format!("{name}{SIGNATURE_SUFFIX}");
        anyhow::Ok((
            read(&folder, &name)?,
            folder
                .exists(&signature)
                .then(|| read(&folder, &signature))
                .transpose()?,
        ))
    };
    let (component, signature) = match tokio::task::spawn_blocking(read_both).await? {
        Ok(both) => both,
        Err(error) => {
            return Ok(Found::Invalid {
                digest: None,
                reason: format!("it cannot be read: {error}"),
            });
        }
    };
    let (digest, trust) = (digest_of(&component), catalog.approver.trust.lock().clone());
    // Before the compiler sees it.
    let signer = match signature {
        Some(signature) => trust.verify(&component, &signature).map(Some),
        None if catalog.approver.needs_signature(&digest) => {
            Err("it has no signature, and AIRLOCK_REQUIRE_SIGNATURES is set; `airlock plugin sign` makes one".into())
        }
        None => Ok(None),
    };
    match signer {
        Ok(None) => {}
        Ok(signer) => catalog.store.set_note(&digest.0, &Signer(signer)).await?,
        Err(reason) => {
            return Ok(Found::Invalid {
                digest: Some(digest),
                reason,
            });
        }
    }
    Ok(
        match Contract::inspect(
            &catalog.components.engine,
            &catalog.built_ins,
            component.clone(),
        )
        .await
        {
            Ok(contract) => {
                catalog
                    .store
                    .add_component(&digest, &contract.manifest, &component)
                    .await?;
                Found::Valid {
                    digest,
                    contract: Arc::new(contract),
                }
            }
            Err(invalid) => Found::Invalid {
                digest: Some(digest),
                reason: invalid.0,
            },
        },
    )
}

/// Hidden files are left out: editors and copying tools keep their unfinished work in them.
fn list(folder: &Dir) -> Result<BTreeMap<String, Fingerprint>> {
    let mut files = BTreeMap::new();
    for entry in folder.entries()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.to_ascii_lowercase().ends_with(".wasm") && !name.starts_with('.') {
            let metadata = ["", SIGNATURE_SUFFIX].map(|suffix| {
                folder
                    .metadata(format!("{name}{suffix}"))
                    .map_err(|error| error.to_string())
            });
            files.insert(
                name,
                metadata.map(|file| {
                    file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
                }),
            );
            anyhow::ensure!(
                files.len() <= MAX_FILES,
                "it holds more than {MAX_FILES} plugins"
            );
        }
    }
    Ok(files)
}

/// `cap-std` follows no link that leaves the folder.
fn read(folder: &Dir, name: &str) -> Result<Arc<[u8]>> {
    let metadata = folder.metadata(name)?;
    anyhow::ensure!(metadata.is_file(), "it is not a regular file");
    anyhow::ensure!(
        metadata.len() <= MAX_COMPONENT_BYTES,
        "it has {} bytes; the limit is {MAX_COMPONENT_BYTES}",
        metadata.len()
    );
    let mut bytes = Vec::new();
    folder
        .open(name)?
        .take(MAX_COMPONENT_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
