//! Each ecosystem's own rules for names and versions.

use std::cmp::Ordering;

/// Gives GitHub's name for an ecosystem, however a row has written it.
pub fn canonical_ecosystem(written: &str) -> String {
    let lower_case = written.to_ascii_lowercase();
    let name = match lower_case.as_str() {
        "pypi" | "python" => "pip",
        "cargo" | "crates.io" => "rust",
        "golang" => "go",
        "gem" => "rubygems",
        "packagist" => "composer",
        other => other,
    };
    name.to_owned()
}

/// Gives a name that is the same for all spellings of one package.
pub fn canonical_name(ecosystem: &str, name: &str) -> String {
    match ecosystem {
        "pip" | "rust" => {
            let words: Vec<&str> = name
                .split(['-', '_', '.'])
                .filter(|word| !word.is_empty())
                .collect();
            words.join("-").to_ascii_lowercase()
        }
        "nuget" | "composer" | "actions" => name.to_ascii_lowercase(),
        _ => name.to_owned(),
    }
}

/// Finds the highest of these versions. One order judges all of them, and the text breaks a tie,
/// so the order of the rows does not matter.
pub fn highest<'a>(ecosystem: &str, versions: &[&'a str]) -> Option<&'a str> {
    let by_strict_rules = match ecosystem {
        "maven" | "rubygems" | "composer" => None,
        "pip" => highest_by(versions, parse_pep440),
        _ => highest_by(versions, parse_semver),
    };
    let parse_loosely = |version: &str| Some(LooseVersion::parse(ecosystem, version));
    by_strict_rules.or_else(|| highest_by(versions, parse_loosely))
}

fn parse_pep440(version: &str) -> Option<pep440_rs::Version> {
    version.parse().ok()
}

fn parse_semver(version: &str) -> Option<semver::Version> {
    version.trim_start_matches('v').parse().ok()
}

/// Finds the highest version as `parse` reads them, or None if it cannot read one of them.
fn highest_by<'a, Version: Ord>(
    versions: &[&'a str],
    parse: impl Fn(&str) -> Option<Version>,
) -> Option<&'a str> {
    let mut parsed = Vec::new();
    for text in versions {
        parsed.push((parse(text)?, *text));
    }
    let (_, text) = parsed.into_iter().max()?;
    Some(text)
}

/// A version as runs of digits and of letters, as Maven, RubyGems, Composer and NuGet read it.
#[derive(PartialEq, Eq)]
struct LooseVersion(Vec<Part>);

/// One run of digits or of letters. The cases are in rising order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Maturity {
    Development,
    Alpha,
    Beta,
    Milestone,
    Candidate,
    Snapshot,
}

impl LooseVersion {
    fn parse(ecosystem: &str, version: &str) -> Self {
        let version = version.to_ascii_lowercase();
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
    fn parse(ecosystem: &str, run: &str) -> Self {
        if run.bytes().all(|byte| byte.is_ascii_digit()) {
            let digits = run.trim_start_matches('0');
            return Self::Number {
                length: digits.len(),
                digits: digits.to_owned(),
            };
        }
        if matches!(ecosystem, "rubygems" | "nuget") {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_orders_its_versions_its_own_way_whatever_the_order_of_the_rows() {
        for (ecosystem, rising) in [
            ("npm", "3.1.4 3.1.12-beta.2 3.1.12-beta.11 3.1.12 10.0.0"),
            ("pip", "1.9 1.10.dev1 1.10rc1 1.10 1.10.post1 2024.1 1!0.1"),
            ("go", "v0.0.0-20240101000000-abcdef123456 0.9.0 v0.17.0"),
            (
                "maven",
                "2.9.10.8 2.10-alpha1 2.10.0.M2 2.10.0-RC1 2.10.0.Final 2.10-sp1 2.10.0.1 2.10.1",
            ),
            ("rubygems", "6.1.7.10 7.0.0.beta1 7.0.0.rc1 7.0.0 7.0.0.1"),
            ("composer", "v2.3.7-RC1 2.3.7 2.3.7-p2 2.3.7-p10 2.4.0"),
            ("nuget", "4.7.2 4.7.2.1 4.10.0-preview 4.10.0"),
            ("dep", "1.9 1.10 99999999999999999999999.0"),
        ] {
            assert_rising(ecosystem, rising);
        }
    }

    /// Asserts that each of the versions is higher than all before it, in either order.
    fn assert_rising(ecosystem: &str, versions: &str) {
        let versions: Vec<&str> = versions.split(' ').collect();
        for (position, higher) in versions.iter().enumerate() {
            for lower in &versions[..position] {
                assert_eq!(highest(ecosystem, &[lower, higher]), Some(*higher));
                assert_eq!(highest(ecosystem, &[higher, lower]), Some(*higher));
            }
        }
    }
}
