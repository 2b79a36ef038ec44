//! What a fix of one package must achieve.

use airlock_advisories::{Advisory, Known, Report, advisories_of};
use airlock_lockfiles::{Inventory, Lock, Package};
use airlock_types::packages::Ecosystem;
use serde::{Deserialize, Serialize};

/// A package to fix, as a plugin asks for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Goal {
    /// Without one, it is that of the first lock file that has the package.
    pub ecosystem: Option<String>,
    pub package: String,
    pub reports: Vec<Report>,
    /// The advisories to leave out, each by any of its names.
    pub ignored: Vec<String>,
}

/// A goal, with its advisories looked up and held against the base. Receipts hold it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Aim {
    pub ecosystem: Ecosystem,
    pub package: String,
    /// No locked version may be affected by these.
    pub required: Vec<Advisory>,
    /// These name no fixed version. A fix clears them if it can.
    pub unfixed: Vec<Advisory>,
}

impl Goal {
    pub fn ecosystem_in(&self, base: &Inventory) -> Ecosystem {
        if let Some(name) = &self.ecosystem {
            return Ecosystem::named(name);
        }
        let has_package = |lock: &&Lock| lock.named(&self.package).next().is_some();
        let lock = base.locks.iter().find(has_package);
        lock.map_or(Ecosystem::Other, Lock::ecosystem)
    }

    fn advisories(&self, ecosystem: Ecosystem, known: &Known) -> Vec<Advisory> {
        advisories_of(
            ecosystem,
            &self.reports,
            &known.of(ecosystem, &self.package),
        )
    }

    /// Lists all the names of the advisories that it leaves out.
    pub fn ignored_names(&self, ecosystem: Ecosystem, known: &Known) -> Vec<String> {
        if self.ignored.is_empty() {
            return Vec::new();
        }
        let mut advisories = self.advisories(ecosystem, known);
        advisories.retain(|advisory| advisory.is_called(&self.ignored));
        advisories
            .iter()
            .flat_map(Advisory::names)
            .cloned()
            .collect()
    }

    pub fn aim(&self, base: &Inventory, known: &Known) -> Aim {
        let ecosystem = self.ecosystem_in(base);
        let mut aim = Aim {
            ecosystem,
            package: self.package.clone(),
            required: Vec::new(),
            unfixed: Vec::new(),
        };
        let locked: Vec<&str> = aim.locked_in(base).map(|(_, one)| &*one.version).collect();
        let affected_by = |advisory: &Advisory| {
            let versions = locked.iter().copied();
            versions
                .filter(|version| advisory.affects(ecosystem, version))
                .collect::<Vec<_>>()
        };
        let has_fix = |advisory: &Advisory| match affected_by(advisory) {
            _ if locked.is_empty() => advisory.spans.iter().any(|span| span.fixed.is_some()),
            versions => versions
                .iter()
                .all(|version| advisory.fix_for(ecosystem, version).is_some()),
        };
        let mut advisories = self.advisories(ecosystem, known);
        advisories.retain(|advisory| !advisory.is_called(&self.ignored));
        (aim.required, aim.unfixed) = advisories.into_iter().partition(has_fix);

        // With nothing else to do, a release after the last affected one is worth looking for.
        if !locked.is_empty() && aim.required.iter().all(|one| affected_by(one).is_empty()) {
            let may_end = |advisory: &mut Advisory| {
                let is_endless = |version: &&str| advisory.is_endless_from(ecosystem, version);
                !advisory.is_malware && !affected_by(advisory).iter().any(is_endless)
            };
            aim.required.extend(aim.unfixed.extract_if(.., may_end));
        }
        aim
    }
}

impl Aim {
    /// Lists every locked version of the package, each with its lock.
    pub fn locked_in<'a>(
        &self,
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = (&'a Lock, &'a Package)> + use<'a> {
        let mut locked = Vec::new();
        for lock in inventory.locks_of(self.ecosystem) {
            locked.extend(lock.named(&self.package).map(|package| (lock, package)));
        }
        locked.into_iter()
    }

    /// Tells whether a name in a lock or a manifest is the package's.
    pub fn is_about(&self, name: &str) -> bool {
        self.ecosystem.canonical_name(name) == self.ecosystem.canonical_name(&self.package)
    }

    /// Finds a required advisory that affects a version.
    pub fn objection_to(&self, version: &str) -> Option<&Advisory> {
        let mut required = self.required.iter();
        required.find(|advisory| advisory.affects(self.ecosystem, version))
    }

    pub fn advisories(&self) -> impl Iterator<Item = &Advisory> {
        self.required.iter().chain(&self.unfixed)
    }

    /// Tells whether an advisory affects any version that a tree locks.
    pub(crate) fn is_open(&self, advisory: &Advisory, inventory: &Inventory) -> bool {
        let mut locked = self.locked_in(inventory);
        locked.any(|(_, package)| advisory.affects(self.ecosystem, &package.version))
    }

    /// Lists the reasons why a tree may use a version of the package that no lock file shows.
    pub(crate) fn blind_spots(&self, inventory: &Inventory) -> Vec<String> {
        let unreadable = inventory.unreadable.iter();
        let unreadable = unreadable.filter(|file| file.ecosystem() == self.ecosystem);
        let mut reasons: Vec<String> = unreadable.map(ToString::to_string).collect();
        let package = &self.package;
        let is_locked = self.locked_in(inventory).next().is_some();
        for lock in inventory.locks_of(self.ecosystem) {
            // What an unpinned requirement brings in is not listed either.
            let hides_it = |name: &String| self.is_about(name) || !is_locked;
            if lock.unpinned.iter().any(hides_it) {
                reasons.push(format!("{} does not pin `{package}`", lock.path));
            }
        }
        for manifest in inventory.unlocked_manifests(self.ecosystem) {
            let text = inventory.files.text(manifest).unwrap_or_default();
            if !is_locked || self.is_named_in(text) {
                reasons.push(format!("{manifest} has no lock file"));
            }
        }
        if reasons.is_empty() && inventory.locks_of(self.ecosystem).next().is_none() {
            reasons.push(format!("no lock file has `{package}`"));
        }
        reasons
    }

    fn is_named_in(&self, manifest: &str) -> bool {
        // Maven's manifests have the group apart from the artifact.
        let artifact = self.package.rsplit(':').next().unwrap_or_default();
        let is_separator =
            |character: char| !character.is_alphanumeric() && !"@/._-".contains(character);
        let mut words = manifest.split(is_separator);
        words.any(|word| word == artifact || self.is_about(word))
    }
}
