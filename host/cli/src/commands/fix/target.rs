//! What `airlock fix` works on.

use std::path::Path;
use std::sync::Arc;

use airlock_git::{Folder, FolderForge, Revision};
use airlock_lockfiles::{Inventory, Role};
use airlock_proof::inventory_of;
use airlock_scanner::Scanner;
use airlock_types::Repository;
use anyhow::{Result, bail, ensure};

use crate::arguments::Fix;
use crate::settings::Settings;

pub enum Target {
    Folder(Arc<FolderForge>),
    Repository(Repository),
}

impl Target {
    /// Takes `name` for a folder if there is one. The settings then serve that to the plugin.
    pub async fn open(name: &str, settings: &mut Settings) -> Result<Self> {
        if !Path::new(name).exists() {
            let Some(repository) = settings.catalog.reach.repository(name) else {
                bail!("there is no such folder, and that is no repository's owner/name or URL");
            };
            settings.forges.check_can_reach(repository.as_str())?;
            return Ok(Self::Repository(repository));
        }
        let folder = Folder::open(Path::new(name), &settings.secrets).await?;
        let mut uncommitted = folder.uncommitted().await?;
        uncommitted.retain(|path| Role::of(path).is_some());
        ensure!(
            uncommitted.is_empty(),
            "{} has changes that are not committed; commit or stash them first",
            uncommitted.join(", ")
        );
        let forge = Arc::new(FolderForge {
            commit: folder.commit().await?,
            folder,
            author: settings.forges.default.site.author.clone(),
            patches: settings.forges.patches.clone(),
        });
        settings.folder = Some(forge.clone());
        settings.catalog.reach.default_forge.globs.clear();
        Ok(Self::Folder(forge))
    }

    /// Gives the name that it has in rows and receipts.
    pub fn name(&self) -> String {
        let forge = match self {
            Self::Repository(repository) => return repository.to_string(),
            Self::Folder(forge) => forge,
        };
        let own_name = forge.folder.path().file_name().unwrap_or_default();
        let name = format!("local/{}", own_name.to_string_lossy());
        name.parse::<Repository>()
            .map_or("local/folder".into(), |_| name)
    }

    pub async fn inventory(&self, scanner: &Arc<Scanner>) -> Result<Inventory> {
        Ok(match self {
            Self::Folder(forge) => inventory_of(&forge.folder.git, &forge.commit).await?,
            Self::Repository(repository) => {
                scanner
                    .inventory(repository, Revision::DefaultBranch)
                    .await?
            }
        })
    }

    /// Gives the plugin's parameters, each as `NAME=VALUE`.
    pub fn parameters(&self, arguments: &Fix) -> Result<Vec<String>> {
        for pair in &arguments.parameters {
            match (pair.split('=').next().unwrap_or_default(), self) {
                ("dry_run", _) => bail!("write --dry-run in place of --param {pair}"),
                ("deliver" | "group_by", Self::Folder(_)) => {
                    bail!("--param {pair} is for a repository; a folder gets one patch")
                }
                _ => {}
            }
        }
        let own: &[&str] = match self {
            Self::Folder(_) => &["deliver=patch", "group_by=repository"],
            Self::Repository(_) if arguments.dry_run => &["dry_run=true"],
            Self::Repository(_) => &[],
        };
        let own = own.iter().map(|pair| (*pair).to_owned());
        Ok(own.chain(arguments.parameters.iter().cloned()).collect())
    }

    /// Tells whether anyone can get at the base of a fix, and so check its receipt.
    pub async fn can_be_cloned(&self) -> bool {
        match self {
            Self::Folder(forge) => forge.folder.commit_named("HEAD").await.is_some(),
            Self::Repository(_) => true,
        }
    }
}
