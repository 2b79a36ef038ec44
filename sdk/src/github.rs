//! Pull requests on the run's repositories on the default GitHub. Every write can be repeated
//! without a duplicate. [`forge`](crate::forge) does all of this and more, on any forge.

use crate::action::Target;
use crate::bindings::airlock::ci::ci;
use crate::bindings::airlock::github::github as wit;
pub use crate::bindings::airlock::github::github::{
    Branch, BranchQuery, Check, Checks, Details, Proposal, Publication, Pull, PullFilter,
    PullQuery, PullState, Remark, Standing,
};
use crate::host::{finish_call, start_call};
use crate::sandbox::Patch;
use crate::{Grant, Pending};

pub(crate) mod action {
    use crate::action::{Action, Power};

    pub const FIND_PULLS: Action = Action::new("github", "find_pulls", Power::Read);
    pub const FIND_BRANCH: Action = Action::new("github", "find_branch", Power::Read);
    pub const CHECKS: Action = Action::new("github", "checks", Power::Read);
    pub const CHECK_DETAILS: Action = Action::new("github", "check_details", Power::Read);
    pub const FORK: Action = Action::new("github", "fork", Power::RepositoryWrite);
    pub const PUBLISH: Action = Action::new("github", "publish", Power::RepositoryWrite);
    pub const OPEN_PULL: Action = Action::new("github", "open_pull", Power::RepositoryWrite);
    pub const COMMENT: Action = Action::new("github", "comment", Power::RepositoryWrite)
        .granted_by(r#"github::comment_grant("bot/*")"#);
    pub const FAILING_CHECKS: Action = Action::new("github", "failing_checks", Power::Read);

    pub const ALL: &[Action] = &[
        FIND_PULLS,
        FIND_BRANCH,
        CHECKS,
        CHECK_DETAILS,
        FORK,
        PUBLISH,
        OPEN_PULL,
        COMMENT,
        FAILING_CHECKS,
    ];
}

/// Lets a phase call [`Repository::find_pulls`].
pub const FIND_PULLS: Grant = Grant::of(action::FIND_PULLS);
/// Lets a phase call [`Repository::find_branch`].
pub const FIND_BRANCH: Grant = Grant::of(action::FIND_BRANCH);
/// Lets a phase call [`Repository::checks`].
pub const CHECKS: Grant = Grant::of(action::CHECKS);
/// Lets a phase call [`Repository::check_details`].
pub const CHECK_DETAILS: Grant = Grant::of(action::CHECK_DETAILS);
/// Lets a phase call [`Repository::failing_checks`].
pub const FAILING_CHECKS: Grant = Grant::of(action::FAILING_CHECKS);
/// Lets a phase call [`Repository::fork`].
pub const FORK: Grant = Grant::of(action::FORK);

/// Lets a phase [`publish`] to the branches that fit a pattern, such as `bot/*`.
pub fn publish_grant(branches: &str) -> Grant {
    Grant::with_targets(action::PUBLISH, [branches])
}

/// Lets a phase call [`Repository::open_pull`] for the branches that fit a pattern.
pub fn open_pull_grant(branches: &str) -> Grant {
    Grant::with_targets(action::OPEN_PULL, [branches])
}

/// Lets a phase call [`Repository::comment`] on pull requests from branches that fit a pattern.
pub fn comment_grant(branches: &str) -> Grant {
    Grant::with_targets(action::COMMENT, [branches])
}

/// Pushes a patch as one commit to the repository that it came from, or to the operator's fork of
/// that, and gives the commit.
pub fn publish(patch: &Patch, branch: &str, message: &str) -> Pending<String> {
    let publication = Publication {
        patch: patch.handle,
        branch: branch.to_owned(),
        message: message.to_owned(),
    };
    let targets = [Target::Named(branch)];
    let call = start_call(action::PUBLISH, wit::start_publish, &publication, &targets);
    Pending::new(call, |call| finish_call(wit::finish_publish, call))
}

/// A repository by its `owner/name`, which must be the `repo` of one of the run's rows.
#[derive(Debug, Clone, Copy)]
pub struct Repository<'a>(pub &'a str);

