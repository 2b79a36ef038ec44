//! `package.json` and `composer.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Declared, Manifest, span_in};
use crate::{Dialect, Range};

/// Ranges by name. They stay unparsed, so that their places are known.
type Section<'a> = Option<BTreeMap<String, &'a RawValue>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PackageJson<'a> {
    #[serde(borrow)]
    dependencies: Section<'a>,
    #[serde(borrow)]
    dev_dependencies: Section<'a>,
    #[serde(borrow)]
    optional_dependencies: Section<'a>,
    #[serde(borrow)]
    peer_dependencies: Section<'a>,
    #[serde(default)]
    overrides: Value,
    #[serde(default)]
    resolutions: Value,
    #[serde(default)]
    pnpm: Value,
    #[serde(default)]
    workspaces: Value,
}

pub fn read_package(path: &str, text: &str) -> Result<Manifest, String> {
    let package: PackageJson<'_> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let entries = |section: &Section<'_>| {
        let entries = section.iter().flatten();
        let declare = |(name, raw): (&String, &&RawValue)| declare(path, text, name, raw.get());
        entries.filter_map(declare).collect::<Vec<_>>()
    };
    let mut manifest = Manifest::default();
    manifest.declared.extend(entries(&package.dependencies));
    manifest
        .declared
        .extend(entries(&package.optional_dependencies));
    for mut declared in entries(&package.dev_dependencies) {
        declared.is_development = true;
        manifest.declared.push(declared);
    }
    for mut declared in entries(&package.peer_dependencies) {
        declared.is_optional = true;
        manifest.declared.push(declared);
    }
    for overrides in [
        &package.overrides,
        &package.resolutions,
        &package.pnpm["overrides"],
    ] {
        collect_overridden(overrides, &mut manifest.overridden);
    }
    let workspaces = package.workspaces.get("packages");
    let globs = workspaces.unwrap_or(&package.workspaces);
    manifest.workspaces = Vec::deserialize(globs).unwrap_or_default();
    Ok(manifest)
}

/// Makes the entry whose JSON is `raw`, a slice of `text`.
fn declare(path: &str, text: &str, name: &str, raw: &str) -> Option<Declared> {
    let range: String = serde_json::from_str(raw).ok()?;
    Some(Declared {
        range: Range::new(Dialect::Npm, &range),
        span: Some(span_in(text, &raw[1..raw.len() - 1])),
        ..Declared::unversioned(path, name)
    })
}

fn collect_overridden(overrides: &Value, names: &mut Vec<String>) {
    for (selector, value) in overrides.as_object().into_iter().flatten() {
        if value.is_string() || value.get(".").is_some() {
            names.push(selected_name(selector));
        }
        collect_overridden(value, names);
    }
}

/// Gives the package that an override is for, from `a>b@1`, `**/a/@scope/b` or `b@npm:^1`.
pub fn selected_name(selector: &str) -> String {
    let starts_name = |(at, _): &(usize, &str)| {
        !selector[..*at].ends_with(['@', ' ']) && !selector[at + 1..].starts_with('=')
    };
    let after_parent = selector.rmatch_indices('>').find(starts_name);
    let child = after_parent.map_or(selector, |(at, _)| &selector[at + 1..]);
    let mut parts = child.rsplit('/');
    let last = parts.next().unwrap_or_default();
    let name = last.split('@').next().unwrap_or_default();
    match parts.next().filter(|scope| scope.starts_with('@')) {
        Some(scope) => format!("{scope}/{name}"),
        None => name.to_owned(),
    }
}

pub fn read_composer(path: &str, text: &str) -> Result<Manifest, String> {
    let composer: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut manifest = Manifest::default();
    for section in ["require", "require-dev"] {
        for (name, _) in composer[section].as_object().into_iter().flatten() {
            manifest.declared.push(Declared {
                is_development: section == "require-dev",
                // PHP and its extensions are asked for in the same way, and are never locked.
                is_optional: !name.contains('/'),
                ..Declared::unversioned(path, name)
            });
        }
    }
    Ok(manifest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overrides_package_is_found_in_each_tools_selector() {
        for selector in ["b", "a@1>b@>=2", "**/a/b", "b@npm:^1", "b@>1"] {
            assert_eq!(selected_name(selector), "b");
        }
        assert_eq!(selected_name("@s/a>@s/b@1"), "@s/b");
    }
}
