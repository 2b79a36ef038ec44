//! What the lock files of npm, pnpm and Yarn have in common.

use crate::{Dialect, Need, Range, Source};

/// Splits `name@rest`. A scoped name begins with an `@` of its own.
pub fn split_name(text: &str) -> (&str, &str) {
    let at = text.match_indices('@').find(|(at, _)| *at > 0);
    at.map_or((text, ""), |(at, _)| (&text[..at], &text[at + 1..]))
}

/// Splits an alias, `npm:name@rest`.
pub fn split_alias(text: &str) -> Option<(&str, &str)> {
    let aliased = text.strip_prefix("npm:")?;
    Some(split_name(aliased)).filter(|(_, rest)| !rest.is_empty())
}

pub fn need(name: &str, range: &str, target: Option<usize>) -> Need {
    Need {
        range: Some(Range::new(Dialect::Npm, range)),
        target,
        ..Need::named(name)
    }
}

/// Tells where a package is from by the address of its archive.
///
/// An address that is not that of this very version is no registry's, whatever its host.
pub fn source_of(name: &str, version: &str, address: &str) -> Source {
    if address.is_empty() {
        return Source::UsualRegistry;
    }
    if address.starts_with("file:") || address.starts_with("link:") {
        return Source::Local;
    }
    let elsewhere = || Source::Elsewhere(address.to_owned());
    let url = address.split(['#', '?']).next().unwrap_or(address);
    let url = url.replace("%2f", "/").replace("%2F", "/");
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return elsewhere();
    }
    let bare_name = name.rsplit('/').next().unwrap_or(name);
    let usual = url.rsplit_once("/-/").and_then(|(package, archive)| {
        let is_this_version = archive.ends_with(&format!("{bare_name}-{version}.tgz"));
        let registry = package.strip_suffix(name)?.strip_suffix('/')?;
        is_this_version.then_some(registry)
    });
    // GitHub's registry has a layout of its own.
    let downloaded = url.split_once(&format!("/download/{name}/{version}/"));
    match usual.or(downloaded.map(|(registry, _)| registry)) {
        Some(registry) => Source::Registry(registry.to_owned()),
        None => elsewhere(),
    }
}
