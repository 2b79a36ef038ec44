//! The operator's advisories: indexed on first use, kept on disk, and refreshed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use airlock_gateway::Outbound;
use airlock_types::packages::Ecosystem;
use anyhow::Result;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use url::Url;

use crate::index::{Index, Indexer};
use crate::{Advisory, download, local};

/// The setting that names the source.
pub const SETTING: &str = "AIRLOCK_ADVISORIES";
/// Raised when what an index holds changes, so that old ones are not read.
const INDEX_VERSION: u32 = 1;
/// How long what was loaded, or failed to load, is used without a look at the disk.
const TRUSTED_FOR: Duration = Duration::from_secs(30);

/// Where advisories come from.
#[derive(Debug, Clone)]
pub enum AdvisorySource {
    /// Only rows say what is vulnerable.
    None,
    /// A folder or an archive.
    Path(PathBuf),
    Url(Url),
}

#[derive(Clone)]
pub struct AdvisorySettings {
    pub source: AdvisorySource,
    /// The folder for the indexes.
    pub cache: PathBuf,
    /// How old a download may get before the server is asked again.
    pub refresh_after: Duration,
    pub outbound: Outbound,
}

pub struct Database {
    settings: AdvisorySettings,
    /// Each has a lock of its own, so that one download holds up only those who need it.
    loaded: Mutex<BTreeMap<Ecosystem, Arc<tokio::sync::Mutex<Option<Loaded>>>>>,
}

#[derive(Clone)]
struct Loaded {
    index: Option<Arc<Index>>,
    /// Why there is no index, or only an old one.
    trouble: Option<String>,
    at: Instant,
}

/// The advisories that are at hand for one piece of work.
#[derive(Clone, Default)]
pub struct Known {
    indexes: BTreeMap<Ecosystem, Arc<Index>>,
    /// What is missing from them, and so cannot be called clean.
    pub gaps: Vec<String>,
    /// The ecosystems that those gaps are in.
    pub incomplete: BTreeSet<Ecosystem>,
}

impl Known {
    /// Makes them from a list, in which each advisory follows its ecosystem and its package.
    pub fn from_list<'a>(
        list: impl IntoIterator<Item = (Ecosystem, &'a str, &'a Advisory)>,
    ) -> Result<Self> {
        let mut indexers = BTreeMap::new();
        for (ecosystem, package, advisory) in list {
            let indexer = indexers.entry(ecosystem);
            let indexer = indexer.or_insert_with(|| Indexer::new(ecosystem, String::new()));
            indexer.add(&ecosystem.canonical_name(package), advisory);
        }
        let mut known = Self::default();
        for (ecosystem, indexer) in indexers {
            known.indexes.insert(ecosystem, Arc::new(indexer.finish()?));
        }
        Ok(known)
    }

    /// Gives a digest that changes whenever an advisory does, or a gap opens or closes.
    pub fn digest(&self) -> String {
        let mut digest = Sha256::new_with_prefix(format!("{:?}", self.incomplete));
        for index in self.indexes.values() {
            digest.update(index.digest());
        }
        hex::encode(&digest.finalize()[..12])
    }

    /// Gives the advisories of a package, whichever versions they affect.
    pub fn of(&self, ecosystem: Ecosystem, package: &str) -> Vec<Advisory> {
        let index = self.indexes.get(&ecosystem);
        let found = index.map(|index| index.of(&ecosystem.canonical_name(package)));
        found.unwrap_or_default()
    }

    /// Gives the advisories that affect one version of a package.
    pub fn affecting(&self, ecosystem: Ecosystem, package: &str, version: &str) -> Vec<Advisory> {
        let mut advisories = self.of(ecosystem, package);
        advisories.retain(|advisory| advisory.affects(ecosystem, version));
        advisories
    }
}

impl Database {
    /// Makes the database. It reads nothing until it is used.
    pub fn new(settings: AdvisorySettings) -> Self {
        Self {
            settings,
            loaded: Mutex::default(),
        }
    }

