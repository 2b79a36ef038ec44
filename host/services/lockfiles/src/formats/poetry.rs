//! `poetry.lock`.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Value;

use super::{Input, check_version};
use crate::link::Graph;
use crate::{Dialect, Format, Need, Package, Range, Source};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lockfile {
    package: Vec<Entry>,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    lock_version: String,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    /// Before version 2.0, `main` or `dev`.
    category: Option<String>,
    /// From version 2.1 on.
    groups: Option<Vec<String>>,
    source: Option<Origin>,
    #[serde(default)]
    files: Vec<Archive>,
    /// Each is a range, a table with one, or a list of such tables.
    #[serde(default)]
    dependencies: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Origin {
    #[serde(rename = "type", default)]
    kind: String,
    url: String,
}

#[derive(Deserialize)]
struct Archive {
    hash: Option<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.toml()?;
    check_version(&lockfile.metadata.lock_version, 1..=2)?;
    let mut graph = Graph {
        format_version: lockfile.metadata.lock_version,
        packages: lockfile.package.into_iter().map(package_of).collect(),
        ..input.graph_for("pyproject.toml")
    };
    graph.link_by_name(Format::Poetry.ecosystem());
    Ok(graph)
}

fn package_of(entry: Entry) -> Package {
    let source = match entry.source {
        None => Source::UsualRegistry,
        Some(origin) => match origin.kind.as_str() {
            "legacy" => Source::Registry(origin.url),
            "directory" | "file" => Source::Local,
            _ => Source::Elsewhere(origin.url),
        },
    };
    let groups = entry.groups.or(entry.category.map(|group| vec![group]));
    Package {
        source,
        checksum: entry.files.into_iter().find_map(|archive| archive.hash),
        is_development: groups.is_some_and(|groups| !groups.iter().any(|group| group == "main")),
        needs: entry.dependencies.iter().map(need_of).collect(),
        ..Package::new(&entry.name, &entry.version)
    }
}

fn need_of((name, wanted): (&String, &Value)) -> Need {
    let range = wanted.get("version").unwrap_or(wanted).as_str();
    Need {
        range: range.map(|range| Range::new(Dialect::Poetry, range)),
        // Only a plain range holds in every environment.
        is_optional: !wanted.is_str(),
        ..Need::named(name)
    }
}
