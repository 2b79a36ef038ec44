//! The order of versions in the ecosystems that have neither SemVer nor PEP 440.

use std::cmp::Ordering;

use super::Ecosystem;

/// A version as runs of digits and of letters, as Maven, RubyGems, Composer and NuGet read it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LooseVersion(Vec<Part>);

/// One run of digits or of letters. The cases are in rising order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Any word, in an ecosystem that orders prereleases by the alphabet.
    PrereleaseWord(String),
    Prerelease(Maturity),
    /// A word such as `final`, or the end of the version.
    Release,
    /// Any other word, such as `sp` for a service pack.
    AfterRelease(String),
    /// Digits with no zero in front. They compare by length first, so there is no limit on them.
    Number {
        length: usize,
        digits: String,
    },
}

/// How near a prerelease is to its release, in rising order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Maturity {
    Development,
    Alpha,
    Beta,
    Milestone,
    Candidate,
    Snapshot,
}

impl LooseVersion {
    pub fn parse(ecosystem: Ecosystem, version: &str) -> Self {
        let mut version = version.to_ascii_lowercase();
        if ecosystem == Ecosystem::NuGet {
            // What follows describes the build, and has no order.
            version.truncate(version.find('+').unwrap_or(version.len()));
        }
        let mut parsed = Self(Vec::new());
        for run in alphanumeric_runs(version.trim_start_matches('v')) {
            let part = Part::parse(ecosystem, &run);
            // `1.0.0-rc` is `1-rc`.
            if !matches!(part, Part::Number { .. } | Part::Release) {
                parsed.trim_end();
            }
            parsed.0.push(part);
        }
        parsed.trim_end();
        parsed
    }

    /// Removes the parts at the end that say nothing: zeros, and words such as `final`.
    fn trim_end(&mut self) {
        while let Some(Part::Release | Part::Number { length: 0, .. }) = self.0.last() {
            self.0.pop();
        }
    }

    pub fn is_prerelease(&self) -> bool {
        self.0.iter().any(|part| *part < Part::Release)
    }

    fn part(&self, index: usize) -> &Part {
        self.0.get(index).unwrap_or(&Part::Release)
    }
}

/// Splits text into its runs of digits and its runs of letters, and leaves out all else.
fn alphanumeric_runs(text: &str) -> impl Iterator<Item = String> {
    let is_same_class = |one: &u8, other: &u8| {
        one.is_ascii_digit() == other.is_ascii_digit()
            && one.is_ascii_alphabetic() == other.is_ascii_alphabetic()
    };
    text.as_bytes()
        .chunk_by(is_same_class)
        .filter(|run| run[0].is_ascii_alphanumeric())
        .map(|run| String::from_utf8_lossy(run).into_owned())
}

impl Part {
    fn parse(ecosystem: Ecosystem, run: &str) -> Self {
        if run.bytes().all(|byte| byte.is_ascii_digit()) {
            let digits = run.trim_start_matches('0');
            return Self::Number {
                length: digits.len(),
                digits: digits.to_owned(),
            };
        }
        if matches!(ecosystem, Ecosystem::RubyGems | Ecosystem::NuGet) {
            return Self::PrereleaseWord(run.to_owned());
        }
        match run {
            "dev" => Self::Prerelease(Maturity::Development),
            "a" | "alpha" => Self::Prerelease(Maturity::Alpha),
            "b" | "beta" => Self::Prerelease(Maturity::Beta),
            "m" | "milestone" | "pre" | "preview" => Self::Prerelease(Maturity::Milestone),
            "rc" | "cr" => Self::Prerelease(Maturity::Candidate),
            "snapshot" => Self::Prerelease(Maturity::Snapshot),
            "final" | "ga" | "release" | "stable" => Self::Release,
            word => Self::AfterRelease(word.to_owned()),
        }
    }
}

impl Ord for LooseVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        let length = self.0.len().max(other.0.len());
        let own_parts = (0..length).map(|index| self.part(index));
        let other_parts = (0..length).map(|index| other.part(index));
        own_parts.cmp(other_parts)
    }
}

impl PartialOrd for LooseVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
