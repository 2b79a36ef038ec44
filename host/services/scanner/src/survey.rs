//! Puts what a tree locks in the ledger's terms.

use std::collections::BTreeMap;

use airlock_advisories::{Known, Report, advisories_of};
use airlock_findings::{BlindSpot, Facts, Package, Sighting, Survey};
use airlock_lockfiles::{Files, Inventory, Lock, Role, folder_of};
use airlock_proof::{Finding, ecosystems_of, findings_of};
use sha2::{Digest, Sha256};

/// What a default branch locks, with the advisories of its ecosystems.
pub struct Scanned<'a> {
    pub inventory: &'a Inventory,
    pub known: &'a Known,
}

/// Gives a digest that changes whenever one of these files does.
pub fn digest_of_files<'a>(files: &Files, paths: impl Iterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    for path in paths {
        digest.update(path);
        digest.update(Sha256::digest(files.text(path).unwrap_or_default()));
    }
    hex::encode(&digest.finalize()[..12])
}

impl Scanned<'_> {
    /// Gives the findings, and the places where finding nothing proves nothing.
    pub fn survey(&self) -> Survey {
        let digest_of = |lock: &Lock| {
            let paths = lock.manifests.iter().chain([&lock.path]);
            digest_of_files(&self.inventory.files, paths.map(String::as_str))
        };
        let locks = self.inventory.locks.iter();
        let digests: BTreeMap<&str, String> =
            locks.map(|lock| (&*lock.path, digest_of(lock))).collect();
        let sighting_of = |finding: Finding| {
            let files = digests.get(&*finding.file).map_or("", String::as_str);
            let basis = Sha256::digest(format!("{files} {}", serde_json::json!(finding.spans)));
            sighting_of(finding, hex::encode(&basis[..8]))
        };
        let findings = findings_of(self.inventory, self.known);
        Survey {
            sightings: findings.into_iter().map(sighting_of).collect(),
            closed: Vec::new(),
            blind_spots: self.blind_spots(),
        }
    }

    fn blind_spots(&self) -> Vec<BlindSpot> {
        let inventory = self.inventory;
        let incomplete = self.known.incomplete.iter().copied();
        let mut spots: Vec<BlindSpot> = incomplete.map(BlindSpot::Ecosystem).collect();
        for file in &inventory.unreadable {
            spots.push(BlindSpot::Folder(
                file.ecosystem(),
                folder_of(&file.file).to_owned(),
            ));
        }
        // To delete a lock file fixes nothing, and neither does it to unpin a requirement.
        let mut ecosystems = ecosystems_of(inventory);
        ecosystems.extend(
            inventory
                .files
                .paths()
                .filter_map(Role::of)
                .map(Role::ecosystem),
        );
        for ecosystem in ecosystems {
            for manifest in inventory.unlocked_manifests(ecosystem) {
                spots.push(BlindSpot::Folder(ecosystem, folder_of(manifest).to_owned()));
            }
        }
        for lock in &inventory.locks {
            let package_of = |name: &String| Package::new(lock.ecosystem().as_str(), name);
            let spot_of = |package| BlindSpot::Unpinned(package, lock.path.clone());
            spots.extend(lock.unpinned.iter().map(package_of).map(spot_of));
        }
        spots
    }

    /// Tells whether the lock files show that what another source has said no longer holds.
    ///
    /// It gives None if they show nothing, as of a package that was found in an image.
    pub fn shows_outdated(&self, package: &Package, facts: &Facts) -> Option<bool> {
        let ecosystem = package.rules();
        let locks: Vec<&Lock> = self.inventory.locks_of(ecosystem).collect();
        let is_of_a_lock = |file: &String| locks.iter().any(|lock| is_file_of(file, lock));
        if locks.is_empty() || !facts.files.iter().all(is_of_a_lock) {
            return None;
        }
        let locked = locks.iter().flat_map(|lock| lock.named(&package.name));
        let versions: Vec<&String> = locked.map(|locked| &locked.version).collect();
        if versions.is_empty() {
            return (!facts.files.is_empty()).then_some(true);
        }
        let report = Report {
            ids: facts.names.clone(),
            vulnerable_range: facts.vulnerable_range.clone(),
            patched_version: Some(facts.fixed_versions.join(",")),
            severity: None,
        };
        let advisories = advisories_of(
            ecosystem,
            &[report],
            &self.known.of(ecosystem, &package.name),
        );
        let is_affected = |version: &&String| {
            facts.versions.contains(version)
                || advisories.iter().any(|one| one.affects(ecosystem, version))
        };
        Some(!versions.iter().any(is_affected))
    }
}

