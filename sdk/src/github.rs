//! Pull requests on the run's repositories. Every write can be repeated without a duplicate.

use crate::bindings::airlock::github::github as wit;
pub use crate::bindings::airlock::github::github::{
    Branch, BranchQuery, Check, Checks, Details, Proposal, Publication, Pull, PullFilter,
    PullQuery, PullState, Remark, Standing,
};
use crate::pending::start_call;
use crate::sandbox::Patch;
use crate::{Grant, Pending};

/// For [`Repository::find_pulls`].
pub const FIND_PULLS: Grant = Grant::plain("github", "find_pulls");
/// For [`Repository::find_branch`].
pub const FIND_BRANCH: Grant = Grant::plain("github", "find_branch");
/// For [`Repository::checks`].
pub const CHECKS: Grant = Grant::plain("github", "checks");
/// For [`Repository::check_details`].
pub const CHECK_DETAILS: Grant = Grant::plain("github", "check_details");
/// For [`Repository::fork`].
pub const FORK: Grant = Grant::plain("github", "fork");

/// For [`publish`], on the branches that fit a pattern such as `bot/*`.
pub fn publish_grant(branches: &str) -> Grant {
    Grant::new("github", "publish", [branches])
}

/// For [`Repository::open_pull`], from such branches.
pub fn open_pull_grant(branches: &str) -> Grant {
    Grant::new("github", "open_pull", [branches])
}

/// For [`Repository::comment`], on the pull requests from such branches.
pub fn comment_grant(branches: &str) -> Grant {
    Grant::new("github", "comment", [branches])
}

/// Pushes a patch as one commit to the repository that it came from, or to the operator's fork of
/// that, and gives the commit.
pub fn publish(patch: &Patch, branch: &str, message: &str) -> Pending<String> {
    let publication = Publication {
        patch: patch.handle,
        branch: branch.to_owned(),
        message: message.to_owned(),
    };
    start_call!("github.publish", wit::start_publish, wit::finish_publish, publication, Named: branch)
}

/// `owner/name`, which must be the `repo` of one of the run's rows.
#[derive(Debug, Clone, Copy)]
pub struct Repository<'a>(pub &'a str);

impl Repository<'_> {
    /// Newest first.
    pub fn find_pulls(self, filter: PullFilter) -> Pending<Vec<Pull>> {
        let query = PullQuery {
            repository: self.0.to_owned(),
            filter,
        };
        start_call!("github.find_pulls", wit::start_find_pulls, wit::finish_find_pulls, query, Repository: self.0)
    }

    /// Whether a patch on `base`, or else on the default branch, could be published to `branch`.
    pub fn find_branch(self, branch: &str, base: Option<&str>) -> Pending<Standing> {
        let query = BranchQuery {
            branch: self.branch(branch),
            base: base.map(str::to_owned),
        };
        start_call!("github.find_branch", wit::start_find_branch, wit::finish_find_branch, query, Repository: self.0)
    }

    /// A pull request, with all check runs and commit statuses of its head.
    pub fn checks(self, number: u64) -> Pending<Checks> {
        start_call!("github.checks", wit::start_checks, wit::finish_checks, self.pull(number), Repository: self.0)
    }

    /// What a check run has to say. It is untrusted.
    pub fn check_details(self, id: u64) -> Pending<Details> {
        let run = wit::CheckRun {
            repository: self.0.to_owned(),
            id,
        };
        start_call!("github.check_details", wit::start_check_details, wit::finish_check_details, run, Repository: self.0)
    }

    /// Readies the operator's fork for a patch on `base`. None if the operator uses no forks.
    pub fn fork(self, base: &str) -> Pending<Option<String>> {
        start_call!("github.fork", wit::start_fork, wit::finish_fork, self.branch(base), Repository: self.0)
    }

    /// Opens the branch's pull request, or updates the one that is open.
    pub fn open_pull(self, branch: &str, base: &str, title: &str, body: &str) -> Pending<Pull> {
        let proposal = Proposal {
            branch: self.branch(branch),
            base: base.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
        };
        start_call!("github.open_pull", wit::start_open_pull, wit::finish_open_pull, proposal, Repository: self.0, Named: branch)
    }

    /// Posts `text` as a quotation below `heading`, and gives the comment's URL.
    pub fn comment(self, number: u64, heading: &str, text: &str) -> Pending<String> {
        let remark = Remark {
            pull: self.pull(number),
            heading: heading.to_owned(),
            text: text.to_owned(),
        };
        start_call!("github.comment", wit::start_comment, wit::finish_comment, remark, Repository: self.0)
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
