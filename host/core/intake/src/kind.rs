//! Tells the kinds of file apart, by their content alone.

use std::collections::BTreeMap;

use airlock_types::names::shorten;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::unreadable;

/// The fields of an object, with their values still as text.
pub(crate) type Fields<'a> = BTreeMap<String, &'a RawValue>;

airlock_types::spelled_enum! {
    /// A kind of file.
    pub enum Kind {
        /// `osv-scanner --format json`.
        OsvScanner = "osv-scanner",
        /// `trivy --format json`.
        Trivy = "trivy",
        /// `grype -o json`.
        Grype = "grype",
        /// `npm audit --json`, of any version of npm, or pnpm's.
        NpmAudit = "npm-audit",
        /// `pip-audit --format json`.
        PipAudit = "pip-audit",
        /// `cargo audit --json`.
        CargoAudit = "cargo-audit",
        /// SARIF 2.1.
        Sarif = "sarif",
        /// CycloneDX, as JSON or XML.
        CycloneDx = "cyclonedx",
        /// SPDX, as JSON or as tags and values.
        Spdx = "spdx",
        /// OpenVEX.
        OpenVex = "openvex",
        /// CISA's catalog of known exploited vulnerabilities.
        KnownExploited = "kev",
        /// FIRST's EPSS scores.
        Epss = "epss",
        /// Rows, as JSON or as a table.
        Rows = "rows",
    }
}

impl Kind {
    /// Finds the kind of a text that has no blank space around it.
    pub(crate) fn of(text: &str) -> Result<Self, String> {
        if text.starts_with('<') {
            return Ok(Self::CycloneDx);
        }
        if let Some(items) = text.strip_prefix('[') {
            return Ok(first_object(items).map_or(Self::Rows, |first| Self::of_item(&first)));
        }
        if text.starts_with('{') {
            let mut objects = Deserializer::from_str(text).into_iter::<Fields<'_>>();
            let fields = objects.next().transpose().map_err(unreadable)?;
            return Self::of_object(&fields.unwrap_or_default());
        }
        let mut lines = text.split(['\r', '\n']).map(str::trim);
        let first_line = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        let heading = first_line.unwrap_or_default().to_ascii_lowercase();
        let columns: Vec<&str> = heading
            .split(['"', ',', ';', '\t'])
            .map(str::trim)
            .collect();
        let has = |column: &str| columns.contains(&column);
        let names_packages = heading.contains("package") || heading.contains("purl");
        Ok(if heading.starts_with("spdxversion:") {
            Self::Spdx
        } else if has("cveid") && has("vendorproject") {
            Self::KnownExploited
        } else if has("cve") && has("epss") && has("percentile") && !names_packages {
            Self::Epss
        } else {
            Self::Rows
        })
    }

    fn of_object(fields: &Fields<'_>) -> Result<Self, String> {
        let has = |name: &str| fields.contains_key(name);
        let text_of = |name: &str| fields.get(name).map_or("", |value| value.get());
        let kind_of_items = |name: &str| {
            let first = first_object(text_of(name).strip_prefix('[')?)?;
            Some(Self::of_item(&first))
        };
        if has("error") && text_of("error").starts_with('{') && !has("repo") && fields.len() <= 8 {
            let error: serde_json::Value = crate::parse(text_of("error"))?;
            if error.get("summary").is_some() && error.get("detail").is_some() {
                let error = shorten(&error.to_string(), 300);
                return Err(format!(
                    "it is no report, but npm's error {error}; run the audit again"
                ));
            }
        }
        Ok(if has("bomFormat") {
            Self::CycloneDx
        } else if has("spdxVersion") || (has("@graph") && text_of("@context").contains("spdx")) {
            Self::Spdx
        } else if text_of("@context").contains("openvex") {
            Self::OpenVex
        } else if has("runs") && text_of("version").starts_with("\"2.") {
            Self::Sarif
        } else if has("SchemaVersion") && (has("ArtifactName") || has("Results")) {
            Self::Trivy
        } else if has("matches") && (has("descriptor") || has("distro")) {
            Self::Grype
        } else if has("auditReportVersion") || (has("advisories") && has("metadata")) {
            Self::NpmAudit
        } else if has("vulnerabilities") && has("lockfile") {
            Self::CargoAudit
        } else if has("vulnerabilities") && has("catalogVersion") {
            Self::KnownExploited
        } else if (has("dependencies") && has("fixes"))
            || kind_of_items("dependencies") == Some(Self::PipAudit)
        {
            Self::PipAudit
        } else if has("experimental_config") || kind_of_items("results") == Some(Self::OsvScanner) {
            Self::OsvScanner
        } else {
            Self::Rows
        })
    }

    /// Finds the kind of a list by its first item.
    fn of_item(fields: &Fields<'_>) -> Self {
        let has = |name: &str| fields.contains_key(name);
        if has("repo") {
            Self::Rows
        } else if has("name") && (has("vulns") || has("skip_reason")) {
            Self::PipAudit
        } else if has("source") && has("packages") {
            Self::OsvScanner
        } else if has("Target") && has("Vulnerabilities") {
            Self::Trivy
        } else {
            Self::Rows
        }
    }

    /// Names it in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::OsvScanner => "a report of OSV-Scanner",
            Self::Trivy => "a report of Trivy",
            Self::Grype => "a report of Grype",
            Self::NpmAudit => "a report of `npm audit`",
            Self::PipAudit => "a report of pip-audit",
            Self::CargoAudit => "a report of `cargo audit`",
            Self::Sarif => "a SARIF log",
            Self::CycloneDx => "a CycloneDX bill of materials",
            Self::Spdx => "an SPDX bill of materials",
            Self::OpenVex => "an OpenVEX document",
            Self::KnownExploited => "the catalog of known exploited vulnerabilities",
            Self::Epss => "a list of EPSS scores",
            Self::Rows => "rows",
        }
    }
}

/// Reads the object that a text begins with, if it does.
fn first_object(text: &str) -> Option<Fields<'_>> {
    Deserializer::from_str(text).into_iter().next()?.ok()
}
