//! The ways in which a change can make a finding go away and leave the flaw, or add another.

use std::collections::{BTreeSet, HashMap, HashSet};

use airlock_advisories::Known;
use airlock_lockfiles::{Lock, Package, Source};

use crate::Aim;

/// One lock file, before and after.
pub struct Relocked<'a> {
    before: &'a Lock,
    after: &'a Lock,
    /// The versions that it had, by their packages' canonical names.
    old: HashMap<String, Vec<&'a Package>>,
}

impl<'a> Relocked<'a> {
    pub fn new(before: &'a Lock, after: &'a Lock) -> Self {
        let mut old = HashMap::<String, Vec<&Package>>::new();
        for package in &before.packages {
            old.entry(before.key_of(&package.name))
                .or_default()
                .push(package);
        }
        Self { before, after, old }
    }

    /// Lists what is wrong with the change.
    pub fn flaws(&self, aims: &[Aim], known: &Known) -> Vec<String> {
        let is_here = |aim: &&Aim| aim.ecosystem == self.after.ecosystem();
        let aims: Vec<&Aim> = aims.iter().filter(is_here).collect();
        let mut flaws = self.disagreements(&aims);
        flaws.extend(aims.iter().filter_map(|aim| self.removal_of(aim)));
        let sources: BTreeSet<Source> = self
            .before
            .packages
            .iter()
            .map(|one| self.source_of(one))
            .collect();
        for package in self.after.packages.iter().filter(|one| self.is_new(one)) {
            flaws.extend(self.alias_of(package, &aims));
            flaws.extend(self.new_source_of(package, &sources));
            flaws.extend(self.stale_checksum_of(package));
            flaws.extend(self.new_advisories_of(package, known));
        }
        flaws
    }

    fn old_versions_of(&self, package: &Package) -> &[&'a Package] {
        let old = self.old.get(&self.after.key_of(&package.name));
        old.map_or(&[], Vec::as_slice)
    }

    fn source_of(&self, package: &Package) -> Source {
        package.source.canonical(self.after.ecosystem())
    }

    fn is_new(&self, package: &Package) -> bool {
        let is_same = |old: &&Package| {
            (old.version == package.version || package.source == Source::Local)
                && self.source_of(old) == self.source_of(package)
                && (old.alias == package.alias || package.alias.is_none())
        };
        !self.old_versions_of(package).iter().any(is_same)
    }

    /// Lists where the lock contradicts its manifests or itself. What it had wrong before is no
    /// fault of the change, unless that concerns a package that is being fixed.
    fn disagreements(&self, aims: &[&Aim]) -> Vec<String> {
        let earlier = self.before.disagreements().into_iter();
        let earlier: HashSet<String> = earlier.map(|one| one.package).collect();
        let is_aimed_at = |name: &str| aims.iter().any(|aim| aim.is_about(name));
        let found = self.after.disagreements().into_iter();
        found
            .filter(|one| !earlier.contains(&one.package) || is_aimed_at(&one.package))
            .map(|one| one.description)
            .collect()
    }

    /// A package may go only because whatever brought it in has changed.
    fn removal_of(&self, aim: &Aim) -> Option<String> {
        if self.after.named(&aim.package).next().is_some() {
            return None;
        }
        let is_still_wanted = |package: &Package| match self.before.path_to(package).len() {
            0 | 1 => true,
            _ => self.has_unchanged_parent(package),
        };
        let was_wanted = self.before.named(&aim.package).any(is_still_wanted);
        was_wanted.then(|| {
            format!(
                "`{}` was taken out of {}, and not upgraded",
                aim.package, self.after.path
            )
        })
    }

    fn has_unchanged_parent(&self, child: &Package) -> bool {
        let needs_child = |parent: &&Package| {
            let wanted = parent.needs.iter().filter(|need| !need.is_optional);
            let mut targets = wanted.flat_map(|need| need.target);
            targets.any(|target| std::ptr::eq(&self.before.packages[target], child))
        };
        let is_unchanged = |parent: &Package| {
            self.after
                .named(&parent.name)
                .any(|now| now.version == parent.version)
        };
        self.before.released().filter(needs_child).any(is_unchanged)
    }

    fn alias_of(&self, package: &Package, aims: &[&Aim]) -> Option<String> {
        let alias = package.alias.as_ref()?;
        let was_so = self
            .old_versions_of(package)
            .iter()
            .any(|old| old.alias == package.alias);
        let is_disguise = !was_so && aims.iter().any(|aim| aim.is_about(alias));
        let path = &self.after.path;
        is_disguise.then(|| format!("in {path}, `{alias}` is now an alias of `{}`", package.name))
    }

    /// A package must come from where it did before. A new one must come from where others did.
    fn new_source_of(&self, package: &Package, sources: &BTreeSet<Source>) -> Option<String> {
        let source = self.source_of(package);
        let old = self.old_versions_of(package);
        let is_known = match old {
            [] if source == Source::Local => false,
            [] => sources.contains(&source),
            old => old.iter().any(|old| self.source_of(old) == source),
        };
        let place = match &source {
            // Its address says nothing of its version, so the same one cannot give another.
            Source::Elsewhere(address) => format!("{address}, which is no registry"),
            _ if is_known => return None,
            Source::Local => "a folder".to_owned(),
            Source::Registry(url) => format!("another registry, {url}"),
            Source::UsualRegistry => "another registry, the public one".to_owned(),
        };
        Some(format!(
            "{} now takes `{}` from {place}",
            self.after.path, package.name
        ))
    }

    /// A version that was only typed over still has the old one's checksum, or has lost it.
    fn stale_checksum_of(&self, package: &Package) -> Option<String> {
        let old = self.old_versions_of(package).iter();
        let mut others = old.filter(|old| old.version != package.version).peekable();
        others.peek()?;
        let fault = match &package.checksum {
            None if others.all(|old| old.checksum.is_some()) => "has no checksum",
            Some(_) if others.any(|old| old.checksum == package.checksum) => {
                "has the old version's checksum"
            }
            _ => return None,
        };
        let Package { name, version, .. } = package;
        Some(format!(
            "`{name}` {version} {fault} in {}, so no package manager wrote it",
            self.after.path
        ))
    }

    fn new_advisories_of(&self, package: &Package, known: &Known) -> Vec<String> {
        if !package.is_released() {
            return Vec::new();
        }
        let ecosystem = self.after.ecosystem();
        let Package { name, version, .. } = package;
        let mut advisories = known.affecting(ecosystem, name, version);
        let old = self.old_versions_of(package);
        advisories.retain(|advisory| {
            !old.iter()
                .any(|old| advisory.affects(ecosystem, &old.version))
        });
        let path = &self.after.path;
        let describe = |id| format!("{path} now has `{name}` {version}, which brings in {id}");
        advisories
            .into_iter()
            .map(|advisory| describe(advisory.id))
            .collect()
    }
}
