//! `pnpm-lock.yaml`, in versions 5 to 9.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::javascript::{need, source_of, split_alias, split_name};
use super::{Input, check_version};
use crate::link::{Graph, Project};
use crate::manifests::selected_name;
use crate::{Need, Package, Source};

type Entries = BTreeMap<String, Option<Entry>>;
/// For each name, a reference to its package, or a table of that and a range.
type References = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lockfile {
    lockfile_version: Value,
    overrides: References,
    importers: BTreeMap<String, Importer>,
    packages: Entries,
    /// From version 9 on, these have the dependencies: one for each set of a package's peers.
    snapshots: Entries,
    // An older lock of one project has its importer here.
    specifiers: References,
    dependencies: References,
    optional_dependencies: References,
    dev_dependencies: References,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Importer {
    specifiers: References,
    dependencies: References,
    optional_dependencies: References,
    dev_dependencies: References,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: Option<String>,
    version: Option<String>,
    resolution: Resolution,
    dev: bool,
    dependencies: References,
    optional_dependencies: References,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resolution {
    integrity: Option<String>,
    tarball: Option<String>,
    repo: Option<String>,
    directory: Option<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let mut lockfile = parse(input.text)?;
    let mut graph = Graph {
        format_version: text_of(&lockfile.lockfile_version),
        overridden: lockfile
            .overrides
            .keys()
            .map(|key| selected_name(key))
            .collect(),
        ..Graph::default()
    };
    check_version(&graph.format_version, 5..=9)?;
    let mut places = Places {
        has_slashes: graph.format_version.starts_with('5'),
        by_key: HashMap::new(),
    };
    let nothing = Entry::default();
    for (key, entry) in &lockfile.packages {
        let package = places.package_of(key, entry.as_ref().unwrap_or(&nothing))?;
        places.by_key.insert(key.clone(), graph.packages.len());
        graph.packages.push(package);
    }
    for (key, entry) in lockfile.packages.iter().chain(&lockfile.snapshots) {
        if let (Some(place), Some(entry)) = (places.find_key(key), entry) {
            for (name, reference) in entry
                .dependencies
                .iter()
                .chain(&entry.optional_dependencies)
            {
                let need = places.need_of(name, &text_of(reference), &mut graph.packages);
                graph.packages[place].needs.push(need);
            }
        }
    }
    if lockfile.importers.is_empty() {
        let importer = Importer {
            specifiers: lockfile.specifiers,
            dependencies: lockfile.dependencies,
            optional_dependencies: lockfile.optional_dependencies,
            dev_dependencies: lockfile.dev_dependencies,
        };
        lockfile.importers.insert(".".into(), importer);
    }
    for (folder, importer) in &lockfile.importers {
        let needs = places.needs_of(importer, &mut graph.packages);
        graph.projects.push(Project {
            manifest: input.beside(&format!("{folder}/package.json")),
            needs: Some(needs),
        });
    }
    Ok(graph)
}

/// Parses the project's document. Before it, pnpm may keep one that locks pnpm itself.
fn parse(text: &str) -> Result<Lockfile, String> {
    let last_document = text.rsplit("\n---\n").next().unwrap_or(text);
    // The file's size is bounded already, and a lock has no anchors to multiply it.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_aliases: 0 },
        with_snippet: false,
    };
    let parsed: Result<Option<Lockfile>, _> =
        serde_saphyr::from_str_with_options(last_document, options);
    Ok(parsed
        .map_err(|error| error.to_string())?
        .unwrap_or_default())
}

/// Gives a scalar as text, whatever YAML took it for.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

struct Places {
    /// Whether a key is `/name/version`, as in version 5, and not `name@version`.
    has_slashes: bool,
    by_key: HashMap<String, usize>,
}

impl Places {
    fn package_of(&self, key: &str, entry: &Entry) -> Result<Package, String> {
        let (keyed_name, keyed_version) = self.split_key(key);
        let name = entry.name.as_deref().unwrap_or(keyed_name);
        let is_numbered = keyed_version.starts_with(|first: char| first.is_ascii_digit());
        let version = match &entry.version {
            Some(version) => version,
            None if is_numbered => keyed_version,
            None => "",
        };
        let resolution = &entry.resolution;
        let source = if resolution.directory.is_some() {
            Source::Local
        } else if let Some(address) = resolution.repo.as_ref().or(resolution.tarball.as_ref()) {
            source_of(name, version, address)
        } else if version.is_empty() && resolution.integrity.is_some() {
            return Err(format!("the package {key:?} has no version"));
        } else {
            Source::UsualRegistry
        };
        Ok(Package {
            source,
            checksum: resolution.integrity.clone(),
            is_development: entry.dev,
            ..Package::new(name, version)
        })
    }

    /// Splits a key into its name and its version, and leaves out its registry and its peers.
    fn split_key<'a>(&self, key: &'a str) -> (&'a str, &'a str) {
        let key = without_peers(key);
        if !self.has_slashes {
            return split_name(key.trim_start_matches('/'));
        }
        let (_registry, path) = key.split_once('/').unwrap_or(("", key));
        let (name, version) = path.rsplit_once('/').unwrap_or((path, ""));
        (name, version.split('_').next().unwrap_or(version))
    }

    fn find_key(&self, key: &str) -> Option<usize> {
        let place = self.by_key.get(key);
        place
            .or_else(|| self.by_key.get(without_peers(key)))
            .copied()
    }

    /// Makes the need for a reference, which is a version, or else the whole key of a package.
    fn need_of(&self, name: &str, reference: &str, packages: &mut [Package]) -> Need {
        let separator = if self.has_slashes { '/' } else { '@' };
        let key = format!("/{name}{separator}{reference}");
        let keys = [&key[1..], &key, reference];
        let target = keys.into_iter().find_map(|key| self.find_key(key));
        if let Some(package) = target.map(|place| &mut packages[place])
            && package.name != name
        {
            package.alias = Some(name.to_owned());
        }
        Need {
            target,
            is_optional: reference.starts_with("link:"),
            ..Need::named(name)
        }
    }

    fn needs_of(&self, importer: &Importer, packages: &mut Vec<Package>) -> Vec<Need> {
        let mut needs = Vec::new();
        let wanted = importer.dependencies.iter();
        let wanted = wanted.chain(&importer.optional_dependencies);
        for (name, entry) in wanted.chain(&importer.dev_dependencies) {
            let reference = text_of(entry.get("version").unwrap_or(entry));
            let range = entry.get("specifier").or(importer.specifiers.get(name));
            let range = range.map(text_of).unwrap_or_default();
            let mut target = self.need_of(name, &reference, packages).target;
            if reference.starts_with("link:") {
                target = Some(packages.len());
                let linked_name = split_alias(&range).map_or(&**name, |(name, _)| name);
                packages.push(Package {
                    source: Source::Local,
                    ..Package::new(linked_name, "")
                });
            }
            needs.push(Need {
                is_development: importer.dev_dependencies.contains_key(name),
                ..need(name, &range, target)
            });
        }
        needs
    }
}

fn without_peers(key: &str) -> &str {
    key.split('(').next().unwrap_or(key)
}
