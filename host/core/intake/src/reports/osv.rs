//! OSV-Scanner's JSON.

use airlock_findings::{Facts, Package};
use airlock_types::packages::{Severity, Version};
use serde::Deserialize;

use super::{Component, Report, or_empty};

#[derive(Deserialize)]
struct Document {
    #[serde(deserialize_with = "or_empty")]
    results: Vec<Scanned>,
}

#[derive(Deserialize)]
struct Scanned {
    source: Source,
    #[serde(deserialize_with = "or_empty")]
    packages: Vec<Entry>,
}

#[derive(Deserialize)]
struct Source {
    path: String,
}

#[derive(Deserialize)]
struct Entry {
    package: Named,
    #[serde(default, deserialize_with = "or_empty")]
    vulnerabilities: Vec<Vulnerability>,
    #[serde(default, deserialize_with = "or_empty")]
    groups: Vec<Group>,
    #[serde(default)]
    dependency_groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    version: String,
    ecosystem: String,
    /// All that a submodule of git has.
    commit: String,
}

/// The advisories that are one flaw.
#[derive(Deserialize)]
struct Group {
    ids: Vec<String>,
    #[serde(default)]
    max_severity: String,
}

#[derive(Deserialize)]
struct Vulnerability {
    id: String,
    #[serde(default, deserialize_with = "or_empty")]
    aliases: Vec<String>,
    summary: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    affected: Vec<Affected>,
    #[serde(default, deserialize_with = "or_empty")]
    database_specific: Rated,
}

#[derive(Default, Deserialize)]
struct Rated {
    severity: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Affected {
    #[serde(default)]
    package: Named,
    #[serde(default, deserialize_with = "or_empty")]
    ranges: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    fixed: Option<String>,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    for scanned in crate::parse::<Document>(text)?.results {
        for entry in &scanned.packages {
            let named = &entry.package;
            let version = &named.version;
            let component = match named.name.as_str() {
                "" => Component::new("git", &scanned.source.path, &named.commit),
                name => Component::new(&named.ecosystem, name, version),
            };
            for flaw in &entry.vulnerabilities {
                let mut facts = flaw.facts(&component.package, version);
                let group = entry
                    .groups
                    .iter()
                    .find(|group| group.ids.contains(&flaw.id));
                if let Some(group) = group {
                    facts.names.extend(group.ids.iter().cloned());
                    facts.cvss = group.max_severity.parse().ok();
                }
                facts.files = vec![scanned.source.path.clone()];
                let is_development = entry.dependency_groups == ["dev"];
                facts.scope = is_development.then(|| "development".into());
                report.add(component.clone(), facts)?;
            }
        }
    }
    Ok(())
}

impl Vulnerability {
    fn facts(&self, package: &Package, version: &str) -> Facts {
        let fixed_versions = Vec::from_iter(self.fix_after(package, version));
        let rating = self.database_specific.severity.as_ref();
        let severity = match rating.and_then(|rating| rating.as_str()) {
            _ if self.id.starts_with("MAL-") => Severity::Critical,
            word => Severity::read(word.unwrap_or_default()),
        };
        Facts {
            severity,
            has_no_fix: fixed_versions.is_empty(),
            fixed_versions,
            summary: self.summary.clone(),
            ..Facts::named(std::iter::once(&self.id).chain(&self.aliases))
        }
    }

    /// Finds the lowest version after this one that is called fixed.
    fn fix_after(&self, package: &Package, version: &str) -> Option<String> {
        let is_its = |affected: &&Affected| {
            Package::new(&affected.package.ecosystem, &affected.package.name).is(package)
        };
        let ranges = self
            .affected
            .iter()
            .filter(is_its)
            .flat_map(|affected| &affected.ranges);
        let events = ranges
            .filter(|range| range.kind != "GIT")
            .flat_map(|range| &range.events);
        let read = |text: &str| Version::new(package.rules(), text);
        let current = read(version);
        let fixes = events.filter_map(|event| event.fixed.as_deref()).map(read);
        Some(fixes.filter(|fix| *fix > current).min()?.to_string())
    }
}
