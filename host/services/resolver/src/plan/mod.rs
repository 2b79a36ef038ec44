//! Chooses the smallest moves that take a lock one round nearer to a fix.
//!
//! A package moves within the ranges of all that ask for it, if it can. Otherwise the manifest's
//! range is raised, or the parent that is in the way, and so on upwards. A package whose parent
//! moves waits for the next round, as the tool may move it along.

mod candidates;
mod newcomers;
#[cfg(test)]
mod tests;

use airlock_advisories::Known;
use airlock_lockfiles::{Declared, Format, Lock, Package, Range};
use airlock_proof::Aim;
use airlock_types::packages::Version;
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::{BoxFuture, FutureExt};
use futures::{StreamExt, TryStreamExt, stream};

use crate::Obstacle;
use crate::registry::{Checksums, Registry, Wanted};
use candidates::Want;

/// How many parents, one above the other, may be raised for one package.
const MAX_DEPTH: usize = 10;
/// How many requests one step has open at once.
const REQUESTS_AT_ONCE: usize = 8;

/// One package's move from one version to another.
#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub name: String,
    pub from: String,
    pub to: Version,
    /// The dependencies of the new version.
    pub wants: Vec<Wanted>,
    pub checksums: Checksums,
    /// The parents whose ranges are overridden for it.
    pub forced_on: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub moves: Vec<Move>,
}

impl Plan {
    /// Adds another plan's moves. Where both move one package, it goes the further way.
    pub fn merge(&mut self, other: Self) {
        for step in other.moves {
            let is_same = |own: &&mut Move| own.name == step.name && own.from == step.from;
            match self.moves.iter_mut().find(is_same) {
                Some(own) if own.to >= step.to => {}
                Some(own) => *own = step,
                None => self.moves.push(step),
            }
        }
    }
}

impl Move {
    fn of(package: &Package, to: &Version) -> Self {
        Self {
            name: package.name.clone(),
            from: package.version.clone(),
            to: to.clone(),
            wants: Vec::new(),
            checksums: Checksums::default(),
            forced_on: Vec::new(),
        }
    }

    /// Lists the manifests' entries that ask for the version that moves.
    pub fn entries<'a>(&'a self, lock: &'a Lock) -> impl Iterator<Item = &'a Declared> {
        let is_moved = |place: usize| {
            let package = &lock.packages[place];
            package.name == self.name && package.version == self.from
        };
        let direct = lock.direct.iter().filter(move |one| is_moved(one.package));
        direct.flat_map(|one| &one.declared)
    }
}

/// What a version must be like to be taken.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub aims: &'a [&'a Aim],
    pub known: &'a Known,
    pub now: DateTime<Utc>,
    pub min_age: TimeDelta,
    pub allows_overrides: bool,
}

pub struct Planner<'a> {
    /// The lock as the rounds have left it.
    pub lock: &'a Lock,
    /// The lock as it was before the first.
    pub start: &'a Lock,
    pub registry: &'a dyn Registry,
    pub rules: Rules<'a>,
}

/// A locked package that asks for another.
struct Parent<'a> {
    package: &'a Package,
    /// There are several where environments differ.
    ranges: Vec<Range>,
}

impl Parent<'_> {
    fn admits(&self, version: &Version) -> bool {
        self.ranges
            .iter()
            .any(|range| !range.excludes(version.as_str()))
    }
}

impl<'a> Planner<'a> {
    /// Plans the next moves for each affected version of an aim's package.
    pub async fn plan_for(&self, aim: &Aim) -> Result<Plan, Obstacle> {
        let mut plan = Plan::default();
        for package in self.lock.named(&aim.package) {
            if aim.objection_to(&package.version).is_some() {
                plan.merge(self.raise(package, Want::Clear, Vec::new()).await?);
            }
        }
        Ok(plan)
    }

