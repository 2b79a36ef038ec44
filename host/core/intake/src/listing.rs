//! Findings as rows, such as a spreadsheet's or those that Airlock exports.

use std::collections::BTreeMap;

use airlock_definition::parse_date;
use airlock_findings::{Facts, Package, Sighting, Survey};
use airlock_types::json::plain;
use airlock_types::packages::{Severity, patched_versions};
use airlock_types::rows::loose_name;
use chrono::{DateTime, NaiveTime, Utc};
use serde_json::Value;

use crate::{check_entries, purl, rows};

const OTHER_KIND: &str = "it is no report of a kind that Airlock reads, and as a list of findings \
    its first row has no `package` or `purl`; nothing may come before a report, or before the line \
    that names a table's columns";
const PACKAGE: &[&str] = &["package", "packagename"];
const PURL: &[&str] = &["purl", "packageurl"];
const ADVISORY: &[&str] = &[
    "advisoryid",
    "advisory",
    "vulnerabilityid",
    "vulnerability",
    "cveid",
    "cve",
    "ghsaid",
    "ghsa",
    "aliases",
];

/// Findings as rows.
#[derive(Debug, Default)]
pub struct Listing {
    /// By their repository as it is written, which is empty for rows that name none.
    pub surveys: BTreeMap<String, Survey>,
}

/// A row's cells, by their [loose names](loose_name).
struct Cells(BTreeMap<String, Value>);

/// Reads rows. One that is no finding refuses the whole file.
pub(crate) fn read(text: &str) -> Result<Listing, String> {
    let mut listing = Listing::default();
    let mut number = 0;
    rows::for_each_row(text, &mut |json| {
        number += 1;
        check_entries(number)?;
        let in_row = |reason| format!("row {number} {reason}");
        let cells = rows::read_value(json).and_then(Cells::of).map_err(in_row)?;
        if number == 1 && cells.text(PACKAGE).or(cells.text(PURL)).is_none() {
            return Err(OTHER_KIND.into());
        }
        listing.add(&cells).map_err(in_row)
    })?;
    Ok(listing)
}

impl Listing {
    fn add(&mut self, cells: &Cells) -> Result<(), String> {
        let sighting = cells.sighting()?;
        let repo = cells.text(&["repo", "repository"]).unwrap_or_default();
        let survey = self.surveys.entry(repo).or_default();
        let state = cells.word(&["alertstate", "state"]).unwrap_or_default();
        match state.as_str() {
            "fixed" | "closed" | "dismissed" | "auto_dismissed" => survey.closed.push(sighting),
            _ => survey.sightings.push(sighting),
        }
        Ok(())
    }
}

impl Cells {
    fn of(mut row: Value) -> Result<Self, String> {
        if row["details"].is_object() {
            row = row["details"].take();
        }
        let Value::Object(cells) = row else {
            return Err("is not an object".into());
        };
        let named = cells
            .into_iter()
            .map(|(name, cell)| (loose_name(&name), cell));
        Ok(Self(named.collect()))
    }

    fn sighting(&self) -> Result<Sighting, String> {
        let mut versions = self.list(&["version", "versions", "installedversion"]);
        let ecosystem = self.text(&["ecosystem"]).unwrap_or_default();
        let component = self.text(PURL);
        let package = match component.as_deref().and_then(purl::read) {
            Some(component) => {
                versions.extend(component.version);
                component.package
            }
            None => {
                let name = self.text(PACKAGE);
                Package::new(&ecosystem, &name.ok_or("has no `package` or `purl`")?)
            }
        };
        let names = self.list(ADVISORY);
        if names.is_empty() {
            return Err("has no `advisory_id`, `cve_id` or `ghsa_id`".into());
        }
        let fixed = self.list(&["patchedversion", "fixedversion", "fixedin"]);
        let fixed = patched_versions(package.rules(), &fixed.join(","));
        let exploited = self.word(&["isexploited", "knownexploited", "kev"]);
        let facts = Facts {
            names,
            versions,
            severity: Severity::read(&self.text(&["severity"]).unwrap_or_default()),
            fixed_versions: fixed.iter().map(ToString::to_string).collect(),
            vulnerable_range: self.text(&["vulnerableversionrange"]),
            files: self.list(&["manifestpath", "file", "files"]),
            summary: self.text(&["summary", "title"]),
            url: self.text(&["url"]),
            cvss: self.number(&["cvss", "score"])?,
            epss: self.number(&["epss"])?,
            is_exploited: matches!(exploited.as_deref(), Some("true" | "yes" | "y" | "1")),
            scope: self.word(&["scope"]),
            relationship: self.word(&["relationship"]),
            ..Facts::default()
        };
        Ok(Sighting {
            package,
            facts,
            since: self.time(&["openedat", "createdat", "firstseen"])?,
        })
    }

