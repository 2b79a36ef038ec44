//! The versions that a tool chose by itself. They must pass the same rules as those it was given.

use std::collections::HashSet;

use airlock_lockfiles::{Package, Source};
use airlock_types::packages::Version;
use futures::{StreamExt, TryStreamExt, stream};

use super::candidates::Want;
use super::{Move, Plan, Planner, REQUESTS_AT_ONCE};
use crate::Obstacle;

impl Planner<'_> {
    /// Plans moves away from each new version that is too young, yanked or has a new advisory.
    pub async fn plan_for_newcomers(&self) -> Result<Plan, Obstacle> {
        let identity = |package: &Package| (package.name.clone(), package.version.clone());
        let mut seen: HashSet<_> = self.start.packages.iter().map(identity).collect();
        let mut checks = Vec::new();
        for package in self.lock.released() {
            if !matches!(package.source, Source::Elsewhere(_)) && seen.insert(identity(package)) {
                checks.push(self.plan_for_newcomer(package));
            }
        }
        let plans: Vec<Plan> = stream::iter(checks)
            .buffered(REQUESTS_AT_ONCE)
            .try_collect()
            .await?;
        let mut merged = Plan::default();
        for plan in plans {
            merged.merge(plan);
        }
        Ok(merged)
    }

    async fn plan_for_newcomer(&self, package: &Package) -> Result<Plan, Obstacle> {
        let version = self.lock.version_of(package);
        let listing = self.registry.listing(package).await?;
        let is_yanked = listing
            .release(&version)
            .is_some_and(|release| release.is_yanked);
        let upwards = if is_yanked || self.objection_to(package)(&package.version) {
            self.raise(package, Want::Clear, Vec::new()).await
        } else {
            self.check_age(package, &version)
                .await
                .map(|()| Plan::default())
        };
        let obstacle = match upwards {
            // The aim's own package is not the one that lacks a release.
            Err(Obstacle::NoRelease(reason)) => Obstacle::Beyond(format!(
                "the upgrade brings in `{}`, and {reason}",
                package.name
            )),
            Err(obstacle @ (Obstacle::TooYoung { .. } | Obstacle::Beyond(_))) => obstacle,
            planned => return planned,
        };
        if let Some(earlier) = self.step_back(package, &version).await? {
            return Ok(Plan {
                moves: vec![self.step(package, &earlier).await?],
            });
        }
        if matches!(obstacle, Obstacle::TooYoung { .. }) {
            return Err(obstacle);
        }
        // Later releases of its parents may do without it.
        let parents = self.parents_of(package).await?;
        match self
            .raise_parents(package, &parents, &[], &[&package.name])
            .await
        {
            Ok(plan) if plan.moves.is_empty() => Err(obstacle),
            Err(Obstacle::Beyond(_)) => Err(obstacle),
            planned => planned,
        }
    }

    /// Finds the newest earlier version that passes the rules and suits all that ask for it.
    async fn step_back(
        &self,
        package: &Package,
        version: &Version,
    ) -> Result<Option<Version>, Obstacle> {
        let listing = self.registry.listing(package).await?;
        let parents = self.parents_of(package).await?;
        let staying = Move::of(package, version);
        for release in self.acceptable(package, &listing).into_iter().rev() {
            let mut entries = staying.entries(self.lock);
            let suits_all = parents.iter().all(|parent| parent.admits(&release.version))
                && entries.all(|entry| !entry.range.excludes(release.version.as_str()));
            if release.version < *version && suits_all {
                match self.check_age(package, &release.version).await {
                    Err(Obstacle::TooYoung { .. }) => {}
                    checked => return checked.map(|()| Some(release.version.clone())),
                }
            }
        }
        Ok(None)
    }
}
