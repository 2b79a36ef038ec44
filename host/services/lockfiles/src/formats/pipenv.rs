//! `Pipfile.lock`. It does not say which package needs which.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Input, check_version};
use crate::link::Graph;
use crate::{Package, Source};

#[derive(Deserialize)]
struct Lockfile {
    #[serde(default, rename = "_meta")]
    meta: Value,
    /// `default`, `develop`, and whichever the project has added.
    #[serde(flatten)]
    categories: BTreeMap<String, BTreeMap<String, Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    version: String,
    hashes: Vec<String>,
    index: Option<String>,
    git: Option<String>,
    file: Option<String>,
    path: Option<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.json()?;
    let mut graph = input.graph_for("Pipfile");
    if let Some(version) = lockfile.meta.get("pipfile-spec") {
        graph.format_version = version.to_string();
        check_version(&graph.format_version, 6..=6)?;
    }
    let in_production = lockfile.categories.get("default");
    for (category, entries) in &lockfile.categories {
        for (name, entry) in entries {
            let is_development = category != "default";
            let twin = in_production.and_then(|entries| entries.get(name));
            if is_development && twin.is_some_and(|twin| twin.version == entry.version) {
                continue;
            }
            graph.packages.push(Package {
                source: source_of(entry, &lockfile.meta),
                checksum: entry.hashes.first().cloned(),
                is_development,
                ..Package::new(name, entry.version.trim_start_matches('='))
            });
        }
    }
    Ok(graph)
}

fn source_of(entry: &Entry, meta: &Value) -> Source {
    if let Some(address) = entry.git.as_ref().or(entry.file.as_ref()) {
        return Source::Elsewhere(address.clone());
    }
    if entry.path.is_some() {
        return Source::Local;
    }
    let mut indexes = meta["sources"].as_array().into_iter().flatten();
    let is_meant = |index: &&Value| {
        entry
            .index
            .as_ref()
            .is_none_or(|name| index["name"] == **name)
    };
    match indexes
        .find(is_meant)
        .and_then(|index| index["url"].as_str())
    {
        Some(url) => Source::Registry(url.to_owned()),
        None => Source::UsualRegistry,
    }
}
