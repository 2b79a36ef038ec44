//! What a phase can be granted.

use airlock_github::TOKEN_SETTING;
use airlock_hosting::EXECUTION;
use airlock_policy::{Action, Power};
use airlock_types::Permission;

use super::NAME;

const fn read(name: &'static str) -> Action {
    Action {
        capability: NAME,
        name,
        power: Power::Read,
        reaches: "the pull requests, branches and CI output of its repositories",
        credential: Some(TOKEN_SETTING),
        permission: Permission::WorkflowsWrite,
        may_stay_pending: false,
        execution: EXECUTION,
    }
}

const fn write(name: &'static str) -> Action {
    Action {
        power: Power::RepositoryWrite,
        reaches: "the branches that its grants name, and their pull requests",
        ..read(name)
    }
}

pub const FIND_PULLS: Action = read("find_pulls");
pub const FIND_BRANCH: Action = read("find_branch");
pub const CHECKS: Action = read("checks");
pub const CHECK_DETAILS: Action = read("check_details");
pub const FAILING_CHECKS: Action = read("failing_checks");
pub const FORK: Action = Action {
    reaches: "forks of its repositories",
    ..write("fork")
};
pub const PUBLISH: Action = write("publish");
pub const OPEN_PULL: Action = write("open_pull");
pub const COMMENT: Action = write("comment");
