//! Each ecosystem's own rules for names and versions.

use std::cmp::Ordering;

/// GitHub's name for it.
pub fn ecosystem_of(written: &str) -> String {
    match written.to_ascii_lowercase().as_str() {
        "pypi" | "python" => "pip",
        "cargo" | "crates.io" => "rust",
        "golang" => "go",
        "gem" => "rubygems",
        "packagist" => "composer",
        other => other,
    }
    .to_owned()
}

/// The same for all spellings of one package.
pub fn name_in(ecosystem: &str, name: &str) -> String {
    match ecosystem {
        "pip" | "rust" => {
            Vec::from_iter(name.split(['-', '_', '.']).filter(|word| !word.is_empty()))
                .join("-")
                .to_ascii_lowercase()
        }
        "nuget" | "composer" | "actions" => name.to_ascii_lowercase(),
        _ => name.to_owned(),
    }
}

/// The lowest version that has every fix is the highest of these. One order judges all of them, and
/// the text breaks a tie, so the order of the rows does not matter.
pub fn highest<'a>(ecosystem: &str, versions: &[&'a str]) -> Option<&'a str> {
    let by_own_rules = match ecosystem {
        "maven" | "rubygems" | "composer" => None,
        "pip" => highest_by(versions, |version| {
            version.parse::<pep440_rs::Version>().ok()
        }),
        _ => highest_by(versions, |version| {
            semver::Version::parse(version.trim_start_matches('v')).ok()
        }),
    };
    by_own_rules.or_else(|| highest_by(versions, |version| Some(Loose::new(ecosystem, version))))
}

fn highest_by<'a, Key: Ord>(
    versions: &[&'a str],
    key: impl Fn(&str) -> Option<Key>,
) -> Option<&'a str> {
    let keyed = versions
        .iter()
        .map(|version| Some((key(version)?, *version)))
        .collect::<Option<Vec<_>>>()?;
    keyed.into_iter().max().map(|(_, version)| version)
}

/// Runs of digits and of letters, as Maven, RubyGems, Composer and NuGet read a version.
#[derive(PartialEq, Eq)]
struct Loose(Vec<Part>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Prerelease(u8, String),
    Release,
    Afterwards(String),
    /// Its length first, so that there is no limit on it.
    Number(usize, String),
}

impl Loose {
    fn new(ecosystem: &str, version: &str) -> Self {
        let version = version.to_ascii_lowercase();
        let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
        let runs = version
            .trim_start_matches('v')
            .as_bytes()
            .chunk_by(|one, other| kind(one) == kind(other));
        let mut parts = Vec::new();
        for run in runs
            .filter(|run| run[0].is_ascii_alphanumeric())
            .map(String::from_utf8_lossy)
        {
            let part = Part::new(ecosystem, run.trim_start_matches('0'));
            // `1.0.0-rc` is `1-rc`.
            while !matches!(part, Part::Number(..) | Part::Release)
                && parts.last().is_some_and(Part::is_nothing)
            {
                parts.pop();
            }
            parts.push(part);
        }
        while parts.pop_if(|last| last.is_nothing()).is_some() {}
        Self(parts)
    }
}

impl Part {
    fn is_nothing(&self) -> bool {
        matches!(self, Self::Release | Self::Number(0, _))
    }

    fn new(ecosystem: &str, run: &str) -> Self {
        let rank = match run {
            _ if run.bytes().all(|byte| byte.is_ascii_digit()) => {
                return Self::Number(run.len(), run.into());
            }
            _ if matches!(ecosystem, "rubygems" | "nuget") => {
                return Self::Prerelease(0, run.into());
            }
            "final" | "ga" | "release" | "stable" => return Self::Release,
            "dev" => 0,
            "a" | "alpha" => 1,
            "b" | "beta" => 2,
            "m" | "milestone" | "pre" | "preview" => 3,
            "rc" | "cr" => 4,
            "snapshot" => 5,
            _ => return Self::Afterwards(run.into()),
        };
        Self::Prerelease(rank, String::new())
    }
}

impl Ord for Loose {
    fn cmp(&self, other: &Self) -> Ordering {
        let length = self.0.len().max(other.0.len());
        let padded = |version: &Self| {
            Vec::from_iter(
                version
                    .0
                    .iter()
                    .cloned()
                    .chain(std::iter::repeat(Part::Release))
                    .take(length),
            )
        };
        padded(self).cmp(&padded(other))
    }
}

impl PartialOrd for Loose {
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
            let rising = Vec::from_iter(rising.split(' '));
            for (position, higher) in rising.iter().enumerate() {
                for lower in &rising[..position] {
                    assert_eq!(
                        [
                            highest(ecosystem, &[lower, higher]),
                            highest(ecosystem, &[higher, lower])
                        ],
                        [Some(*higher); 2],
                        "{lower}"
                    );
                }
            }
        }
    }
}
