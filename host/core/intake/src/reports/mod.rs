//! Scanners' reports and bills of materials, with a module for each format.

mod cargo;
mod cyclonedx;
mod grype;
mod npm;
mod osv;
mod pip;
mod sarif;
mod spdx;
#[cfg(test)]
mod tests;
mod trivy;

use airlock_findings::{BlindSpot, Facts, Package, Sighting, Survey};
use serde::{Deserialize, Deserializer};

use crate::{Kind, check_entries, purl};

/// What a tool has found in one repository.
#[derive(Debug)]
pub struct Report {
    /// Its format.
    pub kind: Kind,
    /// The tool that wrote it, with its category, where the format does not imply those.
    pub tool: Option<String>,
    /// The container image that it is about, if it is about one.
    pub image: Option<String>,
    /// The findings that it states.
    pub survey: Survey,
    /// The packages that it lists, which are still to be held against the advisories.
    pub components: Vec<Component>,
    /// What it has that was left out, or says that it did not check.
    pub notes: Vec<String>,
}

/// A package that is in use.
#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    /// The package.
    pub package: Package,
    /// Its version, if that is stated.
    pub version: Option<String>,
}

/// Reads a report of a kind.
pub(crate) fn read(kind: Kind, text: &str) -> Result<Report, String> {
    let mut report = Report {
        kind,
        tool: None,
        image: None,
        survey: Survey::default(),
        components: Vec::new(),
        notes: Vec::new(),
    };
    match kind {
        Kind::OsvScanner => osv::read(text, &mut report),
        Kind::Trivy => trivy::read(text, &mut report),
        Kind::Grype => grype::read(text, &mut report),
        Kind::NpmAudit => npm::read(text, &mut report),
        Kind::PipAudit => pip::read(text, &mut report),
        Kind::CargoAudit => cargo::read(text, &mut report),
        Kind::Sarif => sarif::read(text, &mut report),
        Kind::CycloneDx => cyclonedx::read(text, &mut report),
        Kind::Spdx => spdx::read(text, &mut report),
        Kind::OpenVex | Kind::KnownExploited | Kind::Epss | Kind::Rows => {
            Err("it is no report".into())
        }
    }?;
    Ok(report)
}

impl Report {
    /// Lists what tells it from other reports of its kind on the same repository.
    pub fn parts(&self) -> Vec<&str> {
        self.tool
            .iter()
            .chain(&self.image)
            .map(String::as_str)
            .collect()
    }

    fn add(&mut self, component: Component, stated: Facts) -> Result<(), String> {
        let mut facts = Facts::default();
        facts.absorb(&stated);
        facts.absorb(&Facts {
            versions: Vec::from_iter(component.version),
            ..Facts::default()
        });
        let sightings = &mut self.survey.sightings;
        if component.package.name.is_empty() || facts.names.is_empty() {
            let number = sightings.len() + 1;
            return Err(format!(
                "its finding {number} names no package or no advisory"
            ));
        }
        sightings.push(Sighting {
            package: component.package,
            facts,
            since: None,
        });
        check_entries(sightings.len())
    }

    fn list(&mut self, component: Component) -> Result<(), String> {
        self.components.push(component);
        check_entries(self.components.len())
    }

    /// Notes why it may lack findings anywhere, and so closes none.
    fn doubt(&mut self, note: String) {
        self.survey.blind_spots.push(BlindSpot::Anywhere);
        self.notes.push(format!("{note}, so it closes no finding"));
    }
}

impl Component {
    fn new(ecosystem: &str, name: &str, version: &str) -> Self {
        Self {
            package: Package::new(ecosystem, name),
            version: Some(version.to_owned()).filter(|version| !version.is_empty()),
        }
    }

    /// Takes the ecosystem from a package URL, and the name and the version too where that has more.
    fn refined_by(mut self, url: &str) -> Self {
        if let Some(Self { package, version }) = purl::read(url) {
            self.version = self.version.or(version);
            // Some tools write every URL in lower case.
            if !package.name.eq_ignore_ascii_case(&self.package.name) {
                self.package.name = package.name;
            }
            self.package.ecosystem = package.ecosystem;
        }
        self
    }
}

/// Reads a field that tools written in Go leave null when it is empty.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Gives the version that follows each of these operators in some ranges, such as `>=1.2, <2 || ^3`.
fn bounds(ranges: &str, operators: &[&str]) -> Vec<String> {
    let mut versions = Vec::new();
    for operator in operators {
        for rest in ranges.split(operator).skip(1).map(str::trim_start) {
            let version = rest
                .split([' ', ',', '|', '<', '>'])
                .next()
                .unwrap_or_default();
            if version.starts_with(|first: char| first.is_ascii_digit()) {
                versions.push(version.to_owned());
            }
        }
    }
    versions
}

/// Splits a list that has commas.
fn items(list: &str) -> Vec<String> {
    let items = list.split(',').map(str::trim);
    items
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Gives a container image's name without its tag or digest, which change with each build.
fn image_name(reference: &str) -> Option<String> {
    let name = reference.split('@').next()?;
    let last_part = name.rsplit('/').next()?.split(':').next()?;
    (!last_part.is_empty() && last_part != "sha256").then(|| last_part.to_owned())
}
