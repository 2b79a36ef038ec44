//! Trivy's JSON.

use std::collections::BTreeMap;

use airlock_findings::Facts;
use airlock_types::packages::Severity;
use serde::Deserialize;

use super::{Component, Report, image_name, items, or_empty};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Document {
    artifact_name: String,
    artifact_type: String,
    #[serde(deserialize_with = "or_empty")]
    results: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Target {
    target: String,
    #[serde(default)]
    class: String,
    #[serde(default, rename = "Type")]
    ecosystem: String,
    #[serde(default, deserialize_with = "or_empty")]
    vulnerabilities: Vec<Vulnerability>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Vulnerability {
    #[serde(rename = "VulnerabilityID")]
    id: String,
    #[serde(default, rename = "VendorIDs")]
    vendor_ids: Vec<String>,
    pkg_name: String,
    pkg_path: Option<String>,
    #[serde(default)]
    pkg_identifier: Identifier,
    #[serde(default)]
    installed_version: String,
    #[serde(default)]
    fixed_version: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    severity: String,
    title: Option<String>,
    #[serde(rename = "PrimaryURL")]
    url: Option<String>,
    #[serde(default, rename = "CVSS", deserialize_with = "highest_score")]
    cvss: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Identifier {
    #[serde(default, rename = "PURL")]
    purl: String,
}

#[derive(Deserialize)]
struct Scores {
    #[serde(rename = "V3Score")]
    third: Option<f64>,
    #[serde(rename = "V40Score")]
    fourth: Option<f64>,
}

/// Reduces the scores of all vendors at once, as a map of them takes more memory than a finding.
fn highest_score<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<f64>, D::Error> {
    let by_vendor: BTreeMap<String, Scores> = or_empty(deserializer)?;
    let scores = by_vendor
        .into_values()
        .filter_map(|scores| scores.third.or(scores.fourth));
    Ok(scores.reduce(f64::max))
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let document = if text.starts_with('[') {
        Document {
            results: crate::parse(text)?,
            ..Document::default()
        }
    } else {
        crate::parse(text)?
    };
    let is_of_packages =
        |target: &Target| target.class.is_empty() || target.class.ends_with("-pkgs");
    if !document.results.is_empty() && !document.results.iter().any(is_of_packages) {
        return Err("it has no results on packages; run Trivy with `--scanners vuln`".into());
    }
    if document.results.is_empty() {
        report.doubt("it does not show that Trivy has checked any package".into());
    }
    if document.artifact_type == "container_image" {
        report.image = image_name(&document.artifact_name);
    }
    for target in document.results {
        let lock_file = Some(target.target).filter(|_| target.class != "os-pkgs");
        for flaw in target.vulnerabilities {
            if flaw.status == "not_affected" {
                continue;
            }
            let component =
                Component::new(&target.ecosystem, &flaw.pkg_name, &flaw.installed_version);
            // A distribution's own advisory covers many flaws, and would make them one.
            let aliases = flaw.vendor_ids.iter().filter(|id| id.starts_with("GHSA-"));
            let facts = Facts {
                severity: Severity::read(&flaw.severity),
                has_no_fix: flaw.fixed_version.is_empty() && flaw.status != "fixed",
                fixed_versions: items(&flaw.fixed_version),
                files: Vec::from_iter(flaw.pkg_path.or(lock_file.clone())),
                summary: flaw.title,
                url: flaw.url,
                cvss: flaw.cvss,
                ..Facts::named(std::iter::once(&flaw.id).chain(aliases))
            };
            report.add(component.refined_by(&flaw.pkg_identifier.purl), facts)?;
        }
    }
    Ok(())
}
