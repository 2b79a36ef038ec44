//! One flaw in one package.

use airlock_types::packages::{Ecosystem, Severity, Version};
use serde::{Deserialize, Serialize};

/// A flaw, as far as it concerns one package. Indexes and receipts hold it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Advisory {
    pub id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub severity: Severity,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_malware: bool,
    pub spans: Vec<Span>,
    /// Affected versions that lie in no span.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
}

/// Affected versions in a row. A missing end is open.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    /// The first that is affected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub introduced: Option<String>,
    /// The last before those that are affected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The first that is no longer affected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_affected: Option<String>,
    /// The first of which the advisory says nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    /// Whether its order is SemVer's, whatever the ecosystem's is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_semver: bool,
}

impl Span {
    /// Gives the ecosystem whose order of versions it uses.
    pub(crate) fn order(&self, ecosystem: Ecosystem) -> Ecosystem {
        if self.is_semver {
            Ecosystem::Npm
        } else {
            ecosystem
        }
    }

    pub(crate) fn holds(&self, ecosystem: Ecosystem, version: &str) -> bool {
        let order = self.order(ecosystem);
        let version = Version::new(order, version);
        let bound = |text: &Option<String>| Some(Version::new(order, text.as_ref()?));
        bound(&self.introduced).is_none_or(|first| first <= version)
            && bound(&self.after).is_none_or(|before| before < version)
            && bound(&self.fixed).is_none_or(|fixed| version < fixed)
            && bound(&self.last_affected).is_none_or(|last| version <= last)
            && bound(&self.limit).is_none_or(|limit| version < limit)
    }
}

impl Advisory {
    pub fn affects(&self, ecosystem: Ecosystem, version: &str) -> bool {
        let read = |text: &str| Version::new(ecosystem, text);
        self.spans.iter().any(|span| span.holds(ecosystem, version))
            || self.versions.iter().any(|one| read(one) == read(version))
    }

    /// Finds the lowest version after `version` that it names as fixed.
    pub fn fix_for(&self, ecosystem: Ecosystem, version: &str) -> Option<Version> {
        let version = Version::new(ecosystem, version);
        let named = self.spans.iter().flat_map(|span| &span.fixed);
        named
            .filter(|fixed| !self.affects(ecosystem, fixed))
            .map(|fixed| Version::new(ecosystem, fixed))
            .filter(|fixed| *fixed > version)
            .min()
    }

    /// Tells whether it affects every later version too, so that no release can ever fix it.
    pub fn is_endless_from(&self, ecosystem: Ecosystem, version: &str) -> bool {
        let is_open = |span: &Span| {
            span.fixed.is_none() && span.last_affected.is_none() && span.limit.is_none()
        };
        let mut open = self.spans.iter().filter(|span| is_open(span));
        open.any(|span| span.holds(ecosystem, version))
    }

    /// Lists its ID and its aliases.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.aliases)
    }

    /// Tells whether it has one of these names, in any letter case.
    pub fn is_called<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> bool {
        let is_own = |name: &String| self.names().any(|own| own.eq_ignore_ascii_case(name));
        names.into_iter().any(is_own)
    }

    /// Takes in another account of the same flaw. What either calls affected is affected.
    pub(crate) fn absorb(&mut self, other: Self) {
        for name in other.names() {
            if !self.is_called([name]) {
                self.aliases.push(name.clone());
            }
        }
        self.severity = self.severity.max(other.severity);
        self.is_malware |= other.is_malware;
        for span in other.spans {
            if !self.spans.contains(&span) {
                self.spans.push(span);
            }
        }
        self.versions.extend(other.versions);
    }
}

/// Merges the advisories that share a name, directly or through others.
pub(crate) fn merge_aliases(advisories: impl IntoIterator<Item = Advisory>) -> Vec<Advisory> {
    let mut merged: Vec<Advisory> = Vec::new();
    for advisory in advisories {
        let is_same = |known: &mut Advisory| known.is_called(advisory.names());
        let mut same: Vec<Advisory> = merged.extract_if(.., is_same).collect();
        same.push(advisory);
        merged.extend(same.into_iter().reduce(|mut first, other| {
            first.absorb(other);
            first
        }));
    }
    merged
}
