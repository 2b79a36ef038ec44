//! What a change does to a tree's dependencies, and whether that is a fix.

use std::collections::{BTreeMap, BTreeSet};

use airlock_advisories::Known;
use airlock_lockfiles::{Inventory, Lock, Role};
use airlock_types::packages::{Ecosystem, Version};
use serde::{Deserialize, Serialize};

use crate::hiding::Relocked;
use crate::{Aim, Comparison};

const MAX_FLAWS: usize = 20;

/// The facts of a change. Plugins and receipts get them in this shape.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// Why it is no fix. It is one if this is empty.
    pub flaws: Vec<String>,
    /// One for each aim.
    pub fixes: Vec<Fix>,
    /// The other packages whose versions differ.
    pub also_moved: Vec<Change>,
    /// The changed files that are neither manifests nor locks.
    pub other_files: Vec<String>,
    /// Those of them that look like tests.
    pub test_files: Vec<String>,
    pub not_checked: Vec<String>,
}

/// What became of one package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub ecosystem: String,
    pub package: String,
    /// Why the lock files cannot prove it. It is proved if this is empty, and else unverified.
    pub doubts: Vec<String>,
    /// The advisories that affected a locked version, and no longer do.
    pub cleared: Vec<String>,
    /// The advisories that still do, as they have no fix or were not asked for.
    pub remaining: Vec<String>,
    pub changes: Vec<Change>,
}

/// The versions of one package that one lock file has lost and gained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub file: String,
    pub package: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// The packages from a direct dependency down to this one, as far as the lock file says.
    pub path: Vec<String>,
}

impl Proof {
    /// Tells whether both state the same versions, advisories and files. Their words may differ,
    /// as another release may have written one.
    pub(crate) fn has_same_facts(&self, other: &Self) -> bool {
        let is_same_fix = |(own, other): (&Fix, &Fix)| {
            own.changes == other.changes
                && own.cleared == other.cleared
                && own.remaining == other.remaining
                && own.doubts.is_empty() == other.doubts.is_empty()
        };
        self.fixes.len() == other.fixes.len()
            && self.fixes.iter().zip(&other.fixes).all(is_same_fix)
            && self.also_moved == other.also_moved
            && self.other_files == other.other_files
    }
}

impl Comparison {
    /// Judges the change as a fix of these aims.
    pub fn prove(&self, aims: &[Aim], known: &Known) -> Proof {
        let mut proof = Proof {
            flaws: self.flaws(aims, known),
            fixes: aims.iter().map(|aim| self.fix_of(aim, known)).collect(),
            not_checked: known.gaps.clone(),
            ..Proof::default()
        };
        for lock in self.relocked() {
            for change in changes_in(self.before.lock(&lock.path), lock) {
                let is_its =
                    |aim: &Aim| aim.ecosystem == lock.ecosystem() && aim.is_about(&change.package);
                match aims.iter().position(is_its) {
                    Some(position) => proof.fixes[position].changes.push(change),
                    None => proof.also_moved.push(change),
                }
            }
            if self.before.lock(&lock.path).is_none() {
                let gap = format!("what else the new file {} brings in", lock.path);
                proof.not_checked.push(gap);
            }
            if !lock.format.has_readable_manifest() {
                proof
                    .not_checked
                    .push(format!("whether {} agrees with its manifest", lock.path));
            }
        }
        for path in self.changed.iter().filter(|path| Role::of(path).is_none()) {
            proof.other_files.push(path.clone());
            proof.test_files.extend(is_test(path).then(|| path.clone()));
        }
        proof
    }

    /// Lists the locks whose own file, or one of whose manifests, has changed.
    pub(crate) fn relocked(&self) -> impl Iterator<Item = &Lock> {
        self.after.locks.iter().filter(|lock| {
            let earlier = self.before.lock(&lock.path).map(|before| &before.manifests);
            let mut files = lock.manifests.iter().chain(earlier.into_iter().flatten());
            self.changed.contains(&lock.path) || files.any(|path| self.changed.contains(path))
        })
    }

    fn flaws(&self, aims: &[Aim], known: &Known) -> Vec<String> {
        let mut flaws = Vec::new();
        for aim in aims {
            flaws.extend(affected_versions(aim, &self.after));
            flaws.extend(self.idleness(aim));
        }
        for lock in &self.before.locks {
            let is_unreadable = self
                .after
                .unreadable
                .iter()
                .any(|one| one.file == lock.path);
            if self.after.lock(&lock.path).is_none() && !is_unreadable {
                flaws.push(format!("{} was deleted or replaced", lock.path));
            }
        }
        for unreadable in &self.after.unreadable {
            if !self
                .before
                .unreadable
                .iter()
                .any(|one| one.file == unreadable.file)
            {
                flaws.push(unreadable.to_string());
            }
        }
        for path in &self.changed {
            if matches!(Role::of(path), Some(Role::Settings(_))) {
                flaws.push(format!(
                    "{path} was changed, and it says where packages come from"
                ));
            }
        }
        for after in self.relocked() {
            if let Some(before) = self.before.lock(&after.path) {
                flaws.extend(Relocked::new(before, after).flaws(aims, known));
            } else if self.had_a_lock_of(after.ecosystem()) {
                flaws.push(format!(
                    "{} was added, and a fix may change only the lock files that are there",
                    after.path
                ));
            }
        }
        shortened(flaws)
    }

