//! SPDX: version 2 as JSON or as tags and values, and version 3 as JSON-LD.

use airlock_findings::BlindSpot;
use serde::Deserialize;

use super::{Component, Report, image_name, or_empty};
use crate::purl;

#[derive(Deserialize)]
struct Document {
    #[serde(default, alias = "@graph", deserialize_with = "or_empty")]
    packages: Vec<Element>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Element {
    name: String,
    #[serde(alias = "software_packageVersion")]
    version_info: String,
    #[serde(alias = "software_primaryPurpose")]
    primary_package_purpose: String,
    #[serde(alias = "externalIdentifier", deserialize_with = "or_empty")]
    external_refs: Vec<Reference>,
    #[serde(rename = "software_packageUrl")]
    package_url: Option<String>,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "referenceLocator", alias = "identifier")]
    locator: String,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    if !text.starts_with('{') {
        return read_tags(text, report);
    }
    let mut unnamed = 0;
    let Document { packages } = crate::parse(text)?;
    for element in packages {
        if element
            .primary_package_purpose
            .eq_ignore_ascii_case("container")
        {
            report.image = image_name(&element.name);
            continue;
        }
        let mut locators = element
            .external_refs
            .into_iter()
            .map(|reference| reference.locator);
        let url = element
            .package_url
            .or(locators.find(|locator| locator.starts_with("pkg:")));
        let component = Component::new("", &element.name, &element.version_info);
        let component = component.refined_by(&url.unwrap_or_default());
        if !component.package.ecosystem.is_empty() {
            report.list(component)?;
        } else if component.version.is_some() {
            // What has no version either is a folder or a file that holds the packages.
            unnamed += 1;
            report
                .survey
                .blind_spots
                .push(BlindSpot::Package(component.package));
        }
    }
    if unnamed > 0 && report.components.is_empty() {
        return Err("none of its packages has a package URL".into());
    }
    if unnamed > 0 {
        let note = format!("{unnamed} of its packages have no package URL and were not checked");
        report.notes.push(note);
    }
    Ok(())
}

fn read_tags(text: &str, report: &mut Report) -> Result<(), String> {
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().take(4).collect();
        if let ["ExternalRef:", _, "purl", url] = words[..]
            && let Some(component) = purl::read(url)
        {
            report.list(component)?;
        }
    }
    report.doubt("unlike JSON, a file of tags does not show whether it is whole".into());
    Ok(())
}