    /// Gives the first of these cells that is not blank.
    fn text(&self, names: &[&str]) -> Option<String> {
        let cells = names.iter().filter_map(|name| self.0.get(*name));
        cells.filter_map(text_of).next()
    }

    fn word(&self, names: &[&str]) -> Option<String> {
        self.text(names).map(|text| text.to_lowercase())
    }

    /// Gives the items of all these cells, each of which is a list or has commas.
    fn list(&self, names: &[&str]) -> Vec<String> {
        let mut items = Vec::new();
        for cell in names.iter().filter_map(|name| self.0.get(*name)) {
            let values = cell
                .as_array()
                .map_or(std::slice::from_ref(cell), Vec::as_slice);
            for text in values.iter().filter_map(text_of) {
                let parts = text.split(',').map(str::trim);
                items.extend(parts.filter(|part| !is_blank(part)).map(str::to_owned));
            }
        }
        items
    }

    fn number(&self, names: &[&str]) -> Result<Option<f64>, String> {
        let Some(text) = self.text(names) else {
            return Ok(None);
        };
        let scale = if text.ends_with('%') { 100.0 } else { 1.0 };
        let digits = text.trim_end_matches(['%', ' ']).replace(',', ".");
        match digits.parse::<f64>() {
            Ok(number) => Ok(Some(number / scale)),
            Err(_) => Err(format!("has a `{}` that is no number", names[0])),
        }
    }

    fn time(&self, names: &[&str]) -> Result<Option<DateTime<Utc>>, String> {
        let Some(text) = self.text(names) else {
            return Ok(None);
        };
        if let Ok(time) = text.parse() {
            return Ok(Some(time));
        }
        let day = parse_date(&text).map_err(|reason| format!("has the date {reason}"))?;
        Ok(Some(day.and_time(NaiveTime::MIN).and_utc()))
    }
}

fn text_of(cell: &Value) -> Option<String> {
    if cell.is_null() || cell.is_object() || cell.is_array() {
        return None;
    }
    let text = plain(cell).trim().to_owned();
    (!is_blank(&text)).then_some(text)
}

/// Tells whether a cell is empty, or says that it is.
fn is_blank(text: &str) -> bool {
    ["", "-", "n/a", "na", "null", "none"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheet_gives_findings_by_repository() {
        let listing = read(
            "Repository;Package;CVE;Fixed In;EPSS;First seen;State\n\
             a/b;util;CVE-1;1.2, 2.1;12,5%;31 Jan 2026;\n\
             c/d;util;CVE-2;N/A;;;Fixed\n",
        )
        .unwrap();
        let seen = &listing.surveys["a/b"].sightings[0];
        assert_eq!(seen.facts.fixed_versions, ["1.2", "2.1"]);
        assert_eq!(seen.facts.epss, Some(0.125));
        assert_eq!(seen.since, "2026-01-31T00:00:00Z".parse().ok());
        assert_eq!(listing.surveys["c/d"].closed[0].facts.names, ["CVE-2"]);
    }

    #[test]
    fn a_date_that_could_be_two_is_refused_with_its_row() {
        let error = read("package,cve,created_at\na,X,\nb,Y,03/04/2026").unwrap_err();
        assert!(
            error.starts_with("row 2 has the date \"03/04/2026\""),
            "{error}"
        );
    }
}
