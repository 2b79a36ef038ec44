//! Which releases of a package may be taken.

use airlock_lockfiles::{Package, Range};
use airlock_proof::Aim;
use airlock_types::packages::Version;

use super::Planner;
use crate::Obstacle;
use crate::registry::{Fact, Listing, Release};

/// What a package is raised for.
#[derive(Clone, Copy)]
pub enum Want<'a> {
    /// To be rid of its own advisories.
    Clear,
    /// To let a child have one of these versions, or to do without it.
    Admitting {
        child: &'a Package,
        candidates: &'a [Version],
    },
    /// To suit another package.
    Within(&'a Range),
}

impl Planner<'_> {
    /// Lists the later versions that would do, the best first. The list is never empty.
    pub(super) async fn candidates(
        &self,
        package: &Package,
        want: Want<'_>,
    ) -> Result<Vec<Version>, Obstacle> {
        let listing = self.registry.listing(package).await?;
        let current = self.lock.version_of(package);
        let mut releases = self.acceptable(package, &listing);
        releases.retain(|release| release.version > current);
        let Package { name, version, .. } = package;
        let none = match want {
            Want::Clear => {
                self.prefer_clear_of_unfixed(package, &mut releases);
                Obstacle::NoRelease(format!(
                    "no release of `{name}` after {version} is fixed and free of new advisories"
                ))
            }
            Want::Within(range) => {
                releases.retain(|release| !range.excludes(release.version.as_str()));
                Obstacle::NoRelease(format!("no release of `{name}` is within {range}"))
            }
            Want::Admitting { child, candidates } => {
                releases.retain(|release| !matches!(release.wants, Fact::Unknown));
                let first = self
                    .first_admitting(package, &releases, child, candidates)
                    .await?;
                releases.drain(..first);
                let needed = candidates
                    .first()
                    .map(|version| format!(" below {version}"));
                let needed = needed.unwrap_or_default();
                Obstacle::Beyond(format!(
                    "`{name}` holds `{}`{needed}, and no later release of it lets go",
                    child.name
                ))
            }
        };
        let first = releases.first().ok_or(none)?;
        let is_better = |release: &&Release| {
            !release.is_discouraged && release.version.is_compatible_with(&first.version)
        };
        let better = releases.iter().copied().find(is_better);
        let best_first = better.into_iter().chain(releases.iter().copied());
        Ok(best_first.map(|release| release.version.clone()).collect())
    }

    /// Lists the releases that are not withdrawn, unfinished or affected by anything that matters.
    pub(super) fn acceptable<'l>(
        &self,
        package: &Package,
        listing: &'l Listing,
    ) -> Vec<&'l Release> {
        let takes_prereleases = self
            .start
            .named(&package.name)
            .any(|old| self.start.version_of(old).is_prerelease());
        let is_objectionable = self.objection_to(package);
        let is_acceptable = |release: &&Release| {
            !release.is_yanked
                && (takes_prereleases || !release.version.is_prerelease())
                && !is_objectionable(release.version.as_str())
        };
        listing.releases.iter().filter(is_acceptable).collect()
    }

    /// Makes the test of whether a version is affected by an aim's advisory, or by one that did not
    /// affect the package at the start.
    pub(super) fn objection_to(&self, package: &Package) -> impl Fn(&str) -> bool {
        let ecosystem = self.lock.ecosystem();
        let mut advisories = self.rules.known.of(ecosystem, &package.name);
        advisories.retain(|advisory| {
            !self
                .start
                .named(&package.name)
                .any(|old| advisory.affects(ecosystem, &old.version))
        });
        advisories.extend(
            self.aim_at(package)
                .into_iter()
                .flat_map(|aim| aim.required.clone()),
        );
        move |version| advisories.iter().any(|one| one.affects(ecosystem, version))
    }

    fn aim_at(&self, package: &Package) -> Option<&Aim> {
        let mut aims = self.rules.aims.iter().copied();
        aims.find(|aim| aim.ecosystem == self.lock.ecosystem() && aim.is_about(&package.name))
    }

    /// An advisory that names only its last affected version is cleared too, where a release does.
    fn prefer_clear_of_unfixed(&self, package: &Package, releases: &mut Vec<&Release>) {
        for advisory in self.aim_at(package).iter().flat_map(|aim| &aim.unfixed) {
            let is_clear = |release: &&Release| {
                !advisory.affects(self.lock.ecosystem(), release.version.as_str())
            };
            if releases.iter().any(is_clear) {
                releases.retain(is_clear);
            }
        }
    }

    /// Finds the place of the first release that admits one of the child's candidates, or the end.
    async fn first_admitting(
        &self,
        package: &Package,
        releases: &[&Release],
        child: &Package,
        candidates: &[Version],
    ) -> Result<usize, Obstacle> {
        let mut unknown = 0..releases.len();
        while !unknown.is_empty() {
            // Where each look is a request, the rest is halved: a release rarely takes a range
            // back.
            let place = match releases[unknown.start].wants {
                Fact::Listed(_) | Fact::Unknown => unknown.start,
                Fact::At(_) => unknown.start.midpoint(unknown.end),
            };
            let ranges = self
                .ranges_for(package, &releases[place].version, child)
                .await?;
            let admits_one =
                |range: &Range| candidates.iter().any(|one| !range.excludes(one.as_str()));
            if ranges.is_empty() || ranges.iter().any(admits_one) {
                unknown.end = place;
            } else {
                unknown.start = place + 1;
            }
        }
        Ok(unknown.start)
    }

    /// Refuses a version that is too young. One whose age the registry does not give is taken.
    pub(super) async fn check_age(
        &self,
        package: &Package,
        version: &Version,
    ) -> Result<(), Obstacle> {
        if self.rules.min_age.is_zero() {
            return Ok(());
        }
        let listing = self.registry.listing(package).await?;
        let Some(release) = listing.release(version) else {
            return Ok(());
        };
        match self.registry.published(release).await? {
            Some(published) if self.rules.now - published < self.rules.min_age => {
                Err(Obstacle::TooYoung {
                    package: package.name.clone(),
                    version: version.to_string(),
                    until: published + self.rules.min_age,
                })
            }
            _ => Ok(()),
        }
    }
}
