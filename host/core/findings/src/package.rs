//! A package, however a tool spells it.

use airlock_types::packages::Ecosystem;
use serde::{Deserialize, Serialize};

use crate::sighting::clean;

const MAX_NAME_BYTES: usize = 300;
const MAX_ECOSYSTEM_BYTES: usize = 50;

/// A package in an ecosystem.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// OSV's name for it, or else a package URL's type. It is empty if no source has said.
    pub ecosystem: String,
    /// The name, as its first source spelled it.
    pub name: String,
}

impl Package {
    /// Makes one from a tool's words.
    pub fn new(ecosystem: &str, name: &str) -> Self {
        // OSV puts a distribution's release after a colon.
        let family = ecosystem.split(':').next().unwrap_or_default();
        let word = clean(family, MAX_ECOSYSTEM_BYTES).to_lowercase();
        let ecosystem = match Ecosystem::named(&word) {
            Ecosystem::Other => system_family(&word).to_owned(),
            known => known.to_string(),
        };
        Self {
            ecosystem,
            name: clean(name, MAX_NAME_BYTES),
        }
    }

    /// Gives the rules that its names and versions follow.
    pub fn rules(&self) -> Ecosystem {
        Ecosystem::named(&self.ecosystem)
    }

    /// Gives a key that all spellings of a name share, in any ecosystem. Two packages can share one.
    pub fn key_of(name: &str) -> String {
        Ecosystem::PyPi.canonical_name(&clean(name, MAX_NAME_BYTES))
    }

    /// Gives the [key](Self::key_of) of its name.
    pub fn key(&self) -> String {
        Self::key_of(&self.name)
    }

    /// Tells whether two are one package. An ecosystem that is not known fits any.
    pub fn is(&self, other: &Self) -> bool {
        let rules = match (self.ecosystem.as_str(), other.ecosystem.as_str()) {
            ("", _) => other.rules(),
            (_, "") => self.rules(),
            (own, others) if own == others => self.rules(),
            _ => return false,
        };
        // Package URLs have lost the capitals of names in Go and npm.
        let own = rules.canonical_name(&self.name);
        own.eq_ignore_ascii_case(&rules.canonical_name(&other.name))
    }
}

/// Gives one name for all distributions that share a format of packages.
fn system_family(word: &str) -> &str {
    match word {
        "debian" | "ubuntu" => "deb",
        "alpine" | "wolfi" | "chainguard" => "apk",
        "redhat" | "red hat" | "centos" | "rocky" | "rocky linux" | "alma" | "almalinux"
        | "amazon" | "oracle" | "fedora" | "suse" | "sles" | "opensuse" | "opensuse.leap"
        | "photon" => "rpm",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_name_of_an_ecosystem_becomes_ours() {
        let written = ["node-pkg", "PIP", "rust-crate", "jar", "Debian:12", "Hex"];
        let ours = written.map(|word| Package::new(word, "a").ecosystem);
        assert_eq!(ours, ["npm", "PyPI", "crates.io", "Maven", "deb", "hex"]);
    }

    #[test]
    fn spellings_count_as_their_ecosystem_says() {
        assert!(Package::new("pip", "Zope.Event").is(&Package::new("", "zope-event")));
        assert!(!Package::new("npm", "lodash.merge").is(&Package::new("npm", "lodash-merge")));
        assert!(!Package::new("npm", "tar").is(&Package::new("cargo", "tar")));
    }
}
