//! Takes a tree through its upgrades, and keeps only those that pass the proof.

use airlock_advisories::Known;
use airlock_lockfiles::{Files, Inventory, Lock};
use airlock_proof::{Aim, Comparison};
use chrono::{DateTime, TimeDelta, Utc};

use crate::plan::{Move, Plan, Planner, Rules};
use crate::registry::{Client, Registry};
use crate::workspace::OpenWorkspace;
use crate::{Obstacle, Tool, Workspace};

/// How often a package manager may run on one lock for one upgrade.
const MAX_ROUNDS: usize = 12;

/// One package to fix.
pub struct Upgrade {
    pub aim: Aim,
    /// How long a release must have been out.
    pub min_age: TimeDelta,
}

/// How a package was fixed.
#[derive(Debug, Default)]
pub struct Upgraded {
    /// The package managers that did it.
    pub tools: Vec<&'static str>,
    /// Where its makers describe their releases.
    pub release_notes: Option<String>,
}

/// What came of all the upgrades.
pub struct Outcome {
    /// The tree's files, with the upgrades that worked.
    pub files: Files,
    /// One for each upgrade.
    pub results: Vec<Result<Upgraded, Obstacle>>,
}

pub struct Resolver<'a> {
    pub base: &'a Inventory,
    pub known: &'a Known,
    pub now: DateTime<Utc>,
    pub allows_overrides: bool,
    /// Whether a lock that was fixed stays so when another lock of the same upgrade cannot be.
    pub keeps_partial_work: bool,
}

struct Session<'a> {
    resolver: &'a Resolver<'a>,
    workspace: OpenWorkspace<'a>,
    client: &'a Client,
    /// The tree with the upgrades that have worked so far.
    tree: Inventory,
    /// Their aims, which no later upgrade may undo.
    reached: Vec<&'a Aim>,
}

impl Resolver<'_> {
    /// Makes the upgrades. One that fails leaves no trace, and the rest go on.
    pub async fn resolve(
        &self,
        upgrades: &[Upgrade],
        workspace: Workspace<'_>,
    ) -> Result<Outcome, airlock_types::CallError> {
        let client = Client::new(workspace.gateway.clone(), workspace.variables.to_vec());
        let mut session = Session {
            resolver: self,
            workspace: OpenWorkspace::new(workspace),
            client: &client,
            tree: self.base.clone(),
            reached: Vec::new(),
        };
        let results = session.upgrade_all(upgrades).await;
        session.workspace.close().await;
        Ok(Outcome {
            files: session.tree.files,
            results: results?,
        })
    }
}

impl<'a> Session<'a> {
    async fn upgrade_all(
        &mut self,
        upgrades: &'a [Upgrade],
    ) -> Result<Vec<Result<Upgraded, Obstacle>>, airlock_types::CallError> {
        // Together they take few runs of the tool. Whichever are then fixed cost nothing below.
        let mut plannable = Vec::new();
        for upgrade in upgrades.iter().filter(|_| upgrades.len() > 1) {
            if self.is_plannable(upgrade).await {
                plannable.push(upgrade);
            }
        }
        if plannable.len() > 1
            && let Err(Obstacle::Fault(fault)) = self.attempt(&plannable, false).await
        {
            return Err(fault);
        }

        let mut results = Vec::new();
        for upgrade in upgrades {
            results.push(
                match self
                    .attempt(&[upgrade], self.resolver.keeps_partial_work)
                    .await
                {
                    Ok(()) => Ok(self.describe(&upgrade.aim).await),
                    Err(Obstacle::Fault(fault)) => return Err(fault),
                    Err(obstacle) => Err(obstacle),
                },
            );
        }
        // A later upgrade may have taken along what could not be had by itself.
        for (upgrade, result) in upgrades.iter().zip(&mut results) {
            if result.is_err() && affected_locks(&[&upgrade.aim], &self.tree).is_empty() {
                *result = Ok(self.describe(&upgrade.aim).await);
            }
        }
        Ok(results)
    }

    async fn is_plannable(&self, upgrade: &Upgrade) -> bool {
        let aims = [&upgrade.aim];
        for lock in affected_locks(&aims, &self.tree) {
            let Some(tool) = Tool::of(lock.format) else {
                return false;
            };
            let planner = Planner {
                lock,
                start: lock,
                registry: &self.client.for_lock(lock, &self.tree.files),
                rules: self.rules(&aims, upgrade.min_age, tool),
            };
            if planner.plan_for(&upgrade.aim).await.is_err() {
                return false;
            }
        }
        true
    }

