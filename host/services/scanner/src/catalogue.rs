//! The operator's advisories, as the ledger uses them for what others report.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use airlock_advisories::{Advisory, Database};
use airlock_findings::{BlindSpot, Facts, Package, Sighting};
use airlock_intake::{Component, MAX_ENTRIES};
use airlock_ledger::{Advisories, Matches};
use airlock_lockfiles::Role;
use airlock_types::packages::{Ecosystem, Severity};
use async_trait::async_trait;

/// The operator's advisories.
pub struct Catalogue(pub Arc<Database>);

#[async_trait]
impl Advisories for Catalogue {
    async fn complete(&self, sightings: &mut [Sighting]) {
        for sighting in sightings
            .iter_mut()
            .filter(|seen| seen.package.ecosystem.is_empty())
        {
            let role = sighting.facts.files.iter().find_map(|file| Role::of(file));
            let ecosystem = role.map(|role| role.ecosystem().to_string());
            sighting.package.ecosystem = ecosystem.unwrap_or_default();
        }
        let packages = sightings.iter().map(|seen| &seen.package);
        let known = self.0.known(ecosystems_among(packages)).await;
        let mut by_package = HashMap::new();
        for Sighting { package, facts, .. } in sightings {
            let ecosystem = package.rules();
            let advisories = by_package
                .entry((ecosystem, package.name.clone()))
                .or_insert_with(|| known.of(ecosystem, &package.name));
            if let Some(advisory) = advisories.iter().find(|one| one.is_called(&facts.names)) {
                fill_in(facts, advisory, ecosystem);
            }
        }
    }

    async fn affecting(&self, components: &[Component]) -> Matches {
        let packages = components.iter().map(|component| &component.package);
        let known = self.0.known(ecosystems_among(packages)).await;
        let mut matches = Matches::default();
        let mut unchecked = BTreeMap::<String, usize>::new();
        let mut checked = HashSet::new();
        for Component { package, version } in components {
            if !checked.insert((&package.ecosystem, &package.name, version)) {
                continue;
            }
            if matches.survey.sightings.len() > MAX_ENTRIES {
                matches.survey.blind_spots.push(BlindSpot::Anywhere);
                *unchecked
                    .entry(format!("come after {MAX_ENTRIES} findings"))
                    .or_default() += 1;
                continue;
            }
            let ecosystem = package.rules();
            let version = match version {
                _ if ecosystem == Ecosystem::Other => {
                    *unchecked
                        .entry(format!("are of `{}`", package.ecosystem))
                        .or_default() += 1;
                    continue;
                }
                None => {
                    *unchecked.entry("have no version".into()).or_default() += 1;
                    matches
                        .survey
                        .blind_spots
                        .push(BlindSpot::Package(package.clone()));
                    continue;
                }
                Some(version) => version,
            };
            for advisory in known.affecting(ecosystem, &package.name, version) {
                let mut facts = Facts::named([&advisory.id]);
                facts.versions.push(version.clone());
                fill_in(&mut facts, &advisory, ecosystem);
                matches.survey.sightings.push(Sighting {
                    package: package.clone(),
                    facts,
                    since: None,
                });
            }
        }
        let note_of = |(why, count)| format!("{count} packages were not checked, as they {why}");
        matches.gaps = unchecked
            .into_iter()
            .take(20)
            .map(note_of)
            .chain(known.gaps)
            .collect();
        let incomplete = known.incomplete.into_iter().map(BlindSpot::Ecosystem);
        matches.survey.blind_spots.extend(incomplete);
        matches
    }
}

fn ecosystems_among<'a>(packages: impl Iterator<Item = &'a Package>) -> BTreeSet<Ecosystem> {
    let ecosystems = packages.map(Package::rules);
    ecosystems
        .filter(|ecosystem| *ecosystem != Ecosystem::Other)
        .collect()
}

/// Adds an advisory's names, and its severity and its fix where the source has given none.
fn fill_in(facts: &mut Facts, advisory: &Advisory, ecosystem: Ecosystem) {
    let mut known = Facts::named(advisory.names());
    if facts.severity == Severity::Unknown {
        known.severity = advisory.severity;
    }
    if facts.fixed_versions.is_empty() && !facts.versions.is_empty() {
        let fixes = facts
            .versions
            .iter()
            .filter_map(|version| advisory.fix_for(ecosystem, version));
        known.fixed_versions = fixes.map(|fix| fix.to_string()).collect();
        known.has_no_fix = known.fixed_versions.is_empty();
    }
    facts.absorb(&known);
}
