//! A registry of npm's kind.

use std::collections::HashMap;

use airlock_lockfiles::{Dialect, Files, Range, folder_of, path_in};
use airlock_types::packages::{Ecosystem, Version};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Checksums, Client, Fact, Listing, Release, Wanted, parse_json, parse_time, releases_page,
};
use crate::Obstacle;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Packument {
    versions: HashMap<String, Manifest>,
    time: HashMap<String, Value>,
}

/// Old releases have fields of any shape, so these stay untyped.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    dependencies: Value,
    optional_dependencies: Value,
    peer_dependencies: Value,
    deprecated: Value,
    repository: Value,
    dist: Checksums,
}

pub async fn listing(client: &Client, registry: &str, name: &str) -> Result<Listing, Obstacle> {
    // The abbreviated document has no times.
    let url = format!("{registry}/{}", name.replace('/', "%2f"));
    let packument: Packument = parse_json(&client.get(&url, "application/json").await?, name)?;
    let version_of = |text: &str| Version::new(Ecosystem::Npm, text);
    let mut listing = Listing::default();
    for (version, manifest) in &packument.versions {
        let published = packument.time.get(version).and_then(Value::as_str);
        listing.releases.push(Release {
            version: version_of(version),
            // One that was unpublished is no longer listed.
            is_yanked: false,
            is_discouraged: manifest
                .deprecated
                .as_str()
                .is_some_and(|why| !why.is_empty()),
            published: Fact::Listed(published.and_then(parse_time)),
            wants: Fact::Listed(wants_of(manifest)),
            checksums: manifest.dist.clone(),
        });
    }
    let newest = packument
        .versions
        .iter()
        .max_by_key(|(version, _)| version_of(version));
    listing.notes = newest.and_then(|(_, manifest)| {
        let repository = manifest
            .repository
            .get("url")
            .unwrap_or(&manifest.repository);
        releases_page(repository.as_str()?)
    });
    Ok(listing)
}

fn wants_of(manifest: &Manifest) -> Vec<Wanted> {
    let mut wants = Vec::new();
    for (section, is_shared) in [
        (&manifest.dependencies, false),
        (&manifest.optional_dependencies, false),
        (&manifest.peer_dependencies, true),
    ] {
        for (name, range) in section.as_object().into_iter().flatten() {
            wants.push(Wanted {
                name: name.clone(),
                range: Range::new(Dialect::Npm, range.as_str().unwrap_or_default()),
                is_shared,
                is_conditional: false,
            });
        }
    }
    wants
}

/// Finds the registry for a package: its scope's, else the operator's `mirror`, else the project's.
pub fn configured_registry(
    name: &str,
    lock_path: &str,
    files: &Files,
    mirror: Option<String>,
) -> Option<String> {
    let setting = |file: &str, key: &str| {
        let text = files.text(&path_in(folder_of(lock_path), file))?;
        let value = text.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim_matches([' ', '=', '"', '\'']).to_owned())
    };
    let scope = name.split_once('/').map(|(scope, _)| scope);
    scope
        .and_then(|scope| setting(".npmrc", &format!("{scope}:registry")))
        .or(mirror)
        .or_else(|| setting(".yarnrc.yml", "npmRegistryServer:"))
        .or_else(|| setting(".npmrc", "registry"))
}
