//! What a source says.

use std::collections::BTreeMap;

use airlock_types::names::shorten;
use airlock_types::packages::Severity;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{BlindSpot, Package};

/// How many names, versions or files of one finding are kept.
const MAX_LISTED: usize = 100;
const MAX_WORD_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 500;

/// What is known of one flaw in one package of one repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The advisory's ID, and then its aliases.
    pub names: Vec<String>,
    /// How bad it is.
    pub severity: Severity,
    /// The affected versions that are in use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
    /// The versions that fix it, with one for each release line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed_versions: Vec<String>,
    /// Whether the source says that there is no fix, rather than saying nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_no_fix: bool,
    /// The affected versions, as a range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vulnerable_range: Option<String>,
    /// The files in which it was found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The flaw in one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// A page about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its CVSS score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cvss: Option<f64>,
    /// The probability, from 0 to 1, that it is exploited within 30 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epss: Option<f64>,
    /// Whether it is known to be exploited.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_exploited: bool,
    /// `runtime` or `development`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// `direct` or `transitive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relationship: Option<String>,
    /// For each lock file that the source has read, a digest of it, its manifests and the advisory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub basis: Vec<String>,
}

/// A source's word that a package has a flaw.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sighting {
    /// The package.
    pub package: Package,
    /// What the source knows.
    pub facts: Facts,
    /// When the source first saw it, if it says.
    pub since: Option<DateTime<Utc>>,
}

/// All that one source says of one repository.
#[derive(Debug, Default)]
pub struct Survey {
    /// What it has found.
    pub sightings: Vec<Sighting>,
    /// What it says is gone, which holds even in a blind spot.
    pub closed: Vec<Sighting>,
    /// Where it has not looked, so that finding nothing there closes nothing.
    pub blind_spots: Vec<BlindSpot>,
}

impl Survey {
    /// Splits it by package into surveys of about `size` sightings, each with the keys of the
    /// packages that it speaks for. Together those cover the `known` keys too.
    pub fn split(self, known: Vec<String>, size: usize) -> Vec<(Vec<String>, Self)> {
        let mut by_key: BTreeMap<String, Vec<Sighting>> =
            known.into_iter().map(|key| (key, Vec::new())).collect();
        for sighting in self.sightings {
            let own = by_key.entry(sighting.package.key()).or_default();
            // Most packages have one, and a list would make room for four.
            own.reserve_exact(usize::from(own.is_empty()));
            own.push(sighting);
        }
        let mut pieces = Vec::new();
        let mut packages = by_key.into_iter().peekable();
        while packages.peek().is_some() {
            let mut keys = Vec::new();
            let mut sightings = Vec::new();
            while keys.len().max(sightings.len()) < size
                && let Some((key, own)) = packages.next()
            {
                keys.push(key);
                sightings.extend(own);
            }
            let is_here = |package: &Package| keys.binary_search(&package.key()).is_ok();
            let closed = self.closed.iter().filter(|gone| is_here(&gone.package));
            let spots = self
                .blind_spots
                .iter()
                .filter(|spot| spot.package().is_none_or(is_here));
            let piece = Self {
                sightings,
                closed: closed.cloned().collect(),
                blind_spots: spots.cloned().collect(),
            };
            pieces.push((keys, piece));
        }
        pieces
    }
}

impl Facts {
    /// Makes the facts of an advisory, of which nothing else is known yet.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Gives the advisory's ID.
    pub fn advisory(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    /// Lists its names that begin with a prefix such as `CVE-`, in any letter case.
    pub fn names_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a String> {
        self.names.iter().filter(|name| {
            let start = name.get(..prefix.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        })
    }

    /// Takes in another account of the same flaw. The worse of two ratings counts.
    ///
    /// It also cuts that account's text to size, and drops numbers that are out of range.
    pub fn absorb(&mut self, other: &Self) {
        add_words(&mut self.names, &other.names, MAX_WORD_BYTES);
        add_sorted(&mut self.versions, &other.versions, MAX_WORD_BYTES);
        add_sorted(
            &mut self.fixed_versions,
            &other.fixed_versions,
            MAX_WORD_BYTES,
        );
        add_sorted(&mut self.files, &other.files, MAX_TEXT_BYTES);
        add_sorted(&mut self.basis, &other.basis, MAX_WORD_BYTES);
        self.has_no_fix = (self.has_no_fix || other.has_no_fix) && self.fixed_versions.is_empty();
        self.is_exploited |= other.is_exploited;
        self.cvss = higher(self.cvss, other.cvss, 10.0);
        self.epss = higher(self.epss, other.epss, 1.0);
        let rated = match other.severity {
            Severity::Unknown => higher(None, other.cvss, 10.0).map(Severity::of_score),
            stated => Some(stated),
        };
        self.severity = self.severity.max(rated.unwrap_or_default());

        let range = other.vulnerable_range.as_ref();
        let is_whole = |range: &&String| range.len() <= MAX_TEXT_BYTES;
        add_range(&mut self.vulnerable_range, range.filter(is_whole));
        fill(&mut self.summary, &other.summary);
        fill(&mut self.url, &other.url);
        prefer(&mut self.scope, &other.scope, "runtime");
        prefer(&mut self.relationship, &other.relationship, "direct");
    }

    /// Tells whether a fix would have the same to work with. A new score does not change that.
    pub(crate) fn has_basis_of(&self, other: &Self) -> bool {
        self.basis == other.basis
            && self.versions == other.versions
            && self.fixed_versions == other.fixed_versions
            && self.vulnerable_range == other.vulnerable_range
    }
}

/// Makes one line of an outsider's text.
pub(crate) fn clean(text: &str, max_bytes: usize) -> String {
    shorten(text.replace(char::is_control, " ").trim(), max_bytes)
}

fn add_words(own: &mut Vec<String>, others: &[String], max_bytes: usize) {
    for other in others.iter().take(MAX_LISTED) {
        let word = clean(other, max_bytes);
        let is_known = own.iter().any(|known| known.eq_ignore_ascii_case(&word));
        if !word.is_empty() && !is_known && own.len() < MAX_LISTED {
            // Nearly all of these lists stay at one or two.
            own.reserve_exact(1);
            own.push(word);
        }
    }
}

/// Adds words so that the order of a report's entries makes no difference.
fn add_sorted(own: &mut Vec<String>, others: &[String], max_bytes: usize) {
    add_words(own, others, max_bytes);
    own.sort();
}

fn add_range(own: &mut Option<String>, other: Option<&String>) {
    let joined = own.iter().chain(other).flat_map(|range| range.split("||"));
    let ranges: Vec<String> = joined.map(str::to_owned).collect();
    let mut distinct = Vec::new();
    add_sorted(&mut distinct, &ranges, MAX_TEXT_BYTES);
    *own = Some(distinct.join(" || ")).filter(|range| !range.is_empty());
}

fn fill(own: &mut Option<String>, other: &Option<String>) {
    if own.is_none() {
        let text = other.as_ref().map(|text| clean(text, MAX_TEXT_BYTES));
        *own = text.filter(|text| !text.is_empty());
    }
}

fn prefer(own: &mut Option<String>, other: &Option<String>, preferred: &str) {
    if other.as_deref() == Some(preferred) {
        *own = None;
    }
    fill(own, other);
}

fn higher(own: Option<f64>, other: Option<f64>, most: f64) -> Option<f64> {
    let other = other.filter(|number| (0.0..=most).contains(number));
    own.into_iter().chain(other).reduce(f64::max)
}
