//! CycloneDX, as JSON or XML. XML's lists have a level more, which `List` hides.

use std::collections::HashMap;

use airlock_findings::Facts;
use airlock_types::names::shorten;
use airlock_types::packages::Severity;
use quick_xml::events::Event;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Component, Report, image_name};
use crate::purl;

const MAX_XML_DEPTH: usize = 100;
const MAX_XML_ELEMENTS: usize = 5_000_000;
/// The states of an analysis in which a flaw is no longer one of the product's.
const SETTLED: [&str; 4] = [
    "not_affected",
    "false_positive",
    "resolved",
    "resolved_with_pedigree",
];

/// An array of JSON, or the children of an element of XML.
struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut children: A) -> Result<Self, A::Error> {
        while let Some(name) = children.next_key::<String>()? {
            // These are the list's own attributes and text.
            if name.starts_with(['@', '$']) {
                children.next_value::<IgnoredAny>()?;
            } else {
                self.0.push(children.next_value()?);
            }
        }
        Ok(self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Bill {
    metadata: Metadata,
    components: List<Part>,
    vulnerabilities: List<Vulnerability>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    /// What the bill is of.
    component: Part,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    #[serde(rename = "bom-ref", alias = "@bom-ref")]
    reference: String,
    #[serde(rename = "type", alias = "@type")]
    kind: String,
    name: String,
    version: String,
    purl: String,
    components: List<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Vulnerability {
    id: String,
    references: List<Alias>,
    ratings: List<Rating>,
    description: Option<String>,
    analysis: Analysis,
    affects: List<Target>,
}

#[derive(Deserialize)]
struct Alias {
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rating {
    score: Option<f64>,
    severity: String,
    method: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Analysis {
    state: String,
}

#[derive(Deserialize)]
struct Target {
    #[serde(rename = "ref")]
    reference: String,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    if !text.starts_with('<') {
        return crate::parse::<Bill>(text)?.add_to(report);
    }
    check_xml(text)?;
    let bill: Bill = quick_xml::de::from_str(text).map_err(unreadable)?;
    bill.add_to(report)
}

fn unreadable(error: impl ToString) -> String {
    format!("it cannot be read: {}", shorten(&error.to_string(), 300))
}

/// Refuses XML of another kind, and what would take too much stack or memory to read.
fn check_xml(text: &str) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0;
    let mut elements = 0;
    loop {
        match reader.read_event() {
            Ok(Event::Start(root)) if depth == 0 && root.local_name().as_ref() != b"bom" => {
                return Err("its root element is not `bom`, and no other XML is read".into());
            }
            Ok(Event::Start(_)) => {
                depth += 1;
                elements += 1;
            }
            Ok(Event::End(_)) => depth -= 1,
            Ok(Event::Eof) if depth == 0 => return Ok(()),
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => {
                return Err("it is cut short; write it again".into());
            }
            Ok(_) => {}
            Err(error) => return Err(unreadable(error)),
        }
        if depth > MAX_XML_DEPTH || elements > MAX_XML_ELEMENTS {
            return Err(format!(
                "it passes {MAX_XML_DEPTH} levels or {MAX_XML_ELEMENTS} elements"
            ));
        }
    }
}

impl Bill {
    fn add_to(&self, report: &mut Report) -> Result<(), String> {
        let subject = &self.metadata.component;
        report.image = image_name(&subject.name).filter(|_| subject.kind == "container");
        let mut by_reference = HashMap::new();
        let mut unnamed = 0;
        let mut parts: Vec<&Part> = self.components.0.iter().collect();
        while let Some(part) = parts.pop() {
            parts.extend(&part.components.0);
            let component = Component::new("", &part.name, &part.version).refined_by(&part.purl);
            if !component.package.ecosystem.is_empty() {
                report.list(component.clone())?;
            } else if matches!(part.kind.as_str(), "library" | "framework") {
                unnamed += 1;
            }
            by_reference.insert(part.reference.as_str(), component);
        }
        if unnamed > 0 {
            report.doubt(format!(
                "{unnamed} of its libraries have no package URL and were not checked"
            ));
        }

        let mut unplaced = 0;
        for flaw in &self.vulnerabilities.0 {
            let facts = flaw.facts();
            unplaced += usize::from(flaw.affects.0.is_empty());
            for Target { reference } in &flaw.affects.0 {
                let listed = by_reference.get(reference.as_str()).cloned();
                match listed.or_else(|| purl::read(reference)) {
                    Some(_) if SETTLED.contains(&flaw.analysis.state.as_str()) => {}
                    Some(component) => report.add(component, facts.clone())?,
                    None => unplaced += 1,
                }
            }
        }
        if unplaced > 0 {
            report.doubt(format!(
                "{unplaced} of its vulnerabilities are in no listed component"
            ));
        }
        Ok(())
    }
}

impl Vulnerability {
    fn facts(&self) -> Facts {
        let ratings = &self.ratings.0;
        let severities = ratings
            .iter()
            .map(|rating| Severity::read(&rating.severity));
        let scored = ratings
            .iter()
            .filter(|rating| rating.method.starts_with("CVSS"));
        let aliases = self.references.0.iter().map(|alias| &alias.id);
        let mut names: Vec<&String> = std::iter::once(&self.id).chain(aliases).collect();
        // Some databases have a UUID for an ID.
        names.sort_by_key(|name| !name.starts_with("CVE-"));
        Facts {
            severity: severities.max().unwrap_or_default(),
            summary: self.description.clone(),
            cvss: scored.filter_map(|rating| rating.score).reduce(f64::max),
            ..Facts::named(names)
        }
    }
}
