//! `uv.lock`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Input, check_version};
use crate::link::{ByName, Graph, Project};
use crate::{Dialect, Format, Need, Package, Range, Source};

type Groups<T> = BTreeMap<String, Vec<T>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lockfile {
    version: Option<u32>,
    package: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Entry {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    source: BTreeMap<String, String>,
    sdist: Option<Archive>,
    #[serde(default)]
    wheels: Vec<Archive>,
    #[serde(default)]
    dependencies: Vec<Dependency>,
    #[serde(default)]
    optional_dependencies: Groups<Dependency>,
    #[serde(default)]
    dev_dependencies: Groups<Dependency>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Archive {
    hash: Option<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// Given only where the lock has several versions of the package.
    version: Option<String>,
    /// Given only in a project's metadata.
    specifier: Option<String>,
}

/// What a project's manifest said when it was locked.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    requires_dist: Vec<Dependency>,
    requires_dev: Groups<Dependency>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.toml()?;
    let mut graph = Graph {
        format_version: lockfile.version.unwrap_or(1).to_string(),
        packages: lockfile.package.iter().map(package_of).collect(),
        ..Graph::default()
    };
    check_version(&graph.format_version, 1..=1)?;
    let by_name = ByName::new(Format::Uv.ecosystem(), &graph.packages);
    for (place, entry) in lockfile.package.iter().enumerate() {
        let needs = needs_of(entry, &by_name, &graph.packages);
        if let Some(folder) = entry.source.get("editable").or(entry.source.get("virtual")) {
            graph.projects.push(Project {
                manifest: input.beside(&format!("{folder}/pyproject.toml")),
                needs: Some(with_ranges(&needs, &entry.metadata)),
            });
        }
        graph.packages[place].needs = needs;
    }
    Ok(graph)
}

fn package_of(entry: &Entry) -> Package {
    let address = entry.source.get("git").or(entry.source.get("url"));
    let source = match (entry.source.get("registry"), address) {
        (Some(registry), _) => Source::Registry(registry.clone()),
        (None, Some(address)) => Source::Elsewhere(address.clone()),
        (None, None) if entry.source.is_empty() => Source::UsualRegistry,
        (None, None) => Source::Local,
    };
    let mut archives = entry.sdist.iter().chain(&entry.wheels);
    Package {
        source,
        checksum: archives.find_map(|archive| archive.hash.clone()),
        ..Package::new(&entry.name, &entry.version)
    }
}

fn needs_of(entry: &Entry, by_name: &ByName, packages: &[Package]) -> Vec<Need> {
    let need_of = |dependency: &Dependency| {
        let is_meant = |place: &usize| {
            let version = dependency.version.as_ref();
            version.is_none_or(|version| *version == packages[*place].version)
        };
        Need {
            target: by_name.all(&dependency.name).iter().copied().find(is_meant),
            ..Need::named(&dependency.name)
        }
    };
    let extras = entry.optional_dependencies.values().flatten();
    let mut needs: Vec<Need> = entry
        .dependencies
        .iter()
        .chain(extras)
        .map(need_of)
        .collect();
    for dependency in entry.dev_dependencies.values().flatten() {
        needs.push(Need {
            is_development: true,
            ..need_of(dependency)
        });
    }
    needs
}

/// Gives a project's needs with each range that its manifest had for them.
fn with_ranges(needs: &[Need], metadata: &Metadata) -> Vec<Need> {
    let mut ranged = Vec::new();
    for need in needs {
        let groups = metadata.requires_dev.values().flatten();
        let recorded = metadata.requires_dist.iter().chain(groups);
        let count_before = ranged.len();
        for dependency in recorded.filter(|dependency| dependency.name == need.name) {
            let specifier = dependency.specifier.as_deref().unwrap_or_default();
            ranged.push(Need {
                range: Some(Range::new(Dialect::Pep440, specifier)),
                ..need.clone()
            });
        }
        if ranged.len() == count_before {
            ranged.push(need.clone());
        }
    }
    ranged
}
