//! Who reports findings.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 100;
const PLUGIN_PREFIX: &str = "plugin:";
const SCAN: &str = "scan";
const ALERTS: &str = "github_alerts";
const STATEMENTS: &str = "openvex";

/// The name of a source. Each of its reports on a repository replaces the one before.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Source(String);

impl Source {
    /// Gives the host's own scan of default branches.
    pub fn scan() -> Self {
        Self(SCAN.into())
    }

    /// Gives Dependabot's alerts.
    pub fn alerts() -> Self {
        Self(ALERTS.into())
    }

    /// Gives OpenVEX statements, which stand for a finding only until another source reports it.
    pub fn statements() -> Self {
        Self(STATEMENTS.into())
    }

    /// Gives a plugin's own source.
    pub fn plugin(name: &str) -> Self {
        Self(format!("{PLUGIN_PREFIX}{name}"))
    }

    /// Reads the name of an import's source. It refuses those that the host keeps for others.
    pub fn imported(written: &str) -> Result<Self, String> {
        let name = written.trim().to_lowercase().replace(' ', "-");
        let is_plain =
            |character: char| character.is_alphanumeric() || "-_.:/@".contains(character);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
            return Err(format!(
                "a source's name has 1 to {MAX_NAME_BYTES} letters, digits and `-_.:/@`"
            ));
        }
        if [SCAN, ALERTS, STATEMENTS].contains(&name.as_str()) || name.starts_with(PLUGIN_PREFIX) {
            return Err(format!(
                "the source `{name}` is the host's own; choose another name"
            ));
        }
        Ok(Self(name))
    }

    /// Tells whether it is a plugin's.
    pub fn is_plugin(&self) -> bool {
        self.0.starts_with(PLUGIN_PREFIX)
    }

    /// Gives its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_cannot_pose_as_the_host_or_a_plugin() {
        for name in ["Scan", "github_alerts", "plugin:audit", "a,b", ""] {
            assert!(Source::imported(name).is_err(), "{name}");
        }
    }
}
