//! What one lock file holds, whatever its format.

use std::collections::{BTreeSet, VecDeque};

use airlock_types::packages::{Ecosystem, Version};

use crate::{Declared, Format, Range};

/// A lock file, joined with its manifests.
#[derive(Debug, Clone)]
pub struct Lock {
    pub path: String,
    pub format: Format,
    /// The version of that format, if it has versions.
    pub format_version: String,
    pub packages: Vec<Package>,
    /// What its projects ask for themselves.
    pub direct: Vec<Direct>,
    /// The paths of its projects' manifests.
    pub manifests: Vec<String>,
    /// The packages whose version a manifest forces, whatever others ask for.
    pub overridden: BTreeSet<String>,
    /// The packages that it names without one version, as a requirements file can.
    pub unpinned: Vec<String>,
    pub(crate) manifest_disagreements: Vec<Disagreement>,
}

/// One version of one package.
#[derive(Debug, Clone, Default)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub source: Source,
    /// The other name that it is installed under, if any.
    pub alias: Option<String>,
    /// A checksum of its content.
    pub checksum: Option<String>,
    pub needs: Vec<Need>,
    pub is_direct: bool,
    /// Whether only development needs it.
    pub is_development: bool,
    /// The package through which a direct dependency reaches it soonest.
    pub(crate) parent: Option<usize>,
}

/// Where a package comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The registry that the package manager is set to.
    #[default]
    UsualRegistry,
    /// The registry at this URL.
    Registry(String),
    /// A git repository or an archive, at this address.
    Elsewhere(String),
    /// A folder of the project.
    Local,
}

/// A package's or a project's dependency.
#[derive(Debug, Clone, Default)]
pub struct Need {
    /// The name that it is asked for by.
    pub name: String,
    /// The versions that will do, if the format records them.
    pub range: Option<Range>,
    /// Its place among the lock's packages, if it is there.
    pub target: Option<usize>,
    /// Whether a lock may be without it.
    pub is_optional: bool,
    pub is_development: bool,
}

/// A package that a project asks for itself.
#[derive(Debug, Clone)]
pub struct Direct {
    /// Its place among the lock's packages.
    pub package: usize,
    pub is_development: bool,
    /// Its entry in a manifest, if there is one to read.
    pub declared: Option<Declared>,
}

/// Something that a package manager would not have locked so.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Disagreement {
    pub package: String,
    pub description: String,
}

impl Package {
    pub(crate) fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            ..Self::default()
        }
    }

    /// Tells whether it has a released version, which an advisory can be about.
    pub fn is_released(&self) -> bool {
        self.source != Source::Local && !self.version.is_empty()
    }
}

impl Need {
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }
}

impl Lock {
    pub fn ecosystem(&self) -> Ecosystem {
        self.format.ecosystem()
    }

    /// Gives a package's version, in the order of this lock's ecosystem.
    pub fn version_of(&self, package: &Package) -> Version {
        Version::new(self.ecosystem(), &package.version)
    }

    /// Gives the name of a package that is the same for all its spellings.
    pub fn key_of(&self, name: &str) -> String {
        self.ecosystem().canonical_name(name)
    }

    /// Lists the released packages.
    pub fn released(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_released())
    }

    /// Lists each released version once, by name. Of several installations it takes the one that
    /// matters most.
    pub fn distinct(&self) -> Vec<&Package> {
        let mut packages: Vec<&Package> = self.released().collect();
        packages.sort_by_key(|one| (&one.name, &one.version, one.is_development, !one.is_direct));
        packages.dedup_by_key(|one| (&one.name, &one.version));
        packages
    }

    /// Lists the released packages of one name, however it is spelled.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Package> + use<'_> {
        let key = self.key_of(name);
        self.released()
            .filter(move |package| self.key_of(&package.name) == key)
    }

    /// Names the packages from a direct dependency down to `package`. It is empty where the format
    /// does not say what brings a package in.
    pub fn path_to(&self, package: &Package) -> Vec<String> {
        if !package.is_direct && package.parent.is_none() {
            return Vec::new();
        }
        let parent_of = |child: &&Package| Some(&self.packages[child.parent?]);
        let upwards = std::iter::successors(Some(package), parent_of);
        let mut path: Vec<String> = upwards.map(|step| step.name.clone()).collect();
        path.reverse();
        path
    }

    /// Lists where it contradicts its manifests, or itself.
    pub fn disagreements(&self) -> Vec<Disagreement> {
        let mut found = self.manifest_disagreements.clone();
        for package in self.released() {
            for need in &package.needs {
                if let Some(fault) = self.fault_of(need) {
                    found.push(Disagreement {
                        package: need.name.clone(),
                        description: format!("`{}` needs `{}`{fault}", package.name, need.name),
                    });
                }
            }
        }
        found
    }

    fn fault_of(&self, need: &Need) -> Option<String> {
        if need.is_optional || self.overridden.contains(&self.key_of(&need.name)) {
            return None;
        }
        let Some(target) = need.target else {
            return Some(format!(", which {} lacks", self.path));
        };
        let target = &self.packages[target];
        let range = need.range.as_ref()?;
        let is_outside = target.is_released() && range.excludes(&target.version);
        is_outside.then(|| format!(" {}, but {} has {}", range.text, self.path, target.version))
    }

    /// Works out how each package is reached, and whether only development reaches it.
    pub(crate) fn trace(&mut self) {
        for direct in &self.direct {
            self.packages[direct.package].is_direct = true;
        }
        let mut is_reached = vec![false; self.packages.len()];
        for for_development in [false, true] {
            let mut queue: VecDeque<usize> = VecDeque::new();
            for direct in &self.direct {
                if direct.is_development == for_development && !is_reached[direct.package] {
                    is_reached[direct.package] = true;
                    queue.push_back(direct.package);
                }
            }
            while let Some(index) = queue.pop_front() {
                self.packages[index].is_development |= for_development;
                // What a project needs is direct, and so is queued as what it is needed for.
                if self.packages[index].source != Source::Local || !self.is_project(index) {
                    self.queue_needs(index, &mut is_reached, &mut queue);
                }
            }
        }
    }

    fn is_project(&self, index: usize) -> bool {
        let mut targets = self.packages[index]
            .needs
            .iter()
            .flat_map(|need| need.target);
        targets.all(|target| self.packages[target].is_direct)
    }

    fn queue_needs(&mut self, index: usize, is_reached: &mut [bool], queue: &mut VecDeque<usize>) {
        for position in 0..self.packages[index].needs.len() {
            let Some(target) = self.packages[index].needs[position].target else {
                continue;
            };
            if !std::mem::replace(&mut is_reached[target], true) {
                let child = &mut self.packages[target];
                child.parent = (!child.is_direct).then_some(index);
                queue.push_back(target);
            }
        }
    }
}
