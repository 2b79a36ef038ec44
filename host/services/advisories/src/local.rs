//! Advisories in a folder or an archive on this computer.

use std::fs::File;
use std::path::{Path, PathBuf};

use airlock_types::packages::Ecosystem;
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::index::{Index, Indexer};

/// Gives the index of `source`. It is made again only if a file has changed since it was saved.
pub fn index(source: &Path, ecosystem: Ecosystem, saved_at: &Path) -> Result<Index> {
    let files = files_of(source, ecosystem)?;
    let stamp = stamp_of(&files)?;
    if let Some(saved) = Index::load(saved_at).filter(|saved| saved.header.stamp == stamp) {
        return Ok(saved);
    }
    let mut indexer = Indexer::new(ecosystem, stamp);
    for path in &files {
        let name = path.display().to_string();
        let file = File::open(path).context(name.clone())?;
        if has_extension(path, "json") {
            // A gap can be shown in a pull request, where this computer's folders do not belong.
            indexer.add_document(
                &path.file_name().unwrap_or_default().to_string_lossy(),
                file,
            );
        } else {
            indexer.add_archive(file).context(name)?;
        }
    }
    let index = indexer.finish()?;
    index.save(saved_at)?;
    Ok(index)
}

/// Lists the documents and archives. A folder with another ecosystem's name holds only that one's.
fn files_of(source: &Path, ecosystem: Ecosystem) -> Result<Vec<PathBuf>> {
    let may_matter = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_anothers = entry.depth() == 1
            && Ecosystem::from_word(&name).is_some_and(|named| named != ecosystem);
        entry.depth() == 0 || !(is_anothers || name.starts_with('.'))
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(source).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(may_matter) {
        let entry = entry?;
        let path = entry.path();
        let is_wanted =
            entry.depth() == 0 || has_extension(path, "json") || has_extension(path, "zip");
        if is_wanted && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn stamp_of(files: &[PathBuf]) -> Result<String> {
    let mut hash = Sha256::new();
    for path in files {
        let metadata = path.metadata()?;
        hash.update(format!(
            "{path:?} {} {:?}",
            metadata.len(),
            metadata.modified()?
        ));
    }
    Ok(hex::encode(hash.finalize()))
}
