//! What the run's repositories lock, upgrading that without a model, and proving a fix.
//!
//! ```no_run
//! # use airlock_sdk::dependencies::{self, Goal, Place};
//! # fn goals() -> Vec<Goal> { Vec::new() }
//! let place = Place::default_branch("acme/shop");
//! let resolution = place.resolve(goals()).start().wait()?;
//! if let Some(patch) = &resolution.patch {
//!     let proof = dependencies::prove(patch, goals()).wait()?;
//!     assert!(proof.flaws.is_empty());
//! }
//! # Ok::<(), airlock_sdk::Error>(())
//! ```

use crate::action::Target;
use crate::bindings::airlock::dependencies::dependencies as wit;
pub use crate::bindings::airlock::dependencies::dependencies::{
    AssessRequest, Assessment, AttestRequest, Attestation, Change, Claim, Fix, Goal, ListRequest,
    Listing, Locked, Pin, Place, Proof, Pushed, Report, ResolveRequest, Standing, State, Tree,
    Unreadable, Upgrade, UpgradeResult, Upgraded,
};
use crate::host::{finish_call, start_call};
use crate::sandbox::Patch;
use crate::{Grant, Pending};
pub use airlock_types::packages::{Ecosystem, Severity, Version, patched_versions};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const LIST: Action = Action::new("dependencies", "list", Power::Read);
    pub const ASSESS: Action = Action::new("dependencies", "assess", Power::Read);
    pub const RESOLVE: Action = Action::new("dependencies", "resolve", Power::Agent);
    pub const PROVE: Action = Action::new("dependencies", "prove", Power::Read);
    pub const ATTEST: Action = Action::new("dependencies", "attest", Power::Read);

    pub const ALL: &[Action] = &[LIST, ASSESS, RESOLVE, PROVE, ATTEST];
}

/// Lets a phase call [`Place::list`] and [`list_patched`].
pub const LIST: Grant = Grant::of(action::LIST);
/// Lets a phase call [`Place::assess`].
pub const ASSESS: Grant = Grant::of(action::ASSESS);
/// Lets a phase start a [`ResolveRequest`]. A repository can make its package manager run code, so
/// no phase may hold both this and a write to a forge.
pub const RESOLVE: Grant = Grant::of(action::RESOLVE);
/// Lets a phase call [`prove`].
pub const PROVE: Grant = Grant::of(action::PROVE);
/// Lets a phase call [`attest`].
pub const ATTEST: Grant = Grant::of(action::ATTEST);

const DEFAULT_MIN_AGE_SECONDS: u32 = 3 * 86_400;
const DEFAULT_TIMEOUT_SECONDS: u32 = 1800;

/// What the package managers made of some upgrades.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Resolution {
    /// It changes nothing but manifests and lock files. None if it would be empty.
    pub patch: Option<Patch>,
    /// One for each upgrade.
    pub results: Vec<UpgradeResult>,
    /// What they tried to reach, and the operator does not allow.
    pub blocked_hosts: Vec<String>,
}

impl Place {
    /// Names the default branch of one of the run's repositories.
    pub fn default_branch(repository: &str) -> Self {
        Self {
            repository: repository.to_owned(),
            branch: None,
        }
    }

    /// Lists the locked packages of these names, or all of them if there are none.
    pub fn list(&self, names: Vec<String>) -> Pending<Listing> {
        let targets = [Target::Repository(&self.repository)];
        start_list(Tree::Branch(self.clone()), names, &targets)
    }

    /// Says for each goal what there is to do.
    pub fn assess(&self, goals: Vec<Goal>) -> Pending<Assessment> {
        self.assess_at(None, goals)
    }

    /// Does the same for one commit of the branch, which the forge need not be asked for again.
    pub fn assess_at(&self, pin: Option<Pin>, goals: Vec<Goal>) -> Pending<Assessment> {
        let request = AssessRequest {
            place: self.clone(),
            pin,
            goals,
        };
        let targets = [Target::Repository(&self.repository)];
        let call = start_call(action::ASSESS, wit::start_assess, &request, &targets);
        Pending::new(call, |call| finish_call(wit::finish_assess, call))
    }

    /// Describes upgrades that take no release younger than three days and add no override. Its
    /// fields can be changed before it is [started](ResolveRequest::start).
    pub fn resolve(&self, goals: Vec<Goal>) -> ResolveRequest {
        let upgrade_of = |goal| Upgrade {
            goal,
            min_age_seconds: DEFAULT_MIN_AGE_SECONDS,
        };
        ResolveRequest {
            place: self.clone(),
            upgrades: goals.into_iter().map(upgrade_of).collect(),
            allows_overrides: false,
            keeps_partial_work: false,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            preview_bytes: 0,
        }
    }
}

impl ResolveRequest {
    /// Has the package managers make the upgrades. One that fails does not stop the others.
    pub fn start(&self) -> Pending<Resolution> {
        let targets = [Target::Repository(&self.place.repository)];
        let call = start_call(action::RESOLVE, wit::start_resolve, self, &targets);
        Pending::new(call, |call| {
            finish_call(wit::finish_resolve, call).map(Resolution::of)
        })
    }
}

impl Resolution {
    fn of(resolution: wit::Resolution) -> Self {
        let patch_of = |patch: wit::Patch| Patch {
            handle: patch.handle,
            bytes: patch.bytes,
            preview: patch.preview,
        };
        Self {
            patch: resolution.patch.map(patch_of),
            results: resolution.results,
            blocked_hosts: resolution.blocked_hosts,
        }
    }
}

/// Lists what would be locked with a patch, as [`Place::list`] does.
pub fn list_patched(patch: &Patch, names: Vec<String>) -> Pending<Listing> {
    start_list(Tree::Patched(patch.handle), names, &[])
}

fn start_list(tree: Tree, names: Vec<String>, targets: &[Target<'_>]) -> Pending<Listing> {
    let request = ListRequest { tree, names };
    let call = start_call(action::LIST, wit::start_list, &request, targets);
    Pending::new(call, |call| finish_call(wit::finish_list, call))
}

/// Judges whether a patch fixes these goals. It does if the proof has no flaws.
pub fn prove(patch: &Patch, goals: Vec<Goal>) -> Pending<Proof> {
    let claim = Claim {
        patch: patch.handle,
        goals,
    };
    let call = start_call(action::PROVE, wit::start_prove, &claim, &[]);
    Pending::new(call, |call| finish_call(wit::finish_prove, call))
}

/// Proves a patch on the commit that it was `pushed` as, if it was, and has the host sign a
/// receipt. It fails if the proof has a flaw.
pub fn attest(patch: &Patch, goals: Vec<Goal>, pushed: Option<Pushed>) -> Pending<Attestation> {
    let claim = Claim {
        patch: patch.handle,
        goals,
    };
    let request = AttestRequest { claim, pushed };
    let call = start_call(action::ATTEST, wit::start_attest, &request, &[]);
    Pending::new(call, |call| finish_call(wit::finish_attest, call))
}
