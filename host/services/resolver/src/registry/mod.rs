//! What registries say of their packages. The host asks them itself, so no sandbox can lie about a
//! release's age.

mod cargo;
mod go;
mod npm;
mod pypi;

use std::collections::HashMap;
use std::sync::Arc;

use airlock_gateway::Gateway;
use airlock_lockfiles::{Files, Lock, Package, Range, Source, public_registries};
use airlock_types::names::shorten;
use airlock_types::packages::{Ecosystem, Version};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use crate::Obstacle;

/// All the releases of one package, in rising order.
#[derive(Default)]
pub struct Listing {
    pub releases: Vec<Release>,
    /// Where its makers describe their releases.
    pub notes: Option<String>,
}

pub struct Release {
    pub version: Version,
    pub is_yanked: bool,
    /// Whether another release of its line is the better choice: it is deprecated, or would have to
    /// be built.
    pub is_discouraged: bool,
    pub published: Fact<Option<DateTime<Utc>>>,
    pub wants: Fact<Vec<Wanted>>,
    pub checksums: Checksums,
}

/// The checksums of a release's archive, as an npm registry gives them.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Checksums {
    pub shasum: Option<String>,
    pub integrity: Option<String>,
}

/// Something about a release that its listing has, or that takes a request of its own.
pub enum Fact<T> {
    Listed(T),
    At(String),
    /// It would take building the release to learn it.
    Unknown,
}

/// A release's dependency.
#[derive(Debug, Clone, PartialEq)]
pub struct Wanted {
    pub name: String,
    pub range: Range,
    /// Whether it has to share one version with the rest of the project.
    pub is_shared: bool,
    /// Whether only some environments, extras or features need it.
    pub is_conditional: bool,
}

/// The registries of one lock file.
#[async_trait]
pub trait Registry: Send + Sync {
    async fn listing(&self, package: &Package) -> Result<Arc<Listing>, Obstacle>;

    async fn wants(&self, release: &Release) -> Result<Vec<Wanted>, Obstacle>;

    /// Gives None if the registry does not say.
    async fn published(&self, release: &Release) -> Result<Option<DateTime<Utc>>, Obstacle>;
}

impl Listing {
    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases.iter().find(|one| one.version == *version)
    }
}

/// Asks registries through a gateway, and remembers their answers for one call.
pub struct Client {
    gateway: Arc<Gateway>,
    /// The variables that the operator gives every sandbox, which may name a mirror.
    variables: Vec<(String, String)>,
    listings: Cache<Arc<Listing>>,
    wants: Cache<Vec<Wanted>>,
}

/// Values by their URLs. Those who ask for one at once share a request.
struct Cache<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone> Cache<T> {
    async fn get(
        &self,
        url: &str,
        fetch: impl Future<Output = Result<T, Obstacle>>,
    ) -> Result<T, Obstacle> {
        let cell = self.0.lock().entry(url.to_owned()).or_default().clone();
        cell.get_or_try_init(|| fetch).await.cloned()
    }
}

impl Client {
    pub fn new(gateway: Arc<Gateway>, variables: Vec<(String, String)>) -> Self {
        Self {
            gateway,
            variables,
            listings: Cache(Mutex::default()),
            wants: Cache(Mutex::default()),
        }
    }

    /// Gives the registries of a lock, which `files` may have settings for.
    pub fn for_lock<'a>(&'a self, lock: &Lock, files: &'a Files) -> Registries<'a> {
        Registries {
            client: self,
            ecosystem: lock.ecosystem(),
            lock_path: lock.path.clone(),
            files,
        }
    }

    /// Gets a document, or None if there is none at that address.
    async fn find(&self, url: &str, accept: &str) -> Result<Option<Vec<u8>>, Obstacle> {
        let fetched = self.gateway.fetch(url, accept).await;
        fetched.map_err(|reason| {
            Obstacle::Unavailable(format!("the registry cannot be asked: {reason}"))
        })
    }

    async fn get(&self, url: &str, accept: &str) -> Result<Vec<u8>, Obstacle> {
        let missing =
            || Obstacle::Beyond(format!("the registry has nothing at {}", shorten(url, 200)));
        self.find(url, accept).await?.ok_or_else(missing)
    }

    fn variable(&self, names: &[&str]) -> Option<String> {
        let is_named = |name: &str| names.iter().any(|one| one.eq_ignore_ascii_case(name));
        let found = self.variables.iter().find(|(name, _)| is_named(name));
        found.map(|(_, value)| value.clone())
    }
}

pub struct Registries<'a> {
    client: &'a Client,
    ecosystem: Ecosystem,
    lock_path: String,
    files: &'a Files,
}

