//! Reads what a proof needs from git.

use std::collections::BTreeMap;

use airlock_git::{Folder, Git, TreeFile};
use airlock_lockfiles::{Files, Inventory, MAX_FILE_BYTES, Role};
use airlock_types::CallError;
use sha2::{Digest, Sha256};

/// What two trees lock, and how they differ.
#[derive(Default)]
pub struct Comparison {
    pub before: Inventory,
    pub after: Inventory,
    /// Every path that differs, whatever kind of file it is.
    pub changed: Vec<String>,
    /// The SHA-256 of each lock file and manifest among those, as it is afterwards.
    pub checksums: BTreeMap<String, String>,
}

impl Comparison {
    /// Compares two inventories of trees that differ in nothing else.
    pub fn between(before: Inventory, after: Inventory) -> Self {
        Self {
            changed: after.files.changed_since(&before.files),
            before,
            after,
            checksums: BTreeMap::new(),
        }
    }

    /// Reads two commits or trees.
    pub async fn read(git: &Git<'_>, before: &str, after: &str) -> Result<Self, CallError> {
        let changed = git.changed_paths(before, after).await?;
        let files = git.files(after, has_role, MAX_FILE_BYTES).await?;
        let mut checksums = BTreeMap::new();
        for file in files.iter().filter(|file| changed.contains(&file.path)) {
            if let Ok(content) = &file.content {
                checksums.insert(file.path.clone(), hex::encode(Sha256::digest(content)));
            }
        }
        Ok(Self {
            after: parse(files).await?,
            before: inventory_of(git, before).await?,
            changed,
            checksums,
        })
    }
}

/// Reads what a commit or a tree locks.
pub async fn inventory_of(git: &Git<'_>, tree: &str) -> Result<Inventory, CallError> {
    parse(git.files(tree, has_role, MAX_FILE_BYTES).await?).await
}

/// Reads what the files in a folder lock, committed or not.
pub async fn inventory_of_folder(folder: &Folder) -> Result<Inventory, CallError> {
    parse(folder.files(has_role, MAX_FILE_BYTES).await?).await
}

fn has_role(path: &str) -> bool {
    Role::of(path).is_some()
}

/// Parses on a thread of its own, as a large lock file takes seconds.
async fn parse(tree_files: Vec<TreeFile>) -> Result<Inventory, CallError> {
    let parsing = tokio::task::spawn_blocking(|| {
        let mut files = Files::default();
        for TreeFile { path, content } in tree_files {
            files.insert(&path, content.as_deref().map_err(String::clone));
        }
        Inventory::of(files)
    });
    let failed = |error| CallError::Failed(format!("reading the lock files failed: {error}"));
    parsing.await.map_err(failed)
}
