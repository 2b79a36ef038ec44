//! `pdm.lock`.

use serde::Deserialize;

use super::{Input, check_version};
use crate::link::Graph;
use crate::{Dialect, Format, Need, Package, Range, Requirement, Source};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lockfile {
    package: Vec<Entry>,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    lock_version: String,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    version: String,
    git: Option<String>,
    url: Option<String>,
    path: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default)]
    dependencies: Vec<String>,
    #[serde(default)]
    files: Vec<Archive>,
}

#[derive(Deserialize)]
struct Archive {
    hash: Option<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.toml()?;
    check_version(&lockfile.metadata.lock_version, 2..=4)?;
    let mut graph = Graph {
        format_version: lockfile.metadata.lock_version,
        packages: lockfile.package.into_iter().map(package_of).collect(),
        ..input.graph_for("pyproject.toml")
    };
    graph.link_by_name(Format::Pdm.ecosystem());
    Ok(graph)
}

fn package_of(entry: Entry) -> Package {
    let source = match entry.git.or(entry.url) {
        Some(address) => Source::Elsewhere(address),
        None if entry.path.is_some() => Source::Local,
        None => Source::UsualRegistry,
    };
    let requirements = entry
        .dependencies
        .iter()
        .filter_map(|text| Requirement::parse(text));
    let need_of = |requirement: Requirement<'_>| Need {
        range: Some(Range::new(Dialect::Pep440, requirement.range)),
        is_optional: !requirement.marker.is_empty(),
        ..Need::named(requirement.name)
    };
    Package {
        source,
        checksum: entry.files.into_iter().find_map(|archive| archive.hash),
        is_development: entry.groups == ["dev"],
        needs: requirements.map(need_of).collect(),
        ..Package::new(&entry.name, &entry.version)
    }
}
