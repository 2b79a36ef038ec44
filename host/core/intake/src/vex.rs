//! OpenVEX documents, which are both read and written.

use airlock_definition::parse_date;
use airlock_findings::{Acceptance, Finding, Justification, Package, State};
use airlock_types::names::shorten;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Component, check_entries, purl};

/// The ecosystem of a subcomponent that has no package URL.
pub const UNKNOWN_ECOSYSTEM: &str = "unknown";
const CONTEXT: &str = "https://openvex.dev/ns/v0.2.0";
/// Begins the notes of an accepted finding, for which OpenVEX has no status or end date.
const ACCEPTED_UNTIL: &str = "Accepted until ";

/// What a document says of one flaw in one product.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    /// The product's ID, which may be a repository's URL or a package's.
    pub product: String,
    /// The packages within the product that it is about.
    pub components: Vec<Component>,
    /// The flaw's name, and its aliases.
    pub names: Vec<String>,
    /// What it says.
    pub verdict: Verdict,
}

/// What a statement comes to.
#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// The product is not affected, or the risk is accepted until a date.
    Accepted(Acceptance),
    /// It is affected, or may be.
    Affected,
    /// It is fixed.
    Fixed,
}

#[derive(Serialize, Deserialize)]
struct Document {
    #[serde(rename = "@context")]
    context: String,
    #[serde(rename = "@id", default)]
    id: String,
    author: String,
    timestamp: Option<DateTime<Utc>>,
    #[serde(skip_deserializing)]
    version: u32,
    statements: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    vulnerability: Named<Vulnerability>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timestamp: Option<DateTime<Utc>>,
    #[serde(default)]
    products: Vec<Named<Product>>,
    /// Where documents before version 0.2.0 have them.
    #[serde(default, skip_serializing)]
    subcomponents: Vec<Named<Product>>,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_notes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    justification: Option<Justification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    impact_statement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_statement: Option<String>,
}

/// Documents before version 0.2.0 have a name where later ones have an object.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Named<T> {
    Name(String),
    Whole(T),
}

#[derive(Serialize, Deserialize)]
struct Vulnerability {
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Product {
    #[serde(rename = "@id")]
    id: String,
    #[serde(skip_serializing)]
    identifiers: Identifiers,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subcomponents: Vec<Named<Product>>,
}

#[derive(Default, Deserialize)]
struct Identifiers {
    purl: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    NotAffected,
    Affected,
    Fixed,
    UnderInvestigation,
}

impl Named<Vulnerability> {
    /// Gives its name and its aliases, cut to size, as each product gets a copy.
    fn names(&self) -> Vec<String> {
        let (name, aliases) = match self {
            Self::Name(name) => (name, &[][..]),
            Self::Whole(flaw) => (&flaw.name, &flaw.aliases[..]),
        };
        let names = std::iter::once(name).chain(aliases).take(100);
        names.map(|name| shorten(name, 200)).collect()
    }
}

impl Named<Product> {
    fn id(&self) -> &str {
        match self {
            Self::Name(id) => id,
            Self::Whole(product) => product.identifiers.purl.as_ref().unwrap_or(&product.id),
        }
    }

    fn subcomponents(&self) -> &[Self] {
        match self {
            Self::Name(_) => &[],
            Self::Whole(product) => &product.subcomponents,
        }
    }
}

/// Reads a document's statements, oldest first.
pub(crate) fn read(json: &str) -> Result<Vec<Statement>, String> {
    let mut document: Document = crate::parse(json)?;
    let issued = document.timestamp;
    document
        .statements
        .sort_by_key(|entry| entry.timestamp.or(issued));
    let mut statements = Vec::new();
    let mut count = 0;
    for entry in &document.statements {
        let names = entry.vulnerability.names();
        let verdict = entry.verdict(&document.author);
        let verdict =
            verdict.map_err(|reason| format!("its statement on {} {reason}", names[0]))?;
        for product in &entry.products {
            let parts = product.subcomponents().iter().chain(&entry.subcomponents);
            // One that is no package fits no finding. To drop it would widen the statement.
            let component_of = |part: &Named<Product>| {
                purl::read(part.id()).unwrap_or_else(|| Component {
                    package: Package::new(UNKNOWN_ECOSYSTEM, part.id()),
                    version: None,
                })
            };
            let components: Vec<Component> = parts.map(component_of).collect();
            count += components.len().max(1) + names.len() / 5;
            check_entries(count)?;
            statements.push(Statement {
                product: product.id().to_owned(),
                components,
                names: names.clone(),
                verdict: verdict.clone(),
            });
        }
    }
    Ok(statements)
}

impl Entry {
    fn verdict(&self, author: &str) -> Result<Verdict, String> {
        let notes = self.status_notes.as_deref().unwrap_or_default();
        let last_day = notes
            .strip_prefix(ACCEPTED_UNTIL)
            .map(parse_date)
            .transpose();
        let until = last_day.map_err(|reason| format!("is accepted until {reason}"))?;
        let reason = match self.status {
            Status::Fixed => return Ok(Verdict::Fixed),
            Status::NotAffected => {
                let justified = self.justification.map(|word| word.to_string());
                let reason = self.impact_statement.clone().or(justified);
                reason.ok_or("has neither a `justification` nor an `impact_statement`")?
            }
            Status::Affected if until.is_some() => {
                self.action_statement.clone().unwrap_or_default()
            }
            Status::Affected | Status::UnderInvestigation => return Ok(Verdict::Affected),
        };
        Ok(Verdict::Accepted(Acceptance {
            by: shorten(author, 200),
            reason: shorten(&reason, 2000),
            until,
            justification: self.justification,
            is_imported: true,
        }))
    }

