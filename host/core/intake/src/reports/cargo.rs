//! The JSON of `cargo audit`.

use std::collections::BTreeMap;

use airlock_findings::Facts;
use airlock_types::packages::{Ecosystem, Version};
use serde::Deserialize;

use super::{Component, Report, bounds, or_empty};

#[derive(Deserialize)]
struct Document {
    vulnerabilities: Vulnerabilities,
    /// By kind, such as `unmaintained` and `yanked`.
    #[serde(default, deserialize_with = "or_empty")]
    warnings: BTreeMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
struct Vulnerabilities {
    list: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    /// A yanked release has none.
    advisory: Option<Advisory>,
    #[serde(default, deserialize_with = "or_empty")]
    versions: Versions,
    package: Crate,
}

#[derive(Deserialize)]
struct Advisory {
    id: String,
    #[serde(default)]
    aliases: Vec<String>,
    title: Option<String>,
    url: Option<String>,
    /// The vector, and not the score.
    cvss: Option<String>,
}

#[derive(Default, Deserialize)]
struct Versions {
    patched: Vec<String>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let document: Document = crate::parse(text)?;
    for entry in document.vulnerabilities.list {
        let advisory = entry.advisory.ok_or("a vulnerability has no advisory")?;
        let current = Version::new(Ecosystem::Cargo, &entry.package.version);
        let mut fixed_versions = bounds(&entry.versions.patched.join(" "), &[">=", "^", "~"]);
        fixed_versions.retain(|fix| Version::new(Ecosystem::Cargo, fix) > current);
        let vector = advisory
            .cvss
            .and_then(|vector| vector.parse::<cvss::Cvss>().ok());
        let facts = Facts {
            has_no_fix: entry.versions.patched.is_empty(),
            fixed_versions,
            summary: advisory.title,
            url: advisory.url,
            cvss: vector.map(|vector| vector.score()),
            ..Facts::named(std::iter::once(advisory.id).chain(advisory.aliases))
        };
        let component = Component::new("cargo", &entry.package.name, &entry.package.version);
        report.add(component, facts)?;
    }
    for (kind, warnings) in document.warnings {
        let kind = airlock_types::names::shorten(&kind, 50);
        let count = warnings.len();
        report
            .notes
            .push(format!("its warnings are no findings: {count} {kind}"));
    }
    Ok(())
}
