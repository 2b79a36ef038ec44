//! Reads one document of OSV's schema.

use airlock_types::packages::{Ecosystem, Severity, Version};
use serde::Deserialize;
use serde_json::Value;

use crate::{Advisory, Span};

/// The weakness by which GitHub marks a package that was published to do harm.
const EMBEDDED_MALICIOUS_CODE: &str = "CWE-506";

#[derive(Deserialize)]
struct Document {
    id: String,
    withdrawn: Option<String>,
    aliases: Option<Vec<String>>,
    severity: Option<Vec<Score>>,
    affected: Option<Vec<Affected>>,
    #[serde(default)]
    database_specific: Value,
}

#[derive(Deserialize)]
struct Score {
    score: String,
}

#[derive(Deserialize)]
struct Affected {
    /// One that has only commits has no package.
    package: Option<Package>,
    severity: Option<Vec<Score>>,
    ranges: Option<Vec<Range>>,
    versions: Option<Vec<String>>,
    #[serde(default)]
    database_specific: Value,
}

#[derive(Deserialize)]
struct Package {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Introduced(String),
    Fixed(String),
    LastAffected(String),
    Limit(String),
}

/// An advisory, with the canonical name of its package.
pub struct Entry {
    pub package: String,
    pub advisory: Advisory,
}

/// Gives what a document says of one ecosystem's packages. One that was withdrawn says nothing.
pub fn read(json: &[u8], ecosystem: Ecosystem) -> serde_json::Result<Vec<Entry>> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let document: Document = serde_json::from_slice(json)?;
    let mut entries = Vec::new();
    if document.withdrawn.is_some() {
        return Ok(entries);
    }
    for affected in document.affected.iter().flatten() {
        if let Some(package) = &affected.package
            && is_of(package, ecosystem)
        {
            entries.push(Entry {
                package: ecosystem.canonical_name(&package.name),
                advisory: advisory_of(&document, affected, ecosystem),
            });
        }
    }
    Ok(entries)
}

fn is_of(package: &Package, ecosystem: Ecosystem) -> bool {
    // A registry's address may follow the name.
    package.ecosystem.split(':').next() == Some(ecosystem.as_str())
}

fn advisory_of(document: &Document, affected: &Affected, ecosystem: Ecosystem) -> Advisory {
    let ranges = affected.ranges.iter().flatten();
    let spans: Vec<Span> = ranges
        .flat_map(|range| spans_of(range, ecosystem))
        .collect();
    let is_in_no_span =
        |version: &&String| !spans.iter().any(|span| span.holds(ecosystem, version));
    let listed = affected.versions.iter().flatten();
    let is_malware = is_malware(document, affected);
    Advisory {
        id: document.id.clone(),
        aliases: document.aliases.clone().unwrap_or_default(),
        severity: if is_malware {
            Severity::Critical
        } else {
            severity_of(document, affected)
        },
        is_malware,
        versions: listed.filter(is_in_no_span).cloned().collect(),
        spans,
    }
}

fn is_malware(document: &Document, affected: &Affected) -> bool {
    let has = |list: &Value, word: &str| {
        list.as_array()
            .is_some_and(|list| list.contains(&word.into()))
    };
    document.id.starts_with("MAL-")
        || has(
            &document.database_specific["cwe_ids"],
            EMBEDDED_MALICIOUS_CODE,
        )
        || has(&affected.database_specific["categories"], "malicious")
}

/// Takes the database's own rating if it has one, and else the highest CVSS score.
fn severity_of(document: &Document, affected: &Affected) -> Severity {
    if let Some(word) = document.database_specific["severity"].as_str() {
        return Severity::read(word);
    }
    let scores = document.severity.iter().chain(&affected.severity).flatten();
    let vectors = scores.filter_map(|score| score.score.parse::<cvss::Cvss>().ok());
    let ratings = vectors.map(|vector| Severity::of_score(vector.score()));
    ratings.max().unwrap_or_default()
}

/// Pairs a range's events, which may come in any order. A range of commits gives nothing.
fn spans_of(range: &Range, ecosystem: Ecosystem) -> Vec<Span> {
    if range.kind == "GIT" {
        return Vec::new();
    }
    let mut blank = Span {
        is_semver: range.kind == "SEMVER",
        ..Span::default()
    };
    let order = blank.order(ecosystem);
    blank.limit = highest_limit(&range.events, order);

    let mut events: Vec<&Event> = range.events.iter().collect();
    events.sort_by_cached_key(|event| event.place(order));
    let mut spans = Vec::new();
    let mut open: Option<Span> = None;
    for event in events {
        match event {
            Event::Introduced(version) if open.is_none() => {
                open = Some(Span {
                    introduced: Some(version.clone()).filter(|version| version != "0"),
                    ..blank.clone()
                });
            }
            Event::Fixed(version) => spans.extend(open.take().map(|span| Span {
                fixed: Some(version.clone()),
                ..span
            })),
            Event::LastAffected(version) => spans.extend(open.take().map(|span| Span {
                last_affected: Some(version.clone()),
                ..span
            })),
            Event::Introduced(_) | Event::Limit(_) => {}
        }
    }
    spans.extend(open);
    spans
}

fn highest_limit(events: &[Event], order: Ecosystem) -> Option<String> {
    let mut limits = Vec::new();
    for event in events {
        match event {
            Event::Limit(version) if version.contains('*') => return None,
            Event::Limit(version) => limits.push(Version::new(order, version)),
            _ => {}
        }
    }
    limits.iter().max().map(Version::to_string)
}

impl Event {
    /// Gives what it sorts by. `0` comes before every version. At one version, a span ends before
    /// the next begins, and that begins before its last affected version.
    fn place(&self, order: Ecosystem) -> (Option<Version>, u8) {
        let version = |text| Some(Version::new(order, text));
        match self {
            Self::Introduced(text) if text == "0" => (None, 0),
            Self::Fixed(text) | Self::Limit(text) => (version(text), 0),
            Self::Introduced(text) => (version(text), 1),
            Self::LastAffected(text) => (version(text), 2),
        }
    }
}
