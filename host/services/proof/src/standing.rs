//! How a base stands to one aim, before any work is done.

use std::collections::BTreeSet;

use airlock_advisories::Advisory;
use airlock_lockfiles::Inventory;
use airlock_types::packages::{Severity, Version};

use crate::Aim;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// A lock file has an affected version.
    Affected,
    /// No lock file says which version is used.
    Unlocked,
    /// The lock files have no affected version.
    Clear,
    /// No advisory that applies names a way out.
    NoFix,
    /// No lock file that can be read has an affected version, and some cannot be read.
    Unreadable,
}

#[derive(Debug)]
pub struct Standing {
    pub state: State,
    /// The state in words. It is empty for [`State::Affected`].
    pub reason: String,
    pub severity: Severity,
    /// The IDs of the advisories that apply, or of all if none does.
    pub advisories: Vec<String>,
    /// For each affected version, the lowest after it that the advisories call fixed.
    pub targets: Vec<String>,
}

impl Aim {
    pub fn standing(&self, base: &Inventory) -> Standing {
        let is_open = |advisory: &&Advisory| self.is_open(advisory, base);
        let mut applicable: Vec<&Advisory> = self.advisories().filter(is_open).collect();
        let (state, reason) = self.state(base, &applicable);
        if applicable.is_empty() {
            applicable = self.advisories().collect();
        }
        let targets: BTreeSet<Version> = self
            .locked_in(base)
            .filter_map(|(_, package)| self.named_fix_for(&package.version))
            .collect();
        let severities = applicable.iter().map(|advisory| advisory.severity);
        Standing {
            state,
            reason,
            severity: severities.max().unwrap_or_default(),
            advisories: applicable.iter().map(|one| one.id.clone()).collect(),
            targets: targets.iter().map(Version::to_string).collect(),
        }
    }

    fn state(&self, base: &Inventory, open: &[&Advisory]) -> (State, String) {
        let package = &self.package;
        if self.required.iter().any(|one| open.contains(&one)) {
            return (State::Affected, String::new());
        }
        if open.iter().any(|advisory| advisory.is_malware) {
            let remedy = "remove it, and replace the secrets that it could reach";
            return (State::NoFix, format!("`{package}` is malware; {remedy}"));
        }
        let no_fix = (
            State::NoFix,
            format!("no release of `{package}` is known to be fixed"),
        );
        if !open.is_empty() {
            return no_fix;
        }
        let mut unreadable = base.unreadable.iter();
        if let Some(file) = unreadable.find(|file| file.ecosystem() == self.ecosystem) {
            return (State::Unreadable, file.to_string());
        }
        match self.blind_spots(base).into_iter().next() {
            Some(_) if self.required.is_empty() => no_fix,
            Some(reason) => (State::Unlocked, reason),
            None => (State::Clear, self.describe_clear(base)),
        }
    }

    fn describe_clear(&self, base: &Inventory) -> String {
        let locked = self.locked_in(base).map(|(_, package)| &*package.version);
        let versions = Vec::from_iter(BTreeSet::from_iter(locked)).join(", ");
        match versions.as_str() {
            "" => format!("no lock file has `{}`", self.package),
            _ => format!(
                "the lock files have `{}` {versions}, which is not affected",
                self.package
            ),
        }
    }

    /// Follows the advisories' fixed versions from an affected one, until none of them objects.
    fn named_fix_for(&self, version: &str) -> Option<Version> {
        let mut fix = self
            .objection_to(version)?
            .fix_for(self.ecosystem, version)?;
        while let Some(advisory) = self.objection_to(fix.as_str()) {
            fix = advisory.fix_for(self.ecosystem, fix.as_str())?;
        }
        Some(fix)
    }
}