    fn rules<'r>(&self, aims: &'r [&'r Aim], min_age: TimeDelta, tool: Tool) -> Rules<'r>
    where
        'a: 'r,
    {
        Rules {
            aims,
            known: self.resolver.known,
            now: self.resolver.now,
            min_age,
            allows_overrides: self.resolver.allows_overrides && tool.has_overrides(),
        }
    }

    /// Makes these upgrades together, in every lock that needs them.
    async fn attempt(
        &mut self,
        upgrades: &[&'a Upgrade],
        keeps_partial_work: bool,
    ) -> Result<(), Obstacle> {
        let mut aims = self.reached.clone();
        aims.extend(upgrades.iter().map(|upgrade| &upgrade.aim));
        let min_age = upgrades
            .iter()
            .map(|upgrade| upgrade.min_age)
            .max()
            .unwrap_or_default();
        let locks: Vec<Lock> = affected_locks(&aims, &self.tree)
            .into_iter()
            .cloned()
            .collect();
        if locks.is_empty() {
            self.reached = aims;
            return Ok(());
        }

        let mut files = self.tree.files.clone();
        let mut first_obstacle = None;
        for lock in &locks {
            match self.relock(lock, files.clone(), &aims, min_age).await {
                Ok(relocked) => files = relocked,
                Err(Obstacle::Beyond(reason)) if keeps_partial_work => {
                    first_obstacle = first_obstacle.or(Some(reason))
                }
                Err(obstacle) => return Err(obstacle),
            }
        }
        let comparison = Comparison::between(self.tree.clone(), Inventory::of(files));
        let proved: Vec<Aim> = upgrades
            .iter()
            .filter(|_| first_obstacle.is_none())
            .map(|one| one.aim.clone())
            .collect();
        if let Some(flaw) = comparison.prove(&proved, self.resolver.known).flaws.first() {
            return Err(Obstacle::Beyond(format!(
                "the package manager's change is no fix: {flaw}"
            )));
        }
        self.tree = comparison.after;
        if let Some(reason) = first_obstacle {
            return Err(Obstacle::Beyond(reason));
        }
        self.reached = aims;
        Ok(())
    }

    /// Runs rounds on one lock until nothing in it is objected to, and gives the files after that.
    async fn relock(
        &mut self,
        start: &Lock,
        mut files: Files,
        aims: &[&Aim],
        min_age: TimeDelta,
    ) -> Result<Files, Obstacle> {
        let path = &start.path;
        let tool = Tool::of(start.format)
            .ok_or_else(|| Obstacle::Beyond(format!("no resolver writes {path}")))?;
        let name = tool.name();
        let mut last_moves = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let lock = Lock::read(path, start.format, &files)
                .map_err(|file| Obstacle::Beyond(format!("after `{name}`, {file}")))?;
            if lock.format_version != start.format_version {
                return Err(Obstacle::Beyond(format!(
                    "this `{name}` would take {path} from format {} to {}",
                    start.format_version, lock.format_version
                )));
            }
            let planner = Planner {
                lock: &lock,
                start,
                registry: &self.client.for_lock(&lock, &files),
                rules: self.rules(aims, min_age, tool),
            };
            let plan = next_plan(&planner).await?;
            let Some(first) = plan.moves.first() else {
                return Ok(files);
            };
            if plan.moves == last_moves {
                let reason = format!(
                    "`{name}` would not move `{}` from {} to {}",
                    first.name, first.from, first.to
                );
                return Err(Obstacle::Beyond(reason));
            }
            for Move { name, from, to, .. } in &plan.moves {
                tracing::debug!(path, "moving {name} from {from} to {to}");
            }
            self.run_round(tool, &plan, &lock, &mut files).await?;
            last_moves = plan.moves;
        }
        Err(Obstacle::Beyond(format!(
            "{path} had not settled after {MAX_ROUNDS} runs of `{name}`"
        )))
    }

    async fn run_round(
        &mut self,
        tool: Tool,
        plan: &Plan,
        lock: &Lock,
        files: &mut Files,
    ) -> Result<(), Obstacle> {
        let round = tool.round(plan, lock, files)?;
        let outputs = tool.outputs(lock);
        for pass in &round.passes {
            let texts = self.workspace.run(tool, pass, files, &outputs).await?;
            for (path, text) in outputs.iter().zip(texts) {
                let tidied = tool.tidied(&text, files.text(path).unwrap_or_default());
                files.rewrite(path, &tidied);
            }
        }
        for (path, text) in &round.manifests {
            files.rewrite(path, text);
        }
        self.workspace.touch(round.manifests.into_keys());
        Ok(())
    }

    async fn describe(&self, aim: &Aim) -> Upgraded {
        let base = self.resolver.base;
        let mut upgraded = Upgraded::default();
        for lock in affected_locks(&[aim], base) {
            upgraded.tools.extend(Tool::of(lock.format).map(Tool::name));
            let registry = self.client.for_lock(lock, &base.files);
            for package in lock.named(&aim.package).take(1).collect::<Vec<_>>() {
                let listing = registry.listing(package).await.ok();
                upgraded.release_notes = listing.and_then(|listing| listing.notes.clone());
            }
        }
        upgraded.tools.sort_unstable();
        upgraded.tools.dedup();
        upgraded
    }
}

/// Plans for the aims and, once they are reached, for what came in with them.
async fn next_plan(planner: &Planner<'_>) -> Result<Plan, Obstacle> {
    let mut plan = Plan::default();
    for aim in planner.rules.aims {
        if aim.ecosystem == planner.lock.ecosystem() {
            plan.merge(planner.plan_for(aim).await?);
        }
    }
    if plan.moves.is_empty() {
        return planner.plan_for_newcomers().await;
    }
    Ok(plan)
}

/// Lists the locks that have a version which one of the aims objects to.
fn affected_locks<'t>(aims: &[&Aim], tree: &'t Inventory) -> Vec<&'t Lock> {
    let is_affected = |lock: &&Lock| {
        let mut here = aims.iter().filter(|aim| aim.ecosystem == lock.ecosystem());
        here.any(|aim| {
            lock.named(&aim.package)
                .any(|package| aim.objection_to(&package.version).is_some())
        })
    };
    tree.locks.iter().filter(is_affected).collect()
}
