//! Fetches trees, and answers the calls that only read them.

use std::collections::BTreeSet;

use airlock_advisories::{Known, Report};
use airlock_engine::Caller;
use airlock_git::patch::Sensitive;
use airlock_git::{Base, Git, Revision, Snapshot, StoredPatch};
use airlock_lockfiles::{Inventory, Lock};
use airlock_proof::{Aim, Goal, State, inventory_of};
use airlock_protocol::Call;
use airlock_resolver::Tool;
use airlock_types::packages::Ecosystem;
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use crate::Dependencies;
use crate::host::wit;

const MAX_GOALS: usize = 5000;
const MAX_REPORTS: usize = 1000;

/// One call, with a sandbox of its own for git's objects.
pub struct Reader<'a> {
    pub host: &'a Dependencies,
    pub caller: &'a Caller<'a>,
    pub git: Git<'a>,
}

/// A patch that a call has named, whose base is loaded.
pub struct Patched {
    pub repository: Repository,
    pub stored: StoredPatch,
    pub content: Vec<u8>,
}

/// Goals as they stand on a base.
pub struct Aimed {
    pub goals: Vec<Goal>,
    /// One for each goal.
    pub aims: Vec<Aim>,
    /// The advisories of their ecosystems.
    pub known: Known,
}

impl Dependencies {
    /// Starts git in a place of its own. The caller must close it.
    pub(crate) async fn open_git<'a>(
        &self,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, CallError> {
        self.forge
            .open_reader(&*self.backend, &self.secrets, cancelled)
            .await
    }
}

