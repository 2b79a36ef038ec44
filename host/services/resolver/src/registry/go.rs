//! A proxy of Go's modules.

use airlock_types::packages::{Ecosystem, Version};
use chrono::{DateTime, Utc};
use gomod_parser::{GoMod, ModuleRetract};
use serde_json::Value;

use super::{Client, Fact, Listing, Release, parse_json, parse_time, releases_page};
use crate::Obstacle;

pub async fn listing(client: &Client, proxy: &str, name: &str) -> Result<Listing, Obstacle> {
    let folder = format!("{proxy}/{}/@v", escaped(name));
    let list = client.get(&format!("{folder}/list"), "text/plain").await?;
    let list = String::from_utf8_lossy(&list);
    let versions: Vec<Version> = list.split_whitespace().map(version_of).collect();
    let url_of = |version: &Version, ending: &str| {
        format!("{folder}/v{}.{ending}", escaped(version.as_str()))
    };

    // The newest release says which have been retracted.
    let mut retractions = Vec::new();
    if let Some(newest) = versions.iter().max() {
        let manifest = client.get(&url_of(newest, "mod"), "text/plain").await?;
        let manifest = format!("{}\n", String::from_utf8_lossy(&manifest));
        retractions = manifest.parse::<GoMod>().unwrap_or_default().retract;
    }
    let release_of = |version: Version| Release {
        is_yanked: retractions.iter().any(|one| retracts(one, &version)),
        is_discouraged: false,
        published: Fact::At(url_of(&version, "info")),
        // Each module names only the least that it needs, so none stands in another's way.
        wants: Fact::Listed(Vec::new()),
        version,
        checksums: Default::default(),
    };
    Ok(Listing {
        releases: versions.into_iter().map(release_of).collect(),
        notes: releases_page(name),
    })
}

pub async fn published(client: &Client, url: &str) -> Result<Option<DateTime<Utc>>, Obstacle> {
    let info: Value = parse_json(&client.get(url, "application/json").await?, url)?;
    Ok(info["Time"].as_str().and_then(parse_time))
}

fn version_of(text: &str) -> Version {
    Version::new(Ecosystem::Go, text.trim().trim_start_matches('v'))
}

fn retracts(retraction: &ModuleRetract, version: &Version) -> bool {
    match retraction {
        ModuleRetract::Single(only) => version_of(only) == *version,
        ModuleRetract::Range(first, last) => {
            (version_of(first)..=version_of(last)).contains(version)
        }
    }
}

/// Spells a capital as `!` and its small letter, as proxies do for file systems without case.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii_uppercase() {
            escaped.push('!');
        }
        escaped.push(character.to_ascii_lowercase());
    }
    escaped
}