    fn had_a_lock_of(&self, ecosystem: Ecosystem) -> bool {
        let mut locks = self.before.locks.iter();
        locks.any(|lock| lock.ecosystem() == ecosystem)
    }

    /// Where no lock file can prove a fix, it must at least touch a file that could hold one.
    fn idleness(&self, aim: &Aim) -> Option<String> {
        let could_hold_it = |path: &String| match aim.ecosystem {
            Ecosystem::Actions => path.ends_with(".yml") || path.ends_with(".yaml"),
            Ecosystem::Other => !path.ends_with(".md"),
            ecosystem => Role::of(path).is_some_and(|role| role.ecosystem() == ecosystem),
        };
        let is_locked = aim.locked_in(&self.before).next().is_some();
        let is_idle = !is_locked && !self.changed.iter().any(could_hold_it);
        is_idle.then(|| {
            format!(
                "no manifest or lock file that could have `{}` was changed",
                aim.package
            )
        })
    }

    fn fix_of(&self, aim: &Aim, known: &Known) -> Fix {
        let mut doubts = aim.blind_spots(&self.after);
        if doubts.is_empty() && aim.locked_in(&self.before).next().is_none() {
            doubts.push(format!("no lock file of the base has `{}`", aim.package));
        }
        let mut fix = Fix {
            ecosystem: aim.ecosystem.to_string(),
            package: aim.package.clone(),
            doubts,
            cleared: Vec::new(),
            remaining: Vec::new(),
            changes: Vec::new(),
        };
        let mut others = known.of(aim.ecosystem, &aim.package);
        others.retain(|other| !aim.advisories().any(|own| own.is_called(other.names())));
        for advisory in aim.advisories().chain(&others) {
            if aim.is_open(advisory, &self.after) {
                fix.remaining.push(advisory.id.clone());
            } else if aim.is_open(advisory, &self.before) {
                fix.cleared.push(advisory.id.clone());
            }
        }
        fix
    }
}

fn affected_versions(aim: &Aim, inventory: &Inventory) -> Vec<String> {
    let mut flaws = Vec::new();
    for (lock, package) in aim.locked_in(inventory) {
        if let Some(advisory) = aim.objection_to(&package.version) {
            flaws.push(format!(
                "{} still has `{}` {}, which {} affects",
                lock.path, package.name, package.version, advisory.id
            ));
        }
    }
    flaws
}

/// Drops the flaws that are said twice, and counts those beyond [`MAX_FLAWS`].
fn shortened(mut flaws: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    flaws.retain(|flaw| seen.insert(flaw.clone()));
    if flaws.len() > MAX_FLAWS {
        let more = flaws.split_off(MAX_FLAWS).len();
        flaws.push(format!("there are {more} more flaws"));
    }
    flaws
}

fn versions_by_name(lock: &Lock) -> BTreeMap<String, BTreeSet<Version>> {
    let mut versions = BTreeMap::<String, BTreeSet<Version>>::new();
    for package in lock.released() {
        let of_name = versions.entry(lock.key_of(&package.name)).or_default();
        of_name.insert(lock.version_of(package));
    }
    versions
}

pub(crate) fn changes_in(before: Option<&Lock>, after: &Lock) -> Vec<Change> {
    let old = before.map(versions_by_name).unwrap_or_default();
    let new = versions_by_name(after);
    let none = BTreeSet::new();
    let mut changes = Vec::new();
    for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let had = old.get(key).unwrap_or(&none);
        let has = new.get(key).unwrap_or(&none);
        if had == has {
            continue;
        }
        // What the change is about is the version that went, if one did.
        let (lock, versions) = match before {
            Some(before) if !had.is_subset(has) => (before, had - has),
            _ => (after, has - had),
        };
        let mut packages = lock.named(key);
        let Some(package) = packages.find(|one| versions.contains(&lock.version_of(one))) else {
            continue;
        };
        // A version that merged into one that was there already has become that one.
        let gained = if has.is_subset(had) {
            has.clone()
        } else {
            has - had
        };
        changes.push(Change {
            file: after.path.clone(),
            package: package.name.clone(),
            before: had.difference(has).map(Version::to_string).collect(),
            after: gained.iter().map(Version::to_string).collect(),
            path: lock.path_to(package),
        });
    }
    changes
}

fn is_test(path: &str) -> bool {
    let lower_case = path.to_ascii_lowercase();
    let mut words = lower_case.split(['/', '.', '_', '-']);
    let has_test_word = words.any(|word| {
        matches!(
            word,
            "test" | "tests" | "spec" | "specs" | "conftest" | "e2e"
        )
    });
    has_test_word || path.contains("Test.") || path.contains("Tests.")
}