impl Registries<'_> {
    /// Gives the registry that the lock file names, or else the one that the tool would use.
    fn address_of(&self, package: &Package) -> Result<String, Obstacle> {
        let configured = match package.source.canonical(self.ecosystem) {
            Source::Registry(url) => Some(url),
            Source::UsualRegistry => self.configured_for(&package.name),
            Source::Elsewhere(_) | Source::Local => {
                let reason = format!("`{}` does not come from a registry", package.name);
                return Err(Obstacle::Beyond(reason));
            }
        };
        let public = public_registries(self.ecosystem).first().copied();
        let address = configured.as_deref().or(public).unwrap_or_default();
        Ok(address.trim_end_matches('/').to_owned())
    }

    fn configured_for(&self, name: &str) -> Option<String> {
        let client = self.client;
        match self.ecosystem {
            Ecosystem::Npm => {
                let mirror = client.variable(&["NPM_CONFIG_REGISTRY", "YARN_NPM_REGISTRY_SERVER"]);
                npm::configured_registry(name, &self.lock_path, self.files, mirror)
            }
            Ecosystem::PyPi => client.variable(&["UV_DEFAULT_INDEX", "PIP_INDEX_URL"]),
            Ecosystem::Go => client
                .variable(&["GOPROXY"])?
                .split([',', '|'])
                .next()
                .map(str::to_owned),
            _ => None,
        }
    }
}

#[async_trait]
impl Registry for Registries<'_> {
    async fn listing(&self, package: &Package) -> Result<Arc<Listing>, Obstacle> {
        let client = self.client;
        let registry = self.address_of(package)?;
        let name = checked_word(&package.name)?;
        let fetch = async {
            let mut listing = match self.ecosystem {
                Ecosystem::Npm => npm::listing(client, &registry, name).await?,
                Ecosystem::PyPi => pypi::listing(client, &registry, name).await?,
                Ecosystem::Cargo => cargo::listing(client, &registry, name).await?,
                Ecosystem::Go => go::listing(client, &registry, name).await?,
                _ => Listing::default(),
            };
            listing
                .releases
                .retain(|one| checked_word(one.version.as_str()).is_ok());
            listing
                .releases
                .sort_by(|one, other| one.version.cmp(&other.version));
            listing.notes = listing.notes.filter(|url| is_plain_link(url));
            Ok(Arc::new(listing))
        };
        client
            .listings
            .get(&format!("{registry} {name}"), fetch)
            .await
    }

    async fn wants(&self, release: &Release) -> Result<Vec<Wanted>, Obstacle> {
        match &release.wants {
            Fact::Listed(wants) => Ok(wants.clone()),
            Fact::Unknown => Ok(Vec::new()),
            Fact::At(url) => {
                self.client
                    .wants
                    .get(url, pypi::wants(self.client, url))
                    .await
            }
        }
    }

    async fn published(&self, release: &Release) -> Result<Option<DateTime<Utc>>, Obstacle> {
        match &release.published {
            Fact::Listed(time) => Ok(*time),
            Fact::Unknown => Ok(None),
            Fact::At(url) => go::published(self.client, url).await,
        }
    }
}

/// Refuses a name or a version that could be taken for more than that in a URL or a command.
pub fn checked_word(word: &str) -> Result<&str, Obstacle> {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "@/._+!~-".contains(character);
    if word.chars().all(is_plain) && !word.starts_with('-') && !word.contains("..") {
        return Ok(word);
    }
    let shown = shorten(word, 100);
    Err(Obstacle::Beyond(format!(
        "{shown:?} cannot be passed to a package manager"
    )))
}

/// Tells whether a stranger's URL can stand in a pull request as it is.
fn is_plain_link(url: &str) -> bool {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "/:._#%~-".contains(character);
    url.starts_with("https://") && url.len() <= 200 && url.chars().all(is_plain)
}

/// Gives the page of releases of a repository on GitHub, from any address of that repository.
fn releases_page(repository: &str) -> Option<String> {
    let (_, path) = repository.split_once("github.com")?;
    let mut parts = path.get(1..)?.split(['/', '#']);
    let owner = parts.next()?;
    let name = parts.next()?.trim_end_matches(".git");
    Some(format!("https://github.com/{owner}/{name}/releases"))
}

fn parse_json<T: DeserializeOwned>(document: &[u8], name: &str) -> Result<T, Obstacle> {
    serde_json::from_slice(document).map_err(|error| {
        Obstacle::Unavailable(format!(
            "the registry's answer on `{name}` cannot be read: {error}"
        ))
    })
}

fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc())
}
