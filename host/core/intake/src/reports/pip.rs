//! The JSON of pip-audit, which older versions write as a bare list.

use airlock_findings::{BlindSpot, Facts};
use airlock_types::names::shorten;
use serde::Deserialize;

use super::{Component, Report, or_empty};

#[derive(Deserialize)]
struct Document {
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    vulns: Vec<Vulnerability>,
    skip_reason: Option<String>,
}

#[derive(Deserialize)]
struct Vulnerability {
    id: String,
    #[serde(default, deserialize_with = "or_empty")]
    aliases: Vec<String>,
    fix_versions: Vec<String>,
    description: Option<String>,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let dependencies = if text.starts_with('[') {
        crate::parse(text)?
    } else {
        crate::parse::<Document>(text)?.dependencies
    };
    let mut skipped = Vec::new();
    for dependency in dependencies {
        let component = Component::new("PyPI", &dependency.name, &dependency.version);
        if dependency.skip_reason.is_some() {
            skipped.push(component.package.clone());
        }
        for flaw in dependency.vulns {
            let facts = Facts {
                has_no_fix: flaw.fix_versions.is_empty(),
                fixed_versions: flaw.fix_versions,
                summary: flaw.description,
                ..Facts::named(std::iter::once(flaw.id).chain(flaw.aliases))
            };
            report.add(component.clone(), facts)?;
        }
    }
    if !skipped.is_empty() {
        let names: Vec<&str> = skipped
            .iter()
            .map(|package| package.name.as_str())
            .collect();
        let names = shorten(&names.join(", "), 300);
        report
            .notes
            .push(format!("pip-audit did not check {names}"));
    }
    let unchecked = skipped.into_iter().map(BlindSpot::Package);
    report.survey.blind_spots.extend(unchecked);
    Ok(())
}