    fn of(finding: &Finding, product: String) -> Self {
        let progress = &finding.progress;
        let (name, aliases) = finding.facts.names.split_first().unzip();
        let mut entry = Self {
            vulnerability: Named::Whole(Vulnerability {
                name: name.cloned().unwrap_or_default(),
                aliases: aliases.unwrap_or_default().to_vec(),
            }),
            timestamp: Some(progress.since),
            products: vec![Named::Whole(Product {
                id: product,
                subcomponents: subcomponents_of(finding),
                ..Product::default()
            })],
            subcomponents: Vec::new(),
            status: Status::Affected,
            status_notes: None,
            justification: None,
            impact_statement: None,
            action_statement: None,
        };
        match &progress.acceptance {
            Some(acceptance) => entry.state_acceptance(acceptance),
            None if progress.state == State::Fixed => entry.status = Status::Fixed,
            None => entry.action_statement = Some(action_for(finding)),
        }
        entry
    }

    /// A risk that is merely accepted is still `affected`.
    fn state_acceptance(&mut self, acceptance: &Acceptance) {
        let Acceptance { by, reason, .. } = acceptance;
        self.status_notes = acceptance
            .until
            .map(|day| format!("{ACCEPTED_UNTIL}{day} by {by}"));
        if acceptance.justification.is_none() && acceptance.until.is_some() {
            self.action_statement = Some(reason.clone());
            return;
        }
        self.status = Status::NotAffected;
        self.justification = acceptance.justification;
        self.impact_statement = Some(reason.clone());
    }
}

fn subcomponents_of(finding: &Finding) -> Vec<Named<Product>> {
    let mut versions: Vec<Option<&str>> = finding
        .facts
        .versions
        .iter()
        .map(|one| Some(&**one))
        .collect();
    if versions.is_empty() {
        versions.push(None);
    }
    let urls = versions
        .into_iter()
        .filter_map(|version| purl::write(&finding.package, version));
    let product_of = |id| Product {
        id,
        ..Product::default()
    };
    urls.map(product_of).map(Named::Whole).collect()
}

fn action_for(finding: &Finding) -> String {
    let package = &finding.package.name;
    match finding.facts.fixed_versions.join(" or ") {
        versions if versions.is_empty() => format!("No fixed version of {package} is known."),
        versions => format!("Upgrade {package} to {versions}."),
    }
}

/// Collects findings for a document.
#[derive(Default)]
pub struct Writer {
    entries: Vec<Entry>,
}

impl Writer {
    /// Adds a finding. `product` is its repository's URL.
    pub fn add(&mut self, finding: &Finding, product: String) {
        self.entries.push(Entry::of(finding, product));
    }

    /// Writes the document. `id` is an IRI that no other has.
    pub fn finish(self, id: String, author: &str) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Document {
            context: CONTEXT.into(),
            id,
            author: author.into(),
            timestamp: Some(Utc::now()),
            version: 1,
            statements: self.entries,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read_statements(statements: Value) -> Result<Vec<Statement>, String> {
        let document = json!({ "@context": CONTEXT, "author": "ann", "statements": statements });
        read(&document.to_string())
    }

    #[test]
    fn the_first_version_of_the_format_is_read_too() {
        let read = read_statements(json!([{
            "vulnerability": "CVE-1",
            "products": ["pkg:oci/shop"],
            "subcomponents": ["pkg:npm/util@1.0.0"],
            "status": "fixed",
        }]));
        assert_eq!(read.unwrap()[0].components[0].package.name, "util");
    }

    #[test]
    fn statements_come_in_the_order_of_their_times() {
        let at = |timestamp: &str, status: &str| json!({ "vulnerability": "CVE-1", "products": ["p"], "status": status, "timestamp": timestamp });
        let read = read_statements(json!([
            at("2026-02-01T00:00:00Z", "fixed"),
            at("2026-01-01T00:00:00-06:00", "affected"),
        ]));
        assert_eq!(read.unwrap()[1].verdict, Verdict::Fixed);
    }

    #[test]
    fn not_affected_needs_a_reason() {
        let bare = json!({ "vulnerability": "CVE-1", "products": ["p"], "status": "not_affected" });
        let error = read_statements(json!([bare])).unwrap_err();
        assert!(error.contains("CVE-1 has neither"), "{error}");
    }
}
