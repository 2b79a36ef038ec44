//! Joins what a lock file says with what its manifests say.

use std::collections::{BTreeSet, HashMap};

use airlock_types::packages::Ecosystem;

use crate::manifests::Manifest;
use crate::{Declared, Direct, Disagreement, Files, Format, Lock, Need, Package};

/// What a format's reader makes of a lock file.
#[derive(Default)]
pub struct Graph {
    pub format_version: String,
    pub packages: Vec<Package>,
    pub projects: Vec<Project>,
    pub overridden: Vec<String>,
    pub unpinned: Vec<String>,
    pub disagreements: Vec<Disagreement>,
}

/// One of the projects that a lock file is for.
pub struct Project {
    /// The path of its manifest, which need not exist.
    pub manifest: String,
    /// What it needs, if the format records that. Otherwise packages are found by their names.
    pub needs: Option<Vec<Need>>,
}

/// The places of a lock's packages, by their canonical names.
pub struct ByName {
    ecosystem: Ecosystem,
    places: HashMap<String, Vec<usize>>,
}

impl ByName {
    pub fn new(ecosystem: Ecosystem, packages: &[Package]) -> Self {
        let mut places = HashMap::<String, Vec<usize>>::new();
        for (place, package) in packages.iter().enumerate() {
            let key = ecosystem.canonical_name(&package.name);
            places.entry(key).or_default().push(place);
        }
        Self { ecosystem, places }
    }

    pub fn all(&self, name: &str) -> &[usize] {
        let places = self.places.get(&self.ecosystem.canonical_name(name));
        places.map_or(&[], Vec::as_slice)
    }

    /// Finds the package for a need: the first of its name that its range does not exclude.
    pub fn find(&self, need: &Need, packages: &[Package]) -> Option<usize> {
        let places = self.all(&need.name);
        let (Some(range), [_, _, ..]) = (&need.range, places) else {
            return places.first().copied();
        };
        let fits = |place: &&usize| !range.excludes(&packages[**place].version);
        places.iter().find(fits).or(places.first()).copied()
    }
}

impl Graph {
    /// Gives each need its target, for a format in which a name is enough to find a package.
    pub fn link_by_name(&mut self, ecosystem: Ecosystem) {
        let by_name = ByName::new(ecosystem, &self.packages);
        for place in 0..self.packages.len() {
            let mut needs = std::mem::take(&mut self.packages[place].needs);
            for need in &mut needs {
                need.target = by_name.find(need, &self.packages);
            }
            self.packages[place].needs = needs;
        }
    }

    /// Makes the lock. It fails if one of the manifests cannot be read.
    pub fn join(self, path: &str, format: Format, files: &Files) -> Result<Lock, String> {
        let ecosystem = format.ecosystem();
        let mut manifests = Vec::new();
        let mut overridden = self.overridden;
        for project in &self.projects {
            let manifest = Manifest::read(&project.manifest, files)?;
            overridden.extend(manifest.iter().flat_map(|read| read.overridden.clone()));
            manifests.push(manifest);
        }
        let canonical = |name: &String| ecosystem.canonical_name(name);
        let mut lock = Lock {
            path: path.to_owned(),
            format,
            format_version: self.format_version,
            packages: self.packages,
            direct: Vec::new(),
            manifests: Vec::new(),
            overridden: overridden.iter().map(canonical).collect(),
            unpinned: self.unpinned,
            manifest_disagreements: self.disagreements,
        };
        let by_name = ByName::new(ecosystem, &lock.packages);
        for (project, manifest) in self.projects.into_iter().zip(manifests) {
            lock.add_project(project, manifest, &by_name);
        }
        if lock.direct.is_empty() && lock.manifests.is_empty() {
            lock.take_unneeded_as_direct();
        }
        lock.trace();
        Ok(lock)
    }
}