impl Reader<'_> {
    pub async fn list(&self, call: &Call) -> Result<wit::Listing, Setback> {
        let request: wit::ListRequest = call.arguments()?;
        let (commit, tree) = match &request.tree {
            wit::Tree::Branch(place) => {
                let commit = self.load_place(place).await?.base.commit;
                (commit.clone(), commit)
            }
            wit::Tree::Patched(_) => {
                let patched = self.load_patch(call).await?;
                let commit = patched.stored.base.commit;
                let tree = self.git.apply(&commit, &patched.content).await?;
                (commit, tree)
            }
        };
        let inventory = inventory_of(&self.git, &tree).await?;
        let unreadable_of = |file: &airlock_lockfiles::Unreadable| wit::Unreadable {
            file: file.file.clone(),
            reason: file.reason.clone(),
        };
        Ok(wit::Listing {
            commit,
            packages: inventory
                .locks
                .iter()
                .flat_map(|lock| locked_in(lock, &request.names))
                .collect(),
            unreadable: inventory.unreadable.iter().map(unreadable_of).collect(),
        })
    }

    pub async fn assess(&self, call: &Call) -> Result<wit::Assessment, Setback> {
        let request: wit::AssessRequest = call.arguments()?;
        let repository = self
            .host
            .forge
            .parse_repository(&request.place.repository)?;
        let is_private = self
            .caller
            .unless_cancelled(self.host.forge.is_private(&repository))
            .await?;
        let snapshot = match request.pin {
            None => self.load_place(&request.place).await?,
            Some(wit::Pin { commit, pull }) => {
                let branch = request.place.branch.unwrap_or_default();
                let pinned = Base {
                    commit,
                    branch,
                    pull,
                };
                self.load(&repository, Revision::Commit(pinned)).await?
            }
        };
        let Base { commit, branch, .. } = snapshot.base;
        let base = inventory_of(&self.git, &commit).await?;
        let Aimed { goals, aims, known } = self.aim(request.goals, &base).await?;
        let standing_of = |(goal, aim): (&Goal, &Aim)| wit::Standing {
            ignored: goal.ignored_names(aim.ecosystem, &known),
            ..self.standing_of(aim, &base)
        };
        Ok(wit::Assessment {
            branch,
            commit,
            is_private,
            standings: goals.iter().zip(&aims).map(standing_of).collect(),
        })
    }

    fn standing_of(&self, aim: &Aim, base: &Inventory) -> wit::Standing {
        let standing = aim.standing(base);
        let mut affected = aim
            .locked_in(base)
            .filter(|(_, one)| aim.objection_to(&one.version).is_some());
        let mut record = wit::Standing {
            state: match standing.state {
                State::Affected => wit::State::Affected,
                State::Unlocked => wit::State::Unlocked,
                State::Clear => wit::State::Clear,
                State::NoFix => wit::State::NoFix,
                State::Unreadable => wit::State::Unreadable,
            },
            reason: standing.reason,
            severity: standing.severity.to_string(),
            advisories: standing.advisories,
            ignored: Vec::new(),
            targets: standing.targets,
            has_resolver: affected.any(|(lock, _)| Tool::of(lock.format).is_some()),
        };
        let allowed = &self.host.forge.patch_policy().allowed;
        if aim.ecosystem == Ecosystem::Actions && !allowed.contains(&Sensitive::Workflows) {
            record.state = wit::State::NoFix;
            record.reason = "its fix changes a CI workflow; `workflows` in AIRLOCK_PATCH_ALLOW would allow that".into();
        }
        record
    }

    /// Looks the goals up, and holds them against a base.
    pub async fn aim(&self, goals: Vec<wit::Goal>, base: &Inventory) -> Result<Aimed, CallError> {
        if goals.len() > MAX_GOALS
            || goals
                .iter()
                .any(|goal| goal.reports.len().max(goal.ignored.len()) > MAX_REPORTS)
        {
            let reason =
                format!("a call may have {MAX_GOALS} goals, with {MAX_REPORTS} reports each");
            return Err(CallError::Invalid(reason));
        }
        let goals: Vec<Goal> = goals.into_iter().map(goal_of).collect();
        let mut ecosystems: BTreeSet<Ecosystem> =
            goals.iter().map(|goal| goal.ecosystem_in(base)).collect();
        ecosystems.remove(&Ecosystem::Other);
        let looking_up = async { Ok::<_, CallError>(self.host.advisories.known(ecosystems).await) };
        let known = self.caller.unless_cancelled(looking_up).await?;
        let aims = goals.iter().map(|goal| goal.aim(base, &known)).collect();
        Ok(Aimed { goals, aims, known })
    }

    pub async fn load_place(&self, place: &wit::Place) -> Result<Snapshot, Setback> {
        let repository = self.host.forge.parse_repository(&place.repository)?;
        let revision = place
            .branch
            .clone()
            .map_or(Revision::DefaultBranch, Revision::Branch);
        self.load(&repository, revision).await
    }

    /// Fetches a revision elsewhere, and adds its objects here.
    pub async fn load(
        &self,
        repository: &Repository,
        revision: Revision,
    ) -> Result<Snapshot, Setback> {
        let snapshot = self
            .host
            .forge
            .snapshot(repository, revision, &self.caller.cancelled)
            .await?;
        self.git.load(&snapshot).await?;
        Ok(snapshot)
    }

    pub async fn load_patch(&self, call: &Call) -> Result<Patched, Setback> {
        let (handle, stored): (_, StoredPatch) = call.handle()?;
        let repository = self
            .host
            .forge
            .parse_repository(handle.repository.as_deref().unwrap_or_default())?;
        let content = self
            .host
            .store
            .blob(&stored.content)
            .await
            .map_err(CallError::store)?;
        self.load(&repository, Revision::Commit(stored.base.clone()))
            .await?;
        Ok(Patched {
            repository,
            stored,
            content,
        })
    }
}

fn goal_of(goal: wit::Goal) -> Goal {
    let report_of = |report: wit::Report| Report {
        ids: report.ids,
        vulnerable_range: report.vulnerable_range,
        patched_version: report.patched_version,
        severity: report.severity,
    };
    Goal {
        ecosystem: goal.ecosystem,
        package: goal.package,
        reports: goal.reports.into_iter().map(report_of).collect(),
        ignored: goal.ignored,
    }
}

/// Lists a lock's packages of these names, or all.
fn locked_in(lock: &Lock, names: &[String]) -> Vec<wit::Locked> {
    let keys: BTreeSet<String> = names.iter().map(|name| lock.key_of(name)).collect();
    let mut packages = lock.distinct();
    packages.retain(|package| keys.is_empty() || keys.contains(&lock.key_of(&package.name)));
    let record_of = |package: &airlock_lockfiles::Package| wit::Locked {
        ecosystem: lock.ecosystem().to_string(),
        name: package.name.clone(),
        version: package.version.clone(),
        file: lock.path.clone(),
        is_direct: package.is_direct,
        is_development: package.is_development,
        path: lock.path_to(package),
    };
    packages.into_iter().map(record_of).collect()
}