/// Tells whether a source's path is that of a lock or of its manifest. A scanner that ran in a
/// checkout may give the whole path of the lock.
fn is_file_of(path: &str, lock: &Lock) -> bool {
    let relative = path.trim_start_matches("./").trim_start_matches('/');
    let is_absolute = path.starts_with('/') || path.starts_with("file:");
    relative == lock.path
        || lock.manifests.iter().any(|manifest| manifest == relative)
        || (is_absolute && path.ends_with(&format!("/{}", lock.path)))
}

fn sighting_of(finding: Finding, basis: String) -> Sighting {
    let scope = if finding.is_development {
        "development"
    } else {
        "runtime"
    };
    let relationship = if finding.is_direct {
        "direct"
    } else {
        "transitive"
    };
    let facts = Facts {
        severity: finding.severity,
        versions: vec![finding.version],
        has_no_fix: finding.fixed_version.is_none(),
        fixed_versions: Vec::from_iter(finding.fixed_version),
        files: vec![finding.file],
        scope: Some(scope.into()),
        relationship: Some(relationship.into()),
        basis: vec![basis],
        ..Facts::named(std::iter::once(finding.advisory).chain(finding.aliases))
    };
    Sighting {
        package: Package::new(finding.ecosystem.as_str(), &finding.package),
        facts,
        since: None,
    }
}

#[cfg(test)]
mod tests {
    use airlock_types::packages::Ecosystem;

    use super::*;

    fn inventory(files: &[(&str, &str)]) -> Inventory {
        Inventory::of(files.iter().copied().collect())
    }

    /// Tells whether a tree with this one requirement outdates a report of `util` 1.0, fixed in 1.5.
    fn outdates(requirement: &str, file: Option<&str>) -> Option<bool> {
        let scanned = Scanned {
            inventory: &inventory(&[("api/requirements.txt", requirement)]),
            known: &Known::default(),
        };
        let facts = Facts {
            versions: vec!["1.0".into()],
            fixed_versions: vec!["1.5".into()],
            files: Vec::from_iter(file.map(str::to_owned)),
            ..Facts::named(["CVE-1"])
        };
        scanned.shows_outdated(&Package::new("pip", "Util"), &facts)
    }

    #[test]
    fn a_report_is_outdated_only_by_a_version_that_has_the_fix() {
        let locked = ["util==1.0", "util==1.4", "util==1.5"];
        assert_eq!(
            locked.map(|line| outdates(line, None)),
            [false, false, true].map(Some)
        );
    }

    #[test]
    fn a_package_that_is_gone_counts_only_if_it_was_found_in_that_lock_file() {
        let files = [
            None,
            Some("usr/lib/util/METADATA"),
            Some("/ci/shop/api/requirements.txt"),
        ];
        assert_eq!(
            files.map(|file| outdates("other==1", file)),
            [None, None, Some(true)]
        );
    }

    #[test]
    fn what_is_unreadable_unlocked_or_unpinned_is_a_blind_spot() {
        let scanned = Scanned {
            inventory: &inventory(&[
                ("a/Cargo.lock", "<<<<<<< ours"),
                ("b/package.json", "{}"),
                ("requirements.txt", "util>=1\nother==1"),
            ]),
            known: &Known::default(),
        };
        let expected = [
            BlindSpot::Folder(Ecosystem::Cargo, "a".into()),
            BlindSpot::Folder(Ecosystem::Npm, "b".into()),
            BlindSpot::Unpinned(Package::new("pip", "util"), "requirements.txt".into()),
        ];
        assert_eq!(scanned.survey().blind_spots, expected);
    }
}
