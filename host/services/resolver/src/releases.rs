//! Finds out whether anything has been released that could help where a fix has failed.

use std::collections::BTreeSet;
use std::sync::Arc;

use airlock_gateway::Gateway;
use airlock_lockfiles::{Files, Lock};
use chrono::{DateTime, Utc};

use crate::Obstacle;
use crate::registry::{Client, Registry};

/// How many of a package's highest releases are looked at. Some registries take a request for each.
const HIGHEST: usize = 20;

/// Asks registries for new releases.
pub struct Releases(Client);

impl Releases {
    /// Prepares to ask. `variables` are those of the sandboxes, which may name a mirror.
    pub fn new(gateway: Arc<Gateway>, variables: Vec<(String, String)>) -> Self {
        Self(Client::new(gateway, variables))
    }

    /// Names a release since a time of a locked package, or of one that brings it in.
    pub async fn since(
        &self,
        lock: &Lock,
        files: &Files,
        name: &str,
        time: DateTime<Utc>,
    ) -> Result<Option<String>, Obstacle> {
        let registries = self.0.for_lock(lock, files);
        let mut names: BTreeSet<String> =
            lock.named(name).flat_map(|one| lock.path_to(one)).collect();
        names.insert(name.to_owned());
        for package in names
            .iter()
            .flat_map(|name| lock.named(name))
            .collect::<Vec<_>>()
        {
            let listing = match registries.listing(package).await {
                Err(Obstacle::Beyond(_)) => continue,
                listing => listing?,
            };
            let locked = lock.version_of(package);
            for release in listing.releases.iter().rev().take(HIGHEST) {
                let is_usable = release.version > locked
                    && !release.is_yanked
                    && !release.version.is_prerelease();
                if is_usable && registries.published(release).await? > Some(time) {
                    return Ok(Some(format!("{} {}", package.name, release.version)));
                }
            }
        }
        Ok(None)
    }
}
