//! The capability that serves `airlock:github`. Grants and action IDs call it `github`.

mod capability;
mod host;
mod records;

use std::sync::Arc;

use airlock_github::{EXECUTION, GitHub, TOKEN_SETTING};
use airlock_policy::{Action, Power};
use airlock_store::Store;
use airlock_types::Permission;

const PERMISSION: Permission = Permission::WorkflowsWrite;
const NAME: &str = "github";
const READS: &str = "the pull requests, branches and CI output of its repositories";
const WRITES: &str = "the branches that its grants name, and their pull requests";

const fn action(name: &'static str, power: Power, reaches: &'static str) -> Action {
    Action {
        capability: NAME,
        name,
        power,
        reaches,
        credential: Some(TOKEN_SETTING),
        permission: PERMISSION,
        may_stay_pending: false,
        execution: EXECUTION,
    }
}

const FIND_PULLS: Action = action("find_pulls", Power::Read, READS);
const FIND_BRANCH: Action = action("find_branch", Power::Read, READS);
const CHECKS: Action = action("checks", Power::Read, READS);
const CHECK_DETAILS: Action = action("check_details", Power::Read, READS);
const FORK: Action = action("fork", Power::RepositoryWrite, "forks of its repositories");
const PUBLISH: Action = action("publish", Power::RepositoryWrite, WRITES);
const OPEN_PULL: Action = action("open_pull", Power::RepositoryWrite, WRITES);
const COMMENT: Action = action("comment", Power::RepositoryWrite, WRITES);

pub struct Forges {
    pub github: Arc<GitHub>,
    pub store: Store,
}

airlock_engine::actions! {
    enum ForgeAction {
        FindPulls => FIND_PULLS,
        FindBranch => FIND_BRANCH,
        Checks => CHECKS,
        CheckDetails => CHECK_DETAILS,
        Fork => FORK,
        Publish => PUBLISH,
        OpenPull => OPEN_PULL,
        Comment => COMMENT,
    }
}
