//! What Airlock does on a forge, whichever that is. A token stays here, and in fresh sandboxes that
//! run nothing but the host's own git commands.
//!
//! Each kind of forge implements [`Platform`], which only translates. A [`Site`] adds every rule,
//! and [`Sites`] finds the one that a repository is on.

pub mod api;
mod cache;
mod platform;
mod records;
mod site;
mod sites;
mod text;
mod wishes;

use std::time::Duration;

use airlock_types::Execution;

pub use cache::Cache;
pub use platform::{Branches, Ci, Forks, Platform, Pulls, Repositories, Threads};
pub use records::*;
pub use site::{
    Assignment, BranchReport, Checks, Closing, Description, Grant, Inspection, IssueFilter,
    OpenedIssue, Proposal, PullFilter, Remark, Site, SiteSettings, Workshop,
};
pub use sites::Sites;
pub use wishes::{Ignored, Wishes};

/// The outage that a call outlasts. Every call can be repeated without a duplicate, and may follow
/// an agent's session that was paid for.
const OUTAGE: Duration = Duration::from_secs(15 * 60);
/// How a call to a forge is run. One attempt may clone a repository, and then push to it.
pub const EXECUTION: Execution = Execution {
    quick: false,
    attempts: Execution::attempts_to_outlast(OUTAGE),
    timeout: Duration::from_secs(75 * 60),
};
/// The size of the largest file that is read through a forge's API.
pub const MAX_FILE_BYTES: usize = 500_000;
