//! Keeps the plugins that the policy file pins in this server's own plugin folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::{Catalog, Trust};
use airlock_engine::digest_of;
use airlock_oci::{Reference, Registries};
use anyhow::{Result, ensure};
use tokio::time::Instant;

use crate::plugin_file::{Asker, PluginFile, file_name_of};
use crate::settings::{Policy, PolicyFile};

/// How often the policy file is looked at.
const PAUSE: Duration = Duration::from_secs(2);
/// How soon a plugin that could not be pulled is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub struct Pinned {
    pub catalog: Arc<Catalog>,
    pub folder: PathBuf,
    pub policy: PolicyFile,
    pub registries: Registries,
}

/// What the policy file asks for. Trust is part of it, so a new key has signatures fetched anew.
#[derive(PartialEq)]
struct Wanted {
    plugins: Vec<Reference>,
    trust: Trust,
}

/// Gives the policy's trust, with the files in `folder` that are not yet what it pins.
pub fn trust_in(folder: &Path, policy: Policy) -> Trust {
    let mut trust = policy.trust;
    for reference in &policy.plugins {
        let file = PluginFile::new(folder, reference.name());
        if !file.is_pulled_by(reference) {
            trust.outdated_files.insert(file_name_of(reference.name()));
        }
    }
    trust
}

impl Pinned {
    /// Pulls and removes plugins as the policy file changes, for ever.
    pub async fn follow(self) {
        let mut done = None;
        let mut next_try = None;
        loop {
            // The watcher of the folder reports a policy file that cannot be read.
            if let Ok(policy) = self.policy.read() {
                let wanted = Wanted {
                    plugins: policy.plugins,
                    trust: policy.trust,
                };
                let is_due = next_try.is_some_and(|time| time <= Instant::now());
                if is_due || done.as_ref() != Some(&wanted) {
                    let is_complete = self.bring_up_to_date(&wanted.plugins).await;
                    next_try = (!is_complete).then(|| Instant::now() + RETRY_AFTER);
                    done = Some(wanted);
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Makes the folder match the list, and says whether all of it could be pulled.
    async fn bring_up_to_date(&self, plugins: &[Reference]) -> bool {
        if let Err(error) = self.remove_all_but(plugins) {
            tracing::warn!("a plugin that is no longer pinned stays: {error:#}");
        }
        let mut is_complete = true;
        let mut missing = BTreeMap::new();
        for reference in plugins {
            let file = PluginFile::new(&self.folder, reference.name());
            let Err(error) = self.pull(reference, &file).await else {
                continue;
            };
            tracing::warn!("a pinned plugin stays as it is: {error:#}");
            is_complete = false;
            if !file.is_pulled_by(reference) {
                missing.insert(file_name_of(reference.name()), format!("{error:#}"));
            }
        }
        self.catalog.show_missing(&missing);
        is_complete
    }

    async fn pull(&self, reference: &Reference, file: &PluginFile) -> Result<()> {
        let pulled = self.registries.pull(reference).await?;
        if let Some(present) = file.digest()
            && file.source().is_none()
            && present != digest_of(&pulled.component)
        {
            ensure!(
                self.catalog.has_shipped(&present).await?,
                "{reference} would replace {}, which was not pulled; remove that file",
                file.path.display()
            );
        }
        file.install(&pulled, Asker::Policy)?;
        if let Ok(Some(now)) = self.registries.where_tag_moved(reference).await {
            tracing::warn!(
                "the tag of {reference} has moved, and the pinned digest is used; it is now {now}"
            );
        }
        Ok(())
    }

    fn remove_all_but(&self, plugins: &[Reference]) -> Result<()> {
        for name in PluginFile::pulled_into(&self.folder)? {
            let file = PluginFile::new(&self.folder, &name);
            let was_pinned = file
                .source()
                .is_some_and(|source| source.asker == Asker::Policy);
            if was_pinned && plugins.iter().all(|pinned| pinned.name() != name) {
                file.remove()?;
            }
        }
        Ok(())
    }
}