impl Lock {
    fn add_project(&mut self, project: Project, manifest: Option<Manifest>, by_name: &ByName) {
        let mut declared_keys = BTreeSet::new();
        let has_manifest = manifest.is_some();
        let mut recorded = HashMap::<String, Vec<Need>>::new();
        for need in project.needs.iter().flatten() {
            let same_name = recorded.entry(self.key_of(&need.name)).or_default();
            same_name.push(need.clone());
        }
        for declared in manifest.into_iter().flat_map(|manifest| manifest.declared) {
            let key = self.key_of(&declared.name);
            let needs = match project.needs {
                Some(_) => recorded.get(&key).cloned().unwrap_or_default(),
                None => needs_of_name(&declared.name, by_name),
            };
            self.add_declared(declared, &needs);
            declared_keys.insert(key);
        }
        for need in project.needs.iter().flatten() {
            if !declared_keys.contains(&self.key_of(&need.name)) {
                self.add_undeclared(need, has_manifest.then_some(&project.manifest));
            }
        }
        if has_manifest {
            self.manifests.push(project.manifest);
        }
    }

    /// Adds a manifest's entry. `needs` is what the lock has under that name.
    fn add_declared(&mut self, declared: Declared, needs: &[Need]) {
        let locked: Vec<usize> = needs.iter().flat_map(|need| need.target).collect();
        let fits = |place: &usize| {
            let package = &self.packages[*place];
            !package.is_released() || !declared.range.excludes(&package.version)
        };
        let fitting: Vec<usize> = locked.iter().copied().filter(fits).collect();
        let mut recorded = needs.iter().flat_map(|need| &need.range).peekable();
        let is_outdated =
            recorded.peek().is_some() && !recorded.any(|range| range.is_same(&declared.range));

        let is_forced = self.overridden.contains(&self.key_of(&declared.name));
        if (fitting.is_empty() || is_outdated) && !declared.is_optional && !is_forced {
            let locked = match locked.first() {
                Some(_) if !fitting.is_empty() => "was made for another range".into(),
                Some(place) => format!("has {}", self.packages[*place].version),
                None => "lacks it".into(),
            };
            let Declared {
                file, name, range, ..
            } = &declared;
            let path = &self.path;
            self.manifest_disagreements.push(Disagreement {
                package: name.clone(),
                description: format!("{file} asks for `{name}` {range}, but {path} {locked}"),
            });
        }
        let is_unmet = fitting.is_empty() && !declared.is_optional;
        for package in if is_unmet { locked } else { fitting } {
            self.direct.push(Direct {
                package,
                is_development: declared.is_development,
                declared: Some(declared.clone()),
            });
        }
    }

    /// Adds what the lock records for a project, and its manifest, if it has one, does not list.
    fn add_undeclared(&mut self, need: &Need, manifest: Option<&String>) {
        if let Some(manifest) = manifest
            && need.range.is_some()
        {
            self.manifest_disagreements.push(Disagreement {
                package: need.name.clone(),
                description: format!("{} has `{}`, but {manifest} does not", self.path, need.name),
            });
        }
        self.direct.extend(need.target.map(|package| Direct {
            package,
            is_development: need.is_development,
            declared: None,
        }));
    }

    /// Without a manifest, what no other package needs must be a project's own wish. That says
    /// nothing in a format that records no needs.
    fn take_unneeded_as_direct(&mut self) {
        let needs = self.packages.iter().flat_map(|package| &package.needs);
        let needed: BTreeSet<usize> = needs.flat_map(|need| need.target).collect();
        if needed.is_empty() {
            return;
        }
        for (place, package) in self.packages.iter().enumerate() {
            if !needed.contains(&place) {
                self.direct.push(Direct {
                    package: place,
                    is_development: package.is_development,
                    declared: None,
                });
            }
        }
    }
}

fn needs_of_name(name: &str, by_name: &ByName) -> Vec<Need> {
    let need_of = |place: &usize| Need {
        target: Some(*place),
        ..Need::named(name)
    };
    by_name.all(name).iter().map(need_of).collect()
}
