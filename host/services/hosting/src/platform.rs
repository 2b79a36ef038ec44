//! The trait that each kind of forge implements. It translates, and decides nothing.
//!
//! Every name that it is given has been checked, and every text made harmless.

use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::api::{Answer, Api};
use crate::records::*;

/// The API of one kind of forge.
pub trait Platform: Repositories + Forks + Branches + Pulls + Threads + Ci + Send + Sync {
    /// Gives its client.
    fn api(&self) -> &Api;
}

/// The repositories of a forge.
#[async_trait]
pub trait Repositories {
    /// Gives the name of the token's user.
    async fn whoami(&self) -> Result<String, Setback>;

    /// Lists an owner's repositories, or else those that the token's user is a member of.
    async fn repositories(&self, owner: Option<&str>) -> Result<Vec<Summary>, Setback>;

    /// Describes a repository, under its new path if it has moved.
    async fn repository(&self, repository: &Repository) -> Result<Summary, Setback>;

    /// Reads a file of up to [`MAX_FILE_BYTES`](crate::MAX_FILE_BYTES), if the commit has it.
    async fn read_file(
        &self,
        repository: &Repository,
        commit: &str,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Setback>;
}

/// The operator's forks. Each is given by its path.
#[async_trait]
pub trait Forks {
    /// Finds an owner's fork of a repository, whatever its name.
    async fn find_fork(
        &self,
        repository: &Repository,
        owner: &str,
    ) -> Result<Option<String>, Setback>;

    /// Makes the fork if need be, and readies it for a branch that begins at `base`.
    async fn ready_fork(
        &self,
        repository: &Repository,
        owner: ForkOwner<'_>,
        base: &str,
    ) -> Result<String, Setback>;
}

/// The branches of a repository, or of the fork that is their `home`.
#[async_trait]
pub trait Branches {
    /// Gives a branch's newest commit, if there is such a branch.
    async fn head(&self, home: &Repository, name: &str) -> Result<Option<String>, Setback>;

    /// Lists the branch of this name, and at least those that have the same first part.
    async fn neighbours(&self, home: &Repository, name: &str) -> Result<Vec<Branch>, Setback>;

    /// Lists the commits of a branch that the repository's `base` lacks.
    async fn commits_ahead(
        &self,
        repository: &Repository,
        base: &str,
        home: &Repository,
        branch: &Branch,
    ) -> Result<Vec<Commit>, Setback>;

    /// Makes a branch, unless the forge's rules forbid that.
    async fn create_branch(&self, home: &Repository, branch: &Branch) -> Result<Answer, Setback>;

    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<Answer, Setback>;
}

/// Pull requests, which GitLab calls merge requests.
#[async_trait]
pub trait Pulls {
    /// Lists the open ones whose branch begins with one of `prefixes`.
    async fn open_pulls(
        &self,
        repository: &Repository,
        prefixes: &[String],
    ) -> Result<Vec<Pull>, Setback>;

    /// Lists those from these branches, in any state. It may leave out other owners' forks.
    async fn pulls_from(
        &self,
        repository: &Repository,
        fork_owner: Option<&str>,
        branches: &[String],
    ) -> Result<Vec<Pull>, Setback>;

    async fn pull(&self, repository: &Repository, number: u64) -> Result<Pull, Setback>;

    async fn create_pull(&self, repository: &Repository, new: NewPull<'_>)
    -> Result<Pull, Setback>;

    /// Rewrites one. A draft stays a draft.
    async fn update_pull(
        &self,
        repository: &Repository,
        pull: &Pull,
        text: PullText<'_>,
    ) -> Result<Pull, Setback>;

    /// Closes one and replaces its description, in one step.
    async fn close_pull(
        &self,
        repository: &Repository,
        number: u64,
        description: &str,
    ) -> Result<Pull, Setback>;

    /// Asks a user, or a team as `organization/team`, for a review.
    async fn request_review(
        &self,
        repository: &Repository,
        number: u64,
        reviewer: &str,
    ) -> Result<Answer, Setback>;

    async fn assign(
        &self,
        repository: &Repository,
        number: u64,
        user: &str,
    ) -> Result<Answer, Setback>;

    /// Lists each time that someone added a label to it, oldest first.
    async fn labellings(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<Vec<Labelling>, Setback>;

    /// Tells whether the user who added a label may write to the repository.
    async fn is_by_writer(
        &self,
        repository: &Repository,
        labelling: &Labelling,
    ) -> Result<bool, Setback>;

    /// Merges one at its commit, if the forge's rules allow that to anyone.
    async fn merge(&self, repository: &Repository, pull: &Pull) -> Result<Merge, Setback>;

    /// Learns that the token may open and discuss them, by a request that can have no effect.
    async fn try_pulls(&self, repository: &Repository, base: &str) -> Result<(), Setback>;
}

/// Issues, and what they have in common with pull requests.
#[async_trait]
pub trait Threads {
    async fn comments(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
    ) -> Result<Vec<Comment>, Setback>;

    async fn add_comment(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        body: &str,
    ) -> Result<Comment, Setback>;

    /// Adds a label, which is made if the repository lacks it.
    async fn add_label(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        label: &str,
    ) -> Result<Answer, Setback>;

    /// Lists the open issues, or those in any state that have changed since a time.
    async fn issues(
        &self,
        repository: &Repository,
        changed_since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Issue>, Setback>;

    /// Gets an issue. A pull request's number gives None.
    async fn issue(&self, repository: &Repository, number: u64) -> Result<Option<Issue>, Setback>;

    async fn create_issue(
        &self,
        repository: &Repository,
        title: &str,
        description: &str,
    ) -> Result<Issue, Setback>;

    async fn close_issue(&self, repository: &Repository, number: u64) -> Result<Issue, Setback>;
}

/// What CI says.
#[async_trait]
pub trait Ci {
    /// Reads the newest checks of a commit, which may be the head of a pull request.
    async fn checks(
        &self,
        repository: &Repository,
        commit: &str,
        pull: Option<&Pull>,
    ) -> Result<Reading, Setback>;

    /// Gets what a check's job reported. It may have run in the `fork`.
    async fn check_details(
        &self,
        repository: &Repository,
        fork: Option<&Repository>,
        run_id: u64,
    ) -> Result<CheckDetails, Setback>;
}
