//! A sparse index of Cargo's.

use airlock_lockfiles::{Dialect, Range};
use airlock_types::packages::{Ecosystem, Version};
use serde::Deserialize;

use super::{Client, Fact, Listing, Release, Wanted, parse_json, parse_time};
use crate::Obstacle;

#[derive(Deserialize)]
struct Line {
    vers: String,
    deps: Vec<Dependency>,
    #[serde(default)]
    yanked: bool,
    pubtime: Option<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// The crate, if `name` is what the dependent calls it.
    package: Option<String>,
    req: String,
    kind: Option<String>,
    #[serde(default)]
    optional: bool,
}

pub async fn listing(client: &Client, registry: &str, name: &str) -> Result<Listing, Obstacle> {
    if registry.starts_with("registry+") {
        let reason = format!("`{name}` comes from an index in git, and only sparse ones are read");
        return Err(Obstacle::Beyond(reason));
    }
    let url = format!(
        "{}/{}",
        registry.trim_start_matches("sparse+"),
        path_of(name)
    );
    let document = client.get(&url, "text/plain").await?;
    let mut listing = Listing::default();
    for line in document
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty())
    {
        let line: Line = parse_json(line, name)?;
        let is_used = |dependency: &Dependency| dependency.kind.as_deref() != Some("dev");
        listing.releases.push(Release {
            version: Version::new(Ecosystem::Cargo, &line.vers),
            is_yanked: line.yanked,
            is_discouraged: false,
            checksums: Default::default(),
            published: Fact::Listed(line.pubtime.as_deref().and_then(parse_time)),
            wants: Fact::Listed(line.deps.into_iter().filter(is_used).map(wanted).collect()),
        });
    }
    Ok(listing)
}

fn wanted(dependency: Dependency) -> Wanted {
    Wanted {
        name: dependency.package.unwrap_or(dependency.name),
        range: Range::new(Dialect::Cargo, &dependency.req),
        is_shared: false,
        is_conditional: dependency.optional,
    }
}

/// Gives a crate's place in an index. Its name is ASCII.
fn path_of(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    match name.len() {
        length @ 0..=2 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", &name[..1]),
        _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
    }
}
