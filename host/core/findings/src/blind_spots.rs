//! Where a source has not looked, so that finding nothing there closes nothing.

use std::collections::{HashMap, HashSet};

use airlock_types::packages::Ecosystem;

use crate::{Finding, Package};

/// A part of a repository that a source did not check.
#[derive(Debug, Clone, PartialEq)]
pub enum BlindSpot {
    /// Any part may be missing.
    Anywhere,
    /// All packages of an ecosystem.
    Ecosystem(Ecosystem),
    /// The files of an ecosystem in one folder.
    Folder(Ecosystem, String),
    /// One package, wherever it is.
    Package(Package),
    /// One package, in the file that no longer pins it.
    Unpinned(Package, String),
}

impl BlindSpot {
    /// Gives the one package that it concerns, if it is about one.
    pub(crate) fn package(&self) -> Option<&Package> {
        match self {
            Self::Package(package) | Self::Unpinned(package, _) => Some(package),
            Self::Anywhere | Self::Ecosystem(_) | Self::Folder(..) => None,
        }
    }
}

/// A survey's blind spots, arranged so that each finding is checked in a few steps.
#[derive(Default)]
pub(crate) struct BlindSpots {
    is_anywhere: bool,
    ecosystems: HashSet<Ecosystem>,
    folders: HashMap<Ecosystem, HashSet<String>>,
    /// By their keys.
    packages: HashSet<String>,
    /// The files, by the keys of their unpinned packages.
    unpinned: HashMap<String, HashSet<String>>,
}

impl BlindSpots {
    pub fn of(spots: Vec<BlindSpot>) -> Self {
        let mut all = Self::default();
        for spot in spots {
            match spot {
                BlindSpot::Anywhere => all.is_anywhere = true,
                BlindSpot::Ecosystem(ecosystem) => {
                    all.ecosystems.insert(ecosystem);
                }
                BlindSpot::Folder(ecosystem, folder) => {
                    all.folders.entry(ecosystem).or_default().insert(folder);
                }
                BlindSpot::Package(package) => {
                    all.packages.insert(package.key());
                }
                BlindSpot::Unpinned(package, file) => {
                    all.unpinned.entry(package.key()).or_default().insert(file);
                }
            }
        }
        all
    }

    /// Tells whether a finding could be there and not be seen.
    pub fn hide(&self, finding: &Finding) -> bool {
        self.is_anywhere
            || self.ecosystems.contains(&finding.package.rules())
            || self.packages.contains(&finding.package.key())
            || self.hide_a_file_of(finding)
    }

    /// Tells whether a file that a finding was found in, or may have been, was not checked for it.
    pub fn hide_a_file_of(&self, finding: &Finding) -> bool {
        let folders = self.folders.get(&finding.package.rules());
        let unpinned = self.unpinned.get(&finding.package.key());
        let is_hidden = |file: &String| {
            let (folder, _) = file.rsplit_once('/').unwrap_or_default();
            folders.is_some_and(|folders| folders.contains(folder))
                || unpinned.is_some_and(|files| files.contains(file))
        };
        match &finding.facts.files[..] {
            [] => folders.is_some() || unpinned.is_some(),
            files => files.iter().any(is_hidden),
        }
    }
}
