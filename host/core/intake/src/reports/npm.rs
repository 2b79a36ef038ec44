//! The JSON of `npm audit`: that of npm 7 and later, and the older one that pnpm still writes.

use std::collections::BTreeMap;

use airlock_findings::Facts;
use airlock_types::packages::Severity;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Component, Report, bounds, or_empty};

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    vulnerabilities: Option<BTreeMap<String, Affected<'a>>>,
    advisories: Option<BTreeMap<String, OldAdvisory>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affected<'a> {
    #[serde(default)]
    is_direct: bool,
    /// Each is an advisory, or the name of a dependency that has one.
    #[serde(borrow)]
    via: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Advisory {
    source: serde_json::Value,
    name: String,
    title: Option<String>,
    url: Option<String>,
    severity: String,
    range: String,
    #[serde(default, deserialize_with = "or_empty")]
    cvss: Cvss,
}

#[derive(Deserialize)]
struct OldAdvisory {
    module_name: String,
    github_advisory_id: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    cves: Vec<String>,
    title: Option<String>,
    url: Option<String>,
    severity: String,
    vulnerable_versions: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    patched_versions: String,
    findings: Vec<Installed>,
    #[serde(default, deserialize_with = "or_empty")]
    cvss: Cvss,
}

#[derive(Deserialize)]
struct Installed {
    version: String,
}

#[derive(Default, Deserialize)]
struct Cvss {
    score: Option<f64>,
}

impl Cvss {
    /// npm writes 0 for an advisory that has no score.
    fn stated(&self) -> Option<f64> {
        self.score.filter(|score| *score > 0.0)
    }
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let document: Document<'_> = crate::parse(text)?;
    if document.vulnerabilities.is_none() && document.advisories.is_none() {
        return Err("it has no `vulnerabilities`".into());
    }
    for affected in document.vulnerabilities.unwrap_or_default().into_values() {
        for via in affected.via.iter().filter(|via| via.get().starts_with('{')) {
            let advisory: Advisory = crate::parse(via.get())?;
            let component = Component::new("npm", &advisory.name, "");
            report.add(component, advisory.facts(affected.is_direct))?;
        }
    }
    for (number, advisory) in document.advisories.unwrap_or_default() {
        let component = Component::new("npm", &advisory.module_name, "");
        report.add(component, advisory.facts(&number))?;
    }
    Ok(())
}

/// Gives the GHSA ID that ends an advisory's address, or else a name made of npm's own number.
fn name_in(url: Option<&str>, number: &str) -> String {
    let last_part = url.and_then(|url| url.rsplit('/').next());
    match last_part.filter(|part| part.starts_with("GHSA-")) {
        Some(name) => name.to_owned(),
        None => format!("NPM-{number}"),
    }
}

impl Advisory {
    fn facts(self, is_direct: bool) -> Facts {
        let number = airlock_types::json::plain(&self.source);
        let name = name_in(self.url.as_deref(), &number);
        let relationship = if is_direct { "direct" } else { "transitive" };
        Facts {
            severity: Severity::read(&self.severity),
            fixed_versions: bounds(&self.range, &["<"]),
            vulnerable_range: Some(self.range),
            summary: self.title,
            url: self.url,
            cvss: self.cvss.stated(),
            relationship: Some(relationship.into()),
            ..Facts::named([name])
        }
    }
}

impl OldAdvisory {
    fn facts(self, number: &str) -> Facts {
        let own = self.github_advisory_id.filter(|id| !id.is_empty());
        let own = own.unwrap_or_else(|| name_in(self.url.as_deref(), number));
        Facts {
            severity: Severity::read(&self.severity),
            versions: self
                .findings
                .into_iter()
                .map(|found| found.version)
                .collect(),
            fixed_versions: bounds(&self.patched_versions, &[">="]),
            has_no_fix: self.patched_versions == "<0.0.0",
            vulnerable_range: self.vulnerable_versions,
            summary: self.title,
            url: self.url,
            cvss: self.cvss.stated(),
            ..Facts::named(self.cves.into_iter().chain([own]))
        }
    }
}