    /// Gives the advisories of these ecosystems. What cannot be had is among the gaps.
    pub async fn known(&self, ecosystems: impl IntoIterator<Item = Ecosystem>) -> Known {
        let mut known = Known::default();
        for ecosystem in ecosystems {
            let loaded = self.current(ecosystem).await;
            let lack = loaded.index.as_deref().and_then(lack_of);
            if let Some(trouble) = loaded.trouble.or(lack) {
                let gap = format!("the advisories of {ecosystem}: {trouble} ({SETTING})");
                known.gaps.push(gap);
                known.incomplete.insert(ecosystem);
            }
            known
                .indexes
                .extend(loaded.index.map(|index| (ecosystem, index)));
        }
        known
    }

    /// Says where advisories come from, for `airlock doctor`. It downloads nothing.
    pub fn describe(&self) -> Result<String, String> {
        match &self.settings.source {
            AdvisorySource::None => Ok("advisories come only from rows".into()),
            AdvisorySource::Url(url) => Ok(format!(
                "advisories come from {}",
                url.origin().ascii_serialization()
            )),
            AdvisorySource::Path(path) => match path.metadata() {
                Ok(_) => Ok(format!("advisories come from {}", path.display())),
                Err(error) => Err(format!("{SETTING} names {}: {error}", path.display())),
            },
        }
    }

    async fn current(&self, ecosystem: Ecosystem) -> Loaded {
        let slot = self.loaded.lock().entry(ecosystem).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(loaded) = slot
            .as_ref()
            .filter(|loaded| loaded.at.elapsed() < TRUSTED_FOR)
        {
            return loaded.clone();
        }
        let saved_at = self.place_of_index(ecosystem);
        let mut trouble = None;
        let index = match self.load(ecosystem, &saved_at).await {
            Ok(index) => Some(index),
            Err(error) => {
                let old = Index::load(&saved_at);
                let outcome = if old.is_some() { "refreshed" } else { "read" };
                trouble = Some(format!("they could not be {outcome}, as {error:#}"));
                old
            }
        };
        let loaded = Loaded {
            index: index.map(Arc::new),
            trouble,
            at: Instant::now(),
        };
        slot.insert(loaded).clone()
    }

    async fn load(&self, ecosystem: Ecosystem, saved_at: &Path) -> Result<Index> {
        let saved_at = saved_at.to_owned();
        match self.settings.source.clone() {
            AdvisorySource::None => Indexer::new(ecosystem, String::new()).finish(),
            AdvisorySource::Path(path) => {
                spawn_blocking(move || local::index(&path, ecosystem, &saved_at)).await?
            }
            AdvisorySource::Url(url) => self.load_download(&url, ecosystem, saved_at).await,
        }
    }

    async fn load_download(
        &self,
        url: &Url,
        ecosystem: Ecosystem,
        saved_at: PathBuf,
    ) -> Result<Index> {
        let saved = Index::load(&saved_at);
        let age = || saved_at.metadata().ok()?.modified().ok()?.elapsed().ok();
        let saved = match saved {
            Some(saved) if age().is_some_and(|age| age < self.settings.refresh_after) => {
                return Ok(saved);
            }
            other => other,
        };
        let tag = saved.as_ref().map_or("", |saved| &saved.header.stamp);
        let Some(download) = download::fetch(url, ecosystem, tag, &self.settings.outbound).await?
        else {
            File::open(&saved_at)?.set_modified(SystemTime::now())?;
            return saved.ok_or_else(|| anyhow::anyhow!("the server sent no archive"));
        };
        spawn_blocking(move || {
            let mut indexer = Indexer::new(ecosystem, download.tag);
            indexer.add_archive(download.file)?;
            let index = indexer.finish()?;
            index.save(&saved_at)?;
            Ok(index)
        })
        .await?
    }

    fn place_of_index(&self, ecosystem: Ecosystem) -> PathBuf {
        let identity = format!("{INDEX_VERSION} {:?}", self.settings.source);
        let hash = hex::encode(&Sha256::digest(identity)[..8]);
        let name = format!("{}-{hash}.index", ecosystem.github_name());
        self.settings.cache.join(name)
    }
}

/// Says what an index lacks, if anything.
fn lack_of(index: &Index) -> Option<String> {
    let header = &index.header;
    if header.unreadable > 0 {
        let count = header.unreadable;
        return Some(format!(
            "{count} could not be read, such as {}",
            header.first_unreadable
        ));
    }
    index.is_empty().then(|| "the database has none".into())
}
