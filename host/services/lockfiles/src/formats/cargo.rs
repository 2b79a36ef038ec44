//! `Cargo.lock`.

use serde::Deserialize;

use super::{Input, check_version};
use crate::link::{ByName, Graph, Project};
use crate::manifests::Manifest;
use crate::{Format, Need, Package, Source, file_name, folder_of};

/// How a lock file names the public registry, whichever protocol reached it.
const PUBLIC_REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lockfile {
    /// Versions 1 and 2 do not name themselves.
    version: Option<u32>,
    package: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
    /// Each is a name, then a version if the name is not enough, then a source if that is not.
    #[serde(default)]
    dependencies: Vec<String>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let lockfile: Lockfile = input.toml()?;
    let mut graph = Graph {
        format_version: lockfile.version.unwrap_or(2).to_string(),
        packages: lockfile.package.iter().map(package_of).collect(),
        ..Graph::default()
    };
    check_version(&graph.format_version, 1..=4)?;
    let by_name = ByName::new(Format::Cargo.ecosystem(), &graph.packages);
    for (place, entry) in lockfile.package.iter().enumerate() {
        let need_of = |dependency: &String| need_of(dependency, &by_name, &graph.packages);
        graph.packages[place].needs = entry.dependencies.iter().map(need_of).collect();
    }
    graph.projects = projects_of(input, &graph.packages);
    Ok(graph)
}

fn package_of(entry: &Entry) -> Package {
    let source = match entry.source.as_deref() {
        None => Source::Local,
        Some(PUBLIC_REGISTRY) => Source::UsualRegistry,
        Some(address) if address.starts_with("git+") => Source::Elsewhere(address.to_owned()),
        Some(registry) => Source::Registry(registry.to_owned()),
    };
    Package {
        source,
        checksum: entry.checksum.clone(),
        ..Package::new(&entry.name, &entry.version)
    }
}

fn need_of(dependency: &str, by_name: &ByName, packages: &[Package]) -> Need {
    let mut words = dependency.split(' ');
    let name = words.next().unwrap_or_default();
    let version = words.next();
    let is_meant =
        |place: &usize| version.is_none_or(|version| version == packages[*place].version);
    Need {
        target: by_name.all(name).iter().copied().find(is_meant),
        ..Need::named(name)
    }
}

/// Finds the manifest of each local package. One that is broken and not the root's is taken for a
/// test's data.
fn projects_of(input: Input<'_>, packages: &[Package]) -> Vec<Project> {
    let local = || packages.iter().filter(|one| one.source == Source::Local);
    let root = input.beside("Cargo.toml");
    // The root may have ranges for all its members.
    let all_needs = local().flat_map(|package| package.needs.clone());
    let mut projects = vec![Project {
        needs: Some(all_needs.map(left_to_the_members).collect()),
        manifest: root.clone(),
    }];
    if input.files.get(&root).is_none() {
        projects[0].needs = Some(local().flat_map(|package| package.needs.clone()).collect());
    }
    for path in input.files.paths_below(folder_of(input.path)) {
        let own_lock = crate::path_in(folder_of(path), "Cargo.lock");
        if file_name(path) != "Cargo.toml" || input.files.get(&own_lock).is_some() {
            continue;
        }
        let manifest = Manifest::read(path, input.files).ok().flatten();
        let name = manifest.and_then(|manifest| manifest.name);
        if let Some(package) = local().find(|package| Some(&package.name) == name.as_ref()) {
            projects.push(Project {
                manifest: path.to_owned(),
                needs: Some(package.needs.clone()),
            });
        }
    }
    projects
}

/// Marks a need so that it counts for production only where a manifest says so.
fn left_to_the_members(need: Need) -> Need {
    Need {
        is_development: true,
        ..need
    }
}
