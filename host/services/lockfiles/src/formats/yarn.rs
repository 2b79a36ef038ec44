//! `yarn.lock`, of Yarn 1 and of Berry.

use std::collections::HashMap;

use wildmatch::WildMatch;

use super::javascript::{need, source_of, split_alias, split_name};
use super::yarn_syntax::{self, Entry};
use super::{Input, check_version};
use crate::link::{ByName, Graph, Project};
use crate::manifests::Manifest;
use crate::{Format, Need, Package, Source, file_name, folder_of, path_in};

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let mut entries = yarn_syntax::parse(input.text)?;
    let mut graph = Graph {
        format_version: "1".into(),
        ..Graph::default()
    };
    if let Some(metadata) = entries
        .iter()
        .position(|entry| entry.descriptors == ["__metadata"])
    {
        graph.format_version = entries.remove(metadata).get("version").to_owned();
        check_version(&graph.format_version, 4..=10)?;
    }
    let mut places = HashMap::new();
    for (place, entry) in entries.iter().enumerate() {
        graph.packages.push(package_of(entry)?);
        for descriptor in &entry.descriptors {
            let (name, range) = split_name(descriptor);
            places.insert((name, plain_range(range)), place);
        }
    }
    let by_name = ByName::new(Format::Yarn.ecosystem(), &graph.packages);
    let root = Manifest::read(&input.beside("package.json"), input.files)?.unwrap_or_default();
    // An entry is not always under the range that was asked for: not with a resolution, a catalog
    // or a path.
    let need_of = |name: &str, range: &str| {
        let range = plain_range(range);
        let mut need = need(name, range, places.get(&(name, range)).copied());
        let is_renamed = range.contains(':') || root.overridden.iter().any(|one| one == name);
        if need.target.is_none() && is_renamed {
            need.target = by_name.find(&need, &graph.packages);
        }
        need
    };

    let needs: Vec<Vec<Need>> = entries
        .iter()
        .map(|entry| needs_of(entry, need_of))
        .collect();
    let mut projects = Vec::new();
    for manifest in manifests_of(input, &entries, &root) {
        let declared = Manifest::read(&manifest, input.files)?.map(|read| read.declared);
        let declared = declared.iter().flatten();
        let needs = declared.map(|one| need_of(&one.name, &one.range.text));
        projects.push(Project {
            needs: Some(
                needs
                    .map(|need| Need {
                        range: None,
                        ..need
                    })
                    .collect(),
            ),
            manifest,
        });
    }
    for (package, needs) in graph.packages.iter_mut().zip(needs) {
        package.needs = needs;
    }
    Ok(Graph { projects, ..graph })
}

/// Gives a range without Berry's `npm:`, which it writes in some places and versions only.
fn plain_range(range: &str) -> &str {
    match split_alias(range) {
        Some(_) => range,
        None => range.strip_prefix("npm:").unwrap_or(range),
    }
}

fn needs_of(entry: &Entry<'_>, need_of: impl Fn(&str, &str) -> Need) -> Vec<Need> {
    let wanted = entry.section("dependencies");
    let wanted = wanted.chain(entry.section("optionalDependencies"));
    wanted
        .map(|field| need_of(field.key, field.value))
        .collect()
}

fn package_of(entry: &Entry<'_>) -> Result<Package, String> {
    let (installed_as, range) = split_name(entry.descriptors[0]);
    let version = entry.get("version");
    if version.is_empty() {
        return Err(format!("the entry of `{installed_as}` has no version"));
    }
    let mut package = match split_name(entry.get("resolution")) {
        ("", _) => {
            let name = split_alias(range).map_or(installed_as, |(name, _)| name);
            let address = match entry.get("resolved") {
                "" if range.contains(':') => range,
                address => address,
            };
            Package {
                source: source_of(name, version, address),
                ..Package::new(name, version)
            }
        }
        (name, reference) => Package {
            source: berry_source(name, version, reference),
            ..Package::new(name, version)
        },
    };
    let mut names = entry.descriptors.iter().map(|one| split_name(one).0);
    package.alias = names.find(|name| *name != package.name).map(str::to_owned);
    let checksums = [entry.get("integrity"), entry.get("checksum")];
    let checksum = checksums.into_iter().find(|checksum| !checksum.is_empty());
    // Before Yarn 1 wrote an integrity, the address ended with one.
    let in_address = entry.get("resolved").split_once('#').map(|(_, sum)| sum);
    package.checksum = checksum.or(in_address).map(str::to_owned);
    Ok(package)
}

fn berry_source(name: &str, version: &str, reference: &str) -> Source {
    let (protocol, rest) = reference.split_once(':').unwrap_or_default();
    let (released, parameters) = rest.split_once("::").unwrap_or((rest, ""));
    match protocol {
        "workspace" | "link" | "portal" | "file" => Source::Local,
        // What it patches has an entry of its own.
        "patch" => Source::Local,
        "npm" if released == version => match parameters.strip_prefix("__archiveUrl=") {
            Some(address) => source_of(
                name,
                version,
                &address.replace("%3A", ":").replace("%40", "@"),
            ),
            None => Source::UsualRegistry,
        },
        _ => Source::Elsewhere(reference.to_owned()),
    }
}

/// Lists the manifests of the workspace. Berry records its folders, and Yarn 1 leaves that to
/// globs.
fn manifests_of(input: Input<'_>, entries: &[Entry<'_>], root: &Manifest) -> Vec<String> {
    let top = folder_of(input.path);
    let mut manifests = vec![input.beside("package.json")];
    for entry in entries {
        if let Some((_, folder)) = entry.get("resolution").split_once("@workspace:") {
            manifests.push(input.beside(&format!("{folder}/package.json")));
        }
    }
    let glob_of = |glob: &String| WildMatch::new(&path_in(top, glob.trim_end_matches('/')));
    let globs: Vec<WildMatch> = root.workspaces.iter().map(glob_of).collect();
    for path in input.files.paths_below(top) {
        let is_member = globs.iter().any(|glob| glob.matches(folder_of(path)));
        if is_member && file_name(path) == "package.json" {
            manifests.push(path.to_owned());
        }
    }
    manifests.sort();
    manifests.dedup();
    manifests
}
