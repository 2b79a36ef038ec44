//! `package-lock.json` and `npm-shrinkwrap.json`, in versions 1 to 3.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::javascript::{need, source_of, split_alias};
use super::{Input, check_version};
use crate::link::{Graph, Project};
use crate::manifests::Manifest;
use crate::{Need, Package, Source};

const MODULES: &str = "node_modules/";

type Ranges = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lockfile {
    lockfile_version: Option<u32>,
    packages: Option<BTreeMap<String, Entry>>,
}

/// What is installed in one folder.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: Option<String>,
    version: String,
    /// An address, or `false` for a package that came inside another.
    resolved: Value,
    integrity: Option<String>,
    link: bool,
    dev: bool,
    dependencies: Ranges,
    dev_dependencies: Ranges,
    optional_dependencies: Ranges,
    peer_dependencies: Ranges,
}

/// Version 1 nests its entries as their folders are nested.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NestedEntry {
    version: String,
    resolved: Value,
    integrity: Option<String>,
    dev: bool,
    requires: Value,
    dependencies: BTreeMap<String, NestedEntry>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.json()?;
    let format_version = lockfile.lockfile_version.unwrap_or(1).to_string();
    check_version(&format_version, 1..=3)?;
    let entries = match lockfile.packages {
        Some(entries) => entries,
        None => flatten(input)?,
    };

    let installed = entries.iter().filter(|(folder, _)| is_installed(folder));
    let numbered = installed.clone().enumerate();
    let places = Places(numbered.map(|(at, (folder, _))| (&**folder, at)).collect());
    let mut graph = Graph {
        format_version,
        ..Graph::default()
    };
    for (folder, entry) in installed {
        graph.packages.push(Package {
            needs: places.needs_of(folder, entry),
            ..package_in(folder, entry)
        });
    }
    for (folder, entry) in entries.iter().filter(|(folder, _)| !is_installed(folder)) {
        let manifest = format!("./{folder}/package.json").replace("//", "/");
        graph.projects.push(Project {
            manifest: input.beside(&manifest),
            needs: Some(places.needs_of(folder, entry)),
        });
    }
    Ok(graph)
}

fn is_installed(folder: &str) -> bool {
    folder.contains(MODULES)
}

fn package_in(folder: &str, entry: &Entry) -> Package {
    let installed_as = folder.rsplit(MODULES).next().unwrap_or(folder);
    let name = entry.name.as_deref().unwrap_or(installed_as);
    let address = entry.resolved.as_str().unwrap_or_default();
    Package {
        source: if entry.link {
            Source::Local
        } else {
            source_of(name, &entry.version, address)
        },
        alias: (name != installed_as).then(|| installed_as.to_owned()),
        checksum: entry.integrity.clone(),
        is_development: entry.dev,
        ..Package::new(name, &entry.version)
    }
}

/// The places of the packages, by their folders.
struct Places<'a>(HashMap<&'a str, usize>);

impl Places<'_> {
    /// Finds a package as Node does: in the nearest `node_modules` from `folder` upwards.
    fn find(&self, mut folder: &str, name: &str) -> Option<usize> {
        while !folder.is_empty() {
            if let Some(place) = self.0.get(&*format!("{folder}/{MODULES}{name}")) {
                return Some(*place);
            }
            folder = crate::folder_of(folder);
        }
        self.0.get(&*format!("{MODULES}{name}")).copied()
    }

    fn needs_of(&self, folder: &str, entry: &Entry) -> Vec<Need> {
        let need_of =
            |(name, range): (&String, &String)| need(name, range, self.find(folder, name));
        let mut needs: Vec<Need> = entry.dependencies.iter().map(need_of).collect();
        let optional = entry.optional_dependencies.iter();
        for need in optional.chain(&entry.peer_dependencies).map(need_of) {
            needs.push(Need {
                is_optional: true,
                ..need
            });
        }
        for need in entry.dev_dependencies.iter().map(need_of) {
            needs.push(Need {
                is_optional: true,
                is_development: true,
                ..need
            });
        }
        needs
    }
}

/// Gives the entries of version 1 as later versions have them. Its project is only in the manifest.
fn flatten(input: Input<'_>) -> Result<BTreeMap<String, Entry>, String> {
    let top: NestedEntry = input.json()?;
    let mut entries = BTreeMap::new();
    add_nested("", top.dependencies, &mut entries);
    if let Some(manifest) = Manifest::read(&input.beside("package.json"), input.files)? {
        let declared = manifest.declared.into_iter();
        let project = Entry {
            dependencies: declared.map(|one| (one.name, one.range.text)).collect(),
            ..Entry::default()
        };
        entries.insert(String::new(), project);
    }
    Ok(entries)
}

fn add_nested(
    prefix: &str,
    nested: BTreeMap<String, NestedEntry>,
    entries: &mut BTreeMap<String, Entry>,
) {
    for (name, old) in nested {
        let folder = format!("{prefix}{MODULES}{name}");
        let mut entry = Entry {
            resolved: old.resolved,
            integrity: old.integrity,
            dev: old.dev,
            dependencies: Ranges::deserialize(old.requires).unwrap_or_default(),
            ..Entry::default()
        };
        if let Some((name, version)) = split_alias(&old.version) {
            entry.name = Some(name.to_owned());
            entry.version = version.to_owned();
        } else if old.version.contains([':', '/']) {
            entry.resolved = old.version.into();
        } else {
            entry.version = old.version;
        }
        add_nested(&format!("{folder}/"), old.dependencies, entries);
        entries.insert(folder, entry);
    }
}
