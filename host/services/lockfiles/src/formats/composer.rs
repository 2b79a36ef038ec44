//! `composer.lock`.

use serde::Deserialize;
use serde_json::Value;

use super::Input;
use crate::link::Graph;
use crate::{Format, Need, Package, Source};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lockfile {
    packages: Option<Vec<Entry>>,
    packages_dev: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Entry {
    name: String,
    version: String,
    /// PHP writes an empty table as a list.
    #[serde(default)]
    require: Value,
    #[serde(default)]
    dist: Value,
    #[serde(default)]
    source: Value,
    /// Only a package from a registry has it.
    notification_url: Option<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.json()?;
    let mut graph = input.graph_for("composer.json");
    let packages = lockfile.packages.into_iter().flatten();
    graph.packages.extend(packages.map(package_of));
    for entry in lockfile.packages_dev.into_iter().flatten() {
        graph.packages.push(Package {
            is_development: true,
            ..package_of(entry)
        });
    }
    graph.link_by_name(Format::Composer.ecosystem());
    Ok(graph)
}

fn package_of(entry: Entry) -> Package {
    let source = match (entry.notification_url, entry.source["url"].as_str()) {
        _ if entry.dist["type"] == "path" => Source::Local,
        (Some(registry), _) => Source::Registry(registry),
        (None, Some(address)) => Source::Elsewhere(address.to_owned()),
        (None, None) => Source::UsualRegistry,
    };
    // PHP, or a package of another name, may provide what is required.
    let need_of = |(name, _): (&String, _)| Need {
        is_optional: true,
        ..Need::named(name)
    };
    Package {
        source,
        checksum: entry.dist["reference"].as_str().map(str::to_owned),
        needs: entry
            .require
            .as_object()
            .into_iter()
            .flatten()
            .map(need_of)
            .collect(),
        ..Package::new(&entry.name, &entry.version)
    }
}
