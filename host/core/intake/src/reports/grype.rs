//! Grype's JSON.

use airlock_findings::Facts;
use airlock_types::packages::Severity;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Component, Report, image_name, or_empty};

#[derive(Deserialize)]
struct Document {
    #[serde(deserialize_with = "or_empty")]
    matches: Vec<Match>,
    #[serde(default)]
    source: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match {
    vulnerability: Vulnerability,
    #[serde(default, deserialize_with = "or_empty")]
    related_vulnerabilities: Vec<Related>,
    artifact: Artifact,
}

#[derive(Deserialize)]
struct Related {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Vulnerability {
    id: String,
    data_source: Option<String>,
    #[serde(default)]
    severity: String,
    description: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    cvss: Vec<Cvss>,
    #[serde(default, deserialize_with = "or_empty")]
    epss: Vec<Epss>,
    #[serde(default, deserialize_with = "or_empty")]
    known_exploited: Vec<IgnoredAny>,
    #[serde(default)]
    fix: Fix,
}

#[derive(Deserialize)]
struct Cvss {
    metrics: Metrics,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metrics {
    base_score: f64,
}

#[derive(Deserialize)]
struct Epss {
    epss: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fix {
    #[serde(deserialize_with = "or_empty")]
    versions: Vec<String>,
    state: String,
}

#[derive(Deserialize)]
struct Artifact {
    name: String,
    version: String,
    #[serde(rename = "type")]
    ecosystem: String,
    #[serde(default)]
    purl: String,
    #[serde(default, deserialize_with = "or_empty")]
    locations: Vec<Location>,
}

#[derive(Deserialize)]
struct Location {
    path: String,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let Document { matches, source } = crate::parse(text)?;
    if source["type"] == "image" {
        report.image = source["target"]["userInput"].as_str().and_then(image_name);
    }
    for found in matches {
        let flaw = found.vulnerability;
        let artifact = found.artifact;
        let related = found.related_vulnerabilities.into_iter();
        let names_of_each = names_of_flaws(flaw.id, related.map(|related| related.id).collect());
        let scores = flaw.cvss.iter().map(|cvss| cvss.metrics.base_score);
        let facts = Facts {
            severity: Severity::read(&flaw.severity),
            has_no_fix: matches!(flaw.fix.state.as_str(), "not-fixed" | "wont-fix"),
            fixed_versions: flaw.fix.versions,
            files: artifact
                .locations
                .into_iter()
                .map(|place| place.path)
                .collect(),
            summary: flaw.description,
            url: flaw.data_source,
            cvss: scores.reduce(f64::max),
            epss: flaw.epss.iter().map(|score| score.epss).reduce(f64::max),
            is_exploited: !flaw.known_exploited.is_empty(),
            ..Facts::default()
        };
        let component = Component::new(&artifact.ecosystem, &artifact.name, &artifact.version);
        let component = component.refined_by(&artifact.purl);
        for names in names_of_each {
            report.add(
                component.clone(),
                Facts {
                    names,
                    ..facts.clone()
                },
            )?;
        }
    }
    Ok(())
}

/// Gives the names of each flaw in a match. A distribution's own advisory can cover many.
fn names_of_flaws(id: String, related: Vec<String>) -> Vec<Vec<String>> {
    if related.len() > 1 && !id.starts_with("GHSA-") {
        return related.into_iter().map(|name| vec![name]).collect();
    }
    vec![std::iter::once(id).chain(related).collect()]
}
