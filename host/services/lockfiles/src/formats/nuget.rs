//! NuGet's `packages.lock.json`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{Input, check_version};
use crate::link::{Graph, Project};
use crate::{Need, Package, Source};

#[derive(Deserialize)]
struct Lockfile {
    version: u32,
    /// The packages of each target framework.
    #[serde(default)]
    dependencies: BTreeMap<String, BTreeMap<String, Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    resolved: String,
    content_hash: Option<String>,
    dependencies: BTreeMap<String, String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.json()?;
    let mut graph = Graph {
        format_version: lockfile.version.to_string(),
        ..Graph::default()
    };
    check_version(&graph.format_version, 1..=3)?;
    let mut wanted = Vec::new();
    for entries in lockfile.dependencies.values() {
        let names = entries.keys().map(|name| name.to_lowercase());
        let places: HashMap<String, usize> = names.zip(graph.packages.len()..).collect();
        // A runtime's list has only what differs from its framework's.
        let need_of = |name: &String| Need {
            target: places.get(&name.to_lowercase()).copied(),
            is_optional: true,
            ..Need::named(name)
        };
        for (name, entry) in entries {
            if entry.kind == "Direct" || entry.kind == "Project" {
                wanted.push(need_of(name));
            }
            graph.packages.push(Package {
                source: match entry.kind.as_str() {
                    "Project" => Source::Local,
                    _ => Source::UsualRegistry,
                },
                checksum: entry.content_hash.clone(),
                needs: entry.dependencies.keys().map(need_of).collect(),
                ..Package::new(name, &entry.resolved)
            });
        }
    }
    graph.projects.push(Project {
        manifest: input.path.to_owned(),
        needs: Some(wanted),
    });
    Ok(graph)
}
