//! `pylock.toml`, of PEP 751.

use serde::Deserialize;
use toml::{Table, Value};

use super::{Input, check_version};
use crate::link::Graph;
use crate::{Format, Need, Package, Source};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lockfile {
    lock_version: String,
    packages: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    version: String,
    index: Option<String>,
    vcs: Option<Table>,
    archive: Option<Table>,
    directory: Option<Table>,
    sdist: Option<Archive>,
    #[serde(default)]
    wheels: Vec<Archive>,
    #[serde(default)]
    dependencies: Vec<Table>,
}

#[derive(Deserialize)]
struct Archive {
    #[serde(default)]
    hashes: Table,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.toml()?;
    check_version(&lockfile.lock_version, 1..=1)?;
    let mut graph = Graph {
        format_version: lockfile.lock_version,
        packages: lockfile.packages.into_iter().map(package_of).collect(),
        ..input.graph_for("pyproject.toml")
    };
    graph.link_by_name(Format::Pylock.ecosystem());
    Ok(graph)
}

fn package_of(entry: Entry) -> Package {
    let source = match (entry.vcs.or(entry.archive), entry.index) {
        (Some(origin), _) => match origin.get("url").and_then(Value::as_str) {
            Some(address) => Source::Elsewhere(address.to_owned()),
            None => Source::Local,
        },
        (None, _) if entry.directory.is_some() => Source::Local,
        (None, Some(index)) => Source::Registry(index),
        (None, None) => Source::UsualRegistry,
    };
    let archives = entry.sdist.iter().chain(&entry.wheels);
    let mut hashes = archives.flat_map(|archive| archive.hashes.values());
    let names = entry
        .dependencies
        .iter()
        .filter_map(|need| need.get("name")?.as_str());
    Package {
        source,
        checksum: hashes.next().map(Value::to_string),
        needs: names.map(Need::named).collect(),
        ..Package::new(&entry.name, &entry.version)
    }
}