    /// Plans the smallest way up for a package. `chain` has those that are being raised already.
    fn raise<'s>(
        &'s self,
        package: &'s Package,
        want: Want<'s>,
        mut chain: Vec<&'s str>,
    ) -> BoxFuture<'s, Result<Plan, Obstacle>> {
        async move {
            if chain.len() == MAX_DEPTH {
                let reason = format!(
                    "more than {MAX_DEPTH} packages would have to be raised for `{}`",
                    chain[0]
                );
                return Err(Obstacle::Beyond(reason));
            }
            let candidates = self.candidates(package, want).await?;
            let mut parents = self.parents_of(package).await?;
            // Packages that need each other move together.
            parents.retain(|parent| !chain.contains(&parent.package.name.as_str()));
            chain.push(&package.name);

            let suits_all =
                |version: &&Version| parents.iter().all(|parent| parent.admits(version));
            if let Some(version) = candidates.iter().find(suits_all) {
                return self.move_to(package, version, &chain).await;
            }
            parents.retain(|parent| !parent.admits(&candidates[0]));
            match self
                .raise_parents(package, &parents, &candidates, &chain)
                .await
            {
                Err(Obstacle::Beyond(_))
                    if self.rules.allows_overrides && !self.is_forced(package) =>
                {
                    let mut plan = self.move_to(package, &candidates[0], &chain).await?;
                    plan.moves[0].forced_on =
                        parents.iter().map(|one| one.package.name.clone()).collect();
                    Ok(plan)
                }
                planned => planned,
            }
        }
        .boxed()
    }

    async fn raise_parents(
        &self,
        child: &Package,
        parents: &[Parent<'_>],
        candidates: &[Version],
        chain: &[&str],
    ) -> Result<Plan, Obstacle> {
        let mut plan = Plan::default();
        for parent in parents {
            let want = Want::Admitting { child, candidates };
            plan.merge(self.raise(parent.package, want, chain.to_vec()).await?);
        }
        Ok(plan)
    }

    /// Plans one move, with those of the packages that the new version cannot share.
    async fn move_to(
        &self,
        package: &Package,
        version: &Version,
        chain: &[&str],
    ) -> Result<Plan, Obstacle> {
        self.check_age(package, version).await?;
        let step = self.step(package, version).await?;
        for entry in step.entries(self.lock) {
            let is_raisable = entry.span.is_some() && entry.range.raised_to(version).is_some();
            if entry.range.excludes(version.as_str()) && !is_raisable {
                let Declared {
                    file, name, range, ..
                } = entry;
                return Err(Obstacle::Beyond(format!(
                    "{file} asks for `{name}` {range}, which cannot be raised"
                )));
            }
        }
        let wants = step.wants.clone();
        let mut plan = Plan { moves: vec![step] };
        for wanted in wants {
            let locked: Vec<&Package> = self.lock.named(&wanted.name).collect();
            let is_too_old = |other: &&Package| wanted.range.excludes(&other.version);
            if let [other] = locked[..]
                && wanted.is_shared
                && !wanted.is_conditional
                && is_too_old(&other)
            {
                plan.merge(self.raise_along(other, &wanted, chain).await?);
            }
        }
        Ok(plan)
    }

    async fn step(&self, package: &Package, version: &Version) -> Result<Move, Obstacle> {
        let listing = self.registry.listing(package).await?;
        let checksums = listing
            .release(version)
            .map(|release| release.checksums.clone());
        Ok(Move {
            wants: self.wants_of(package, version).await?,
            checksums: checksums.unwrap_or_default(),
            ..Move::of(package, version)
        })
    }

    /// Raises what a new version needs. If nothing later will do, the tool may yet find a way.
    async fn raise_along(
        &self,
        other: &Package,
        wanted: &Wanted,
        chain: &[&str],
    ) -> Result<Plan, Obstacle> {
        if chain.iter().filter(|name| **name == other.name).count() > 1 {
            return Ok(Plan::default());
        }
        match self
            .raise(other, Want::Within(&wanted.range), chain.to_vec())
            .await
        {
            Err(Obstacle::NoRelease(_)) => Ok(Plan::default()),
            planned => planned,
        }
    }

    fn is_forced(&self, package: &Package) -> bool {
        self.lock
            .overridden
            .contains(&self.lock.key_of(&package.name))
    }

    /// Finds the released packages that ask for this version of a package, with their ranges.
    async fn parents_of(&self, child: &Package) -> Result<Vec<Parent<'a>>, Obstacle> {
        let lock = self.lock;
        let is_child = |place: usize| {
            let package = &lock.packages[place];
            package.name == child.name && package.version == child.version
        };
        // A list of pins does not say who needs whom, so the registry is asked of each.
        let is_flat = lock.format == Format::Requirements
            && lock.packages.iter().all(|one| one.needs.is_empty());
        let mut lookups = Vec::new();
        for package in lock.released().filter(|one| one.name != child.name) {
            let need = package
                .needs
                .iter()
                .find(|need| need.target.is_some_and(is_child));
            if need.is_some() || is_flat {
                let recorded = need.and_then(|need| need.range.clone());
                lookups.push(self.parent(package, recorded, child));
            }
        }
        let parents: Vec<Option<Parent<'_>>> = stream::iter(lookups)
            .buffered(REQUESTS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(parents.into_iter().flatten().collect())
    }

    /// Gives the ranges that hold the child now. One that does not hold it is not in force.
    async fn parent(
        &self,
        package: &'a Package,
        recorded: Option<Range>,
        child: &Package,
    ) -> Result<Option<Parent<'a>>, Obstacle> {
        let mut ranges = match recorded {
            Some(range) => vec![range],
            None => match self
                .ranges_for(package, &self.lock.version_of(package), child)
                .await
            {
                // The tool knows the ranges of what is not in a registry.
                Err(Obstacle::Beyond(_)) => Vec::new(),
                ranges => ranges?,
            },
        };
        ranges.retain(|range| !range.excludes(&child.version));
        Ok((!ranges.is_empty()).then_some(Parent { package, ranges }))
    }

    /// Gives the ranges in which one release asks for `child`. Those that always hold hide the
    /// rest.
    async fn ranges_for(
        &self,
        package: &Package,
        version: &Version,
        child: &Package,
    ) -> Result<Vec<Range>, Obstacle> {
        let mut wants = self.wants_of(package, version).await?;
        let is_child = |name: &str| {
            self.lock.key_of(name) == self.lock.key_of(&child.name)
                || child.alias.as_deref() == Some(name)
        };
        wants.retain(|wanted| is_child(&wanted.name));
        let holds_always = |wanted: &Wanted| wanted.is_shared && !wanted.is_conditional;
        if wants.iter().any(holds_always) {
            wants.retain(holds_always);
        }
        Ok(wants.into_iter().map(|wanted| wanted.range).collect())
    }

    async fn wants_of(
        &self,
        package: &Package,
        version: &Version,
    ) -> Result<Vec<Wanted>, Obstacle> {
        let listing = self.registry.listing(package).await?;
        match listing.release(version) {
            Some(release) => self.registry.wants(release).await,
            None => Ok(Vec::new()),
        }
    }
}
