//! One ecosystem's advisories, by package.
//!
//! An index is text: a header, and then one line for each advisory, sorted by package. So it is
//! usable as soon as it is read, and only the advisories that are asked for are ever parsed.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use airlock_types::packages::Ecosystem;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::advisory::merge_aliases;
use crate::{Advisory, osv};

const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    /// Changes whenever the source does.
    pub stamp: String,
    /// How many documents could not be read.
    pub unreadable: usize,
    /// The first of those, with the cause.
    pub first_unreadable: String,
}

pub struct Index {
    pub header: Header,
    text: String,
    lines: Vec<Range<usize>>,
    digest: OnceLock<[u8; 32]>,
}

impl Index {
    fn new(text: String) -> Result<Self> {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            lines.push(start..start + line.len());
            start += line.len();
        }
        let header = text.lines().next().unwrap_or_default();
        let header = serde_json::from_str(header)?;
        lines.remove(0);
        Ok(Self {
            header,
            text,
            lines,
            digest: OnceLock::new(),
        })
    }

    /// Reads an index that was saved. One that is missing or damaged is simply made again.
    pub fn load(path: &Path) -> Option<Self> {
        Self::new(std::fs::read_to_string(path).ok()?).ok()
    }

    /// Saves it whole or not at all, as other processes may be reading.
    pub fn save(&self, path: &Path) -> Result<()> {
        let folder = path.parent().context("an index needs a folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    }

    /// Gives the digest of its advisories. A new download of the same ones has the same.
    pub fn digest(&self) -> &[u8; 32] {
        let advisories = self.text.split_once('\n').unwrap_or_default().1;
        self.digest
            .get_or_init(|| Sha256::digest(advisories).into())
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Gives the advisories of the package with this canonical name, with aliases merged.
    pub fn of(&self, package: &str) -> Vec<Advisory> {
        let prefix = format!("{package}\t");
        let line_at = |span: &Range<usize>| &self.text[span.clone()];
        let first = self
            .lines
            .partition_point(|span| line_at(span) < prefix.as_str());
        let lines = self.lines[first..].iter().map(line_at);
        let documents = lines.map_while(|line| line.strip_prefix(&prefix));
        merge_aliases(documents.filter_map(|json| serde_json::from_str(json).ok()))
    }
}

/// Collects documents for an index.
pub struct Indexer {
    ecosystem: Ecosystem,
    header: Header,
    lines: Vec<String>,
}

impl Indexer {
    pub fn new(ecosystem: Ecosystem, stamp: String) -> Self {
        Self {
            ecosystem,
            header: Header {
                stamp,
                ..Header::default()
            },
            lines: Vec::new(),
        }
    }

    pub fn add(&mut self, package: &str, advisory: &Advisory) {
        if !package.contains(char::is_control) {
            let json = serde_json::json!(advisory);
            self.lines.push(format!("{package}\t{json}\n"));
        }
    }

    /// Adds one OSV document. One that cannot be read is counted, and the rest go on.
    pub fn add_document(&mut self, name: &str, document: impl Read) {
        let mut json = Vec::new();
        let read = document.take(MAX_DOCUMENT_BYTES).read_to_end(&mut json);
        match read.and_then(|_| Ok(osv::read(&json, self.ecosystem)?)) {
            Ok(entries) => {
                for entry in entries {
                    self.add(&entry.package, &entry.advisory);
                }
            }
            Err(error) => {
                if self.header.unreadable == 0 {
                    self.header.first_unreadable = format!("{name}: {error}");
                }
                self.header.unreadable += 1;
            }
        }
    }

    /// Adds the documents in a zip archive.
    pub fn add_archive(&mut self, file: File) -> Result<()> {
        let mut archive = zip::ZipArchive::new(std::io::BufReader::new(file))?;
        for position in 0..archive.len() {
            let member = archive.by_index(position)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            if name.ends_with(".json") {
                self.add_document(&name, member);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Index> {
        self.lines.sort_unstable();
        let header = serde_json::to_string(&self.header)?;
        Index::new(format!("{header}\n{}", self.lines.concat()))
    }
}