impl Repository<'_> {
    /// Lists the pull requests that fit the filter, newest first.
    pub fn find_pulls(self, filter: PullFilter) -> Pending<Vec<Pull>> {
        let query = PullQuery {
            repository: self.0.to_owned(),
            filter,
        };
        let targets = [Target::Repository(self.0)];
        let call = start_call(action::FIND_PULLS, wit::start_find_pulls, &query, &targets);
        Pending::new(call, |call| finish_call(wit::finish_find_pulls, call))
    }

    /// Tells whether a patch on `base`, or else on the default branch, could be published to
    /// `branch`.
    pub fn find_branch(self, branch: &str, base: Option<&str>) -> Pending<Standing> {
        let query = BranchQuery {
            branch: self.branch(branch),
            base: base.map(str::to_owned),
        };
        let targets = [Target::Repository(self.0)];
        let call = start_call(
            action::FIND_BRANCH,
            wit::start_find_branch,
            &query,
            &targets,
        );
        Pending::new(call, |call| finish_call(wit::finish_find_branch, call))
    }

    /// Reads a pull request, with all check runs and commit statuses of its head.
    pub fn checks(self, number: u64) -> Pending<Checks> {
        let pull = self.pull(number);
        let targets = [Target::Repository(self.0)];
        let call = start_call(action::CHECKS, wit::start_checks, &pull, &targets);
        Pending::new(call, |call| finish_call(wit::finish_checks, call))
    }

    /// Reads what a check run has to say. That text is untrusted.
    pub fn check_details(self, id: u64) -> Pending<Details> {
        let run = wit::CheckRun {
            repository: self.0.to_owned(),
            id,
        };
        let targets = [Target::Repository(self.0)];
        let call = start_call(
            action::CHECK_DETAILS,
            wit::start_check_details,
            &run,
            &targets,
        );
        Pending::new(call, |call| finish_call(wit::finish_check_details, call))
    }

    /// Names the checks that have failed on a branch's newest commit.
    pub fn failing_checks(self, branch: &str) -> Pending<Vec<String>> {
        let branch = ci::Branch {
            repository: self.0.to_owned(),
            name: branch.to_owned(),
        };
        let targets = [Target::Repository(self.0)];
        let call = start_call(
            action::FAILING_CHECKS,
            ci::start_failing_checks,
            &branch,
            &targets,
        );
        Pending::new(call, |call| finish_call(ci::finish_failing_checks, call))
    }

    /// Readies the operator's fork for a patch on `base`, and gives the fork's name. It gives None
    /// if the operator uses no forks.
    pub fn fork(self, base: &str) -> Pending<Option<String>> {
        let base = self.branch(base);
        let targets = [Target::Repository(self.0)];
        let call = start_call(action::FORK, wit::start_fork, &base, &targets);
        Pending::new(call, |call| finish_call(wit::finish_fork, call))
    }

    /// Opens the branch's pull request, or updates the one that is open.
    pub fn open_pull(self, branch: &str, base: &str, title: &str, body: &str) -> Pending<Pull> {
        let proposal = Proposal {
            branch: self.branch(branch),
            base: base.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
        };
        let targets = [Target::Repository(self.0), Target::Named(branch)];
        let call = start_call(action::OPEN_PULL, wit::start_open_pull, &proposal, &targets);
        Pending::new(call, |call| finish_call(wit::finish_open_pull, call))
    }

    /// Posts `text` as a quotation below `heading`, and gives the comment's URL.
    pub fn comment(self, number: u64, heading: &str, text: &str) -> Pending<String> {
        let remark = Remark {
            pull: self.pull(number),
            heading: heading.to_owned(),
            text: text.to_owned(),
        };
        let targets = [Target::Repository(self.0)];
        let call = start_call(action::COMMENT, wit::start_comment, &remark, &targets);
        Pending::new(call, |call| finish_call(wit::finish_comment, call))
    }

    fn branch(self, name: &str) -> Branch {
        Branch {
            repository: self.0.to_owned(),
            name: name.to_owned(),
        }
    }

    fn pull(self, number: u64) -> wit::PullNumber {
        wit::PullNumber {
            repository: self.0.to_owned(),
            number,
        }
    }
}
