//! `go.mod`, which is its own manifest, with the checksums in `go.sum`.

use std::collections::{BTreeMap, HashSet};

use airlock_types::packages::{Ecosystem, Version};
use gomod_parser::{GoMod, Module, Replacement};

use super::Input;
use crate::link::{Graph, Project};
use crate::{Disagreement, Need, Package, Source};

/// From this version of Go on, `go.mod` lists every module that a build uses.
const LISTS_ALL_FROM: &str = "1.17";

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    // The parser needs each line to end in a line break, with no space before it.
    let lines = input.text.lines().flat_map(|line| [line.trim_end(), "\n"]);
    let module: GoMod = lines.collect::<String>().parse()?;
    let mut graph = Graph::default();
    let mut needs = Vec::new();
    for required in &module.require {
        if !required.indirect {
            needs.push(Need {
                target: Some(graph.packages.len()),
                ..Need::named(&required.module.module_path)
            });
        }
        graph.packages.push(package_of(&required.module, &module));
    }
    graph.projects.push(Project {
        manifest: input.path.to_owned(),
        needs: Some(needs),
    });

    if let Some(sums) = input.files.text(&input.beside("go.sum")) {
        graph.disagreements = missing_sums(&graph.packages, sums);
        let version = |text| Version::new(Ecosystem::Go, text);
        let go = module.go.as_deref();
        if go.is_some_and(|go| version(go) < version(LISTS_ALL_FROM)) {
            add_unlisted(&mut graph.packages, sums);
        }
    }
    Ok(graph)
}

fn package_of(required: &Module, module: &GoMod) -> Package {
    let path = &required.module_path;
    let replacements = module.replace.iter().filter(|one| one.module_path == *path);
    let mut applicable = replacements.filter(|one| {
        one.version
            .as_ref()
            .is_none_or(|old| *old == required.version)
    });
    match applicable.next_back().map(|one| &one.replacement) {
        None => released(path, &required.version),
        Some(Replacement::FilePath(_)) => Package {
            source: Source::Local,
            ..Package::new(path, "")
        },
        Some(Replacement::Module(other)) => Package {
            alias: (other.module_path != *path).then(|| path.clone()),
            ..released(&other.module_path, &other.version)
        },
    }
}

/// Makes a package whose version is spelled as advisories spell it.
fn released(path: &str, version: &str) -> Package {
    Package::new(path, version.trim_start_matches('v'))
}

/// Lists the path and the version of each line of `go.sum`.
fn summed(sums: &str) -> impl Iterator<Item = (&str, &str)> {
    sums.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        Some((words.next()?, words.next()?.trim_start_matches('v')))
    })
}

fn missing_sums(packages: &[Package], sums: &str) -> Vec<Disagreement> {
    let summed: HashSet<(&str, &str)> = summed(sums)
        .map(|(path, version)| (path, version.trim_end_matches("/go.mod")))
        .collect();
    let is_missing = |package: &&Package| {
        package.is_released() && !summed.contains(&(&package.name, &package.version))
    };
    let disagreement_of = |Package { name, version, .. }: &Package| Disagreement {
        package: name.clone(),
        description: format!("go.sum has no checksum of `{name}` {version}"),
    };
    packages
        .iter()
        .filter(is_missing)
        .map(disagreement_of)
        .collect()
}

/// Adds the modules that only `go.sum` has, each at the highest version, as Go would choose it.
fn add_unlisted(packages: &mut Vec<Package>, sums: &str) {
    let mut highest = BTreeMap::<&str, Version>::new();
    for (path, version) in summed(sums).filter(|(_, version)| !version.ends_with("/go.mod")) {
        let version = Version::new(Ecosystem::Go, version);
        if highest.get(path).is_none_or(|known| *known < version) {
            highest.insert(path, version);
        }
    }
    for package in packages.iter() {
        highest.remove(package.name.as_str());
    }
    packages.extend(
        highest
            .iter()
            .map(|(path, version)| released(path, version.as_str())),
    );
}
